#pragma once

#include <compare>
#include <ostream>

#include "tests/interop/jobs/job.h"

/// Reads topics of text with kcat, so that Waltide's own client has no part in judging what was committed.
namespace interop {

struct TextRecord {
  int32_t partition = 0;
  int64_t offset = 0;
  std::string key;    ///< Empty for null.
  std::string value;  ///< Likewise.

  auto operator<=>(const TextRecord&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const TextRecord& record) {
    return out << record.partition << '@' << record.offset << ' ' << record.key << '=' << record.value;
  }
};

/// By partition and offset.
using TextRecords = std::vector<TextRecord>;

enum class Isolation { kReadCommitted, kReadUncommitted };

/// All that a new reader gets from a topic.
TextRecords read_text_topic(const std::string& brokers, const std::string& topic,
                            Isolation isolation = Isolation::kReadCommitted);

/// A read_committed consumer that follows a topic from its start, through whatever happens to the brokers.
class TopicFollower {
 public:
  TopicFollower(std::string brokers, std::string topic);

  [[nodiscard]] TextRecords records() const;
  /// Waits until it has got `count` more records of each of three partitions, for as long as `writer` runs.
  void await_more(Job& writer, size_t count) const;
  /// Its records, once the topic is complete. The test fails unless a new reader gets the very same.
  [[nodiscard]] TextRecords final_records();

 private:
  std::string brokers_;
  std::string topic_;
  Job kcat_;
};

}  // namespace interop
