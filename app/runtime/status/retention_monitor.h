#pragma once

#include "stream/client/client.h"

namespace app {

/// The records of a partition that a sink has yet to handle and that the log still holds.
struct Backlog {
  int64_t first = 0;
  int64_t end = 0;
};
using Backlogs = std::map<stream::TopicPartition, Backlog>;

/// Warns of a sink that has used up half of what a topic's retention allows. For one thread.
class RetentionMonitor {
 public:
  explicit RetentionMonitor(stream::Client client) : client_(std::move(client)) {}

  struct Use {
    double share = 0;  ///< Of the tightest limit. At 1, retention begins to remove events that the sink needs.
    std::optional<std::string> warning;
  };
  /// `age` is that of the oldest of those records.
  base::Result<Use> measure(const Backlogs& backlogs, base::Millis age);

 private:
  struct Limits {
    int64_t ms = -1;
    int64_t bytes = -1;  ///< For each partition.
    std::optional<int64_t> record_bytes;
    base::Instant read_at;
  };

  base::Result<> refresh(const Backlogs& backlogs);
  /// The mean size of the first few records.
  base::Result<int64_t> sample(const stream::TopicPartition& partition, const Backlog& backlog) const;

  const stream::Client client_;
  std::map<std::string, Limits> limits_;
};

}  // namespace app
