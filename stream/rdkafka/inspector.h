#pragma once

#include <functional>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

/// Where each partition's replicas are.
struct Layout {
  struct Partition {
    std::optional<int32_t> leader;
    std::vector<int32_t> replicas;
    std::vector<int32_t> in_sync;
  };

  std::map<int32_t, std::string> brokers;  ///< The addresses of the live ones, by id.
  std::map<std::string, std::vector<Partition>> topics;
};

/// All that a record holds, with null told from empty. It lasts for one visit.
struct WholeRecord {
  using Bytes = std::optional<std::string_view>;

  int32_t partition = 0;
  int64_t offset = 0;
  int64_t timestamp_ms = 0;
  Bytes key;
  Bytes value;
  std::vector<std::pair<std::string_view, Bytes>> headers;

  /// The value of the last header of that name, or an empty one.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

/// The offsets from `first` up to, and not including, `end`.
struct OffsetRange {
  int64_t first = 0;
  int64_t end = 0;

  bool operator==(const OffsetRange&) const = default;
};

/// Looks into a cluster on a person's behalf, and leaves no trace in it.
class Inspector {
 public:
  static base::Result<Inspector> connect(const Cluster& cluster, base::Millis timeout);

  /// Thread-safe.
  base::Result<Layout> layout() const;

  /// Visits the records in these ranges of a topic's partitions, each partition's in order. A range may have holes, as
  /// compaction and transactions leave. For one thread.
  base::Result<> read(const std::string& topic, const std::map<int32_t, OffsetRange>& ranges,
                      const std::function<base::Result<>(const WholeRecord&)>& visit) const;

 private:
  Inspector(Owned<rd_kafka_s> client, base::Millis timeout)
      : client_(std::move(client)), timeout_ms_(static_cast<int>(timeout.count())) {}

  Owned<rd_kafka_s> client_;
  int timeout_ms_;
};

}  // namespace stream
