#pragma once

#include <deque>
#include <set>

#include "broker/handlers/call.h"
#include "broker/protocol/record_messages.h"

namespace broker {

class Partition;
class Replicas;

/// Reads the partitions of one response to a fetch, within its limit on bytes. The answers' records last as long as it.
class FetchReader {
 public:
  /// `confirmed` are the replicated partitions that this broker is sure to lead. Only for those is a reader told that
  /// it is past the end. All arguments outlive the reader.
  FetchReader(Replicas& replicas, const Call& call, Isolation isolation, int64_t max_bytes,
              const std::set<PartitionKey>& confirmed)
      : replicas_(replicas), call_(call), isolation_(isolation), max_bytes_(max_bytes), confirmed_(confirmed) {}

  /// Fills in `answer`. Gives the partition, or null if the answer is an error.
  Partition* read(const std::string& topic, const FetchRequest::Partition& asked, FetchResponse::Partition& answer);
  /// Whether the same question will get the same answer, without records, until the partition wakes its readers.
  [[nodiscard]] bool is_caught_up(const Partition& partition, const FetchRequest::Partition& asked) const;

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  Replicas& replicas_;
  const Call& call_;
  Isolation isolation_;
  int64_t max_bytes_;
  const std::set<PartitionKey>& confirmed_;
  std::deque<std::string> buffers_;
  int64_t bytes_ = 0;
  bool has_failed_ = false;
};

}  // namespace broker
