#pragma once

#include <map>

#include "base/text/json.h"
#include "stream/rdkafka/admin.h"
#include "stream/rdkafka/reader.h"

namespace stream {

/// One compacted partition for the whole cluster.
inline constexpr const char* kControlTopic = "_waltide.control";

/// The newest JSON object under one key of the control topic.
struct ControlRecord {
  int64_t offset = 0;  ///< Rises with each note, so a reader can remember which ones it has acted on.
  base::Json body;
};
using ControlRecords = std::map<std::string, ControlRecord, std::less<>>;

/// Follows the control topic, through which operators, sources and sinks leave each other notes: the newest JSON object
/// under each key. A key is words joined by slashes, starting with the kind of note. For one thread.
class ControlLog {
 public:
  /// Creates the topic if it is missing, and reads all that it holds. `admin` and `reader` must outlive the log.
  static base::Result<ControlLog> open(const Admin& admin, const Reader& reader);

  /// Takes in what has arrived, waiting up to `patience` for the first note. True if anything had.
  base::Result<bool> refresh(base::Millis patience = {});
  /// Takes in all that the topic holds now.
  base::Result<> catch_up();

  /// Null if there is none.
  [[nodiscard]] const ControlRecord* find(std::string_view key) const;
  [[nodiscard]] ControlRecords with_prefix(std::string_view prefix) const;
  /// The offset after the last note that was taken in.
  [[nodiscard]] int64_t end() const { return end_; }

 private:
  ControlLog() = default;
  base::Result<bool> take(base::Millis timeout);

  const Admin* admin_ = nullptr;
  std::unique_ptr<Reader::Stream> stream_;
  int64_t end_ = 0;
  ControlRecords records_;
};

/// Writes notes, each a key and a JSON object, and waits until they are durable. Gives the offset of the last.
base::Result<int64_t> write_control_records(const Cluster& cluster, std::span<const base::Json::Member> notes);

}  // namespace stream
