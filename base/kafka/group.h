#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "base/kafka/types.h"
#include "base/result.h"

namespace base::kafka {

struct Committed {
  int64_t offset = 0;
  std::string metadata;
};

using Commits = std::map<TopicPartition, Committed>;

/// A client of one consumer group. It is a member from subscribe() until it is destroyed; before that it can read the
/// group's offsets, and write them while the group is empty. Rebalancing is cooperative. commit() and committed() may
/// be called from any thread, and the rest from one.
class Group {
 public:
  /// Called from poll(), and `revoked` also from the destructor.
  struct Listener {
    /// Gives the offset at which to start each new partition, or kLatest or kEarliest. An error ends up in poll().
    std::function<Result<Offsets>(std::span<const TopicPartition>)> assigned;
    /// The last chance to commit, unless the partitions are `lost`: then others may already have them.
    std::function<void(std::span<const TopicPartition>, bool lost)> revoked;
  };

  static Result<std::unique_ptr<Group>> connect(const Cluster& cluster, const std::string& name,
                                                const Settings& settings = {});
  ~Group();

  /// Joins, or changes the topics.
  Result<> subscribe(std::span<const std::string> topics, Listener listener);

  /// Takes part in rebalances, and gives the next record, or none if there is none within `timeout`.
  Result<Message> poll(Millis timeout);

  /// Stops fetching a partition and drops what was prefetched. Resuming goes on after the last record polled.
  Result<> pause(const TopicPartition& partition);
  Result<> resume(const TopicPartition& partition);

  /// Waits until the offsets are durable.
  Result<> commit(const Commits& commits);

  /// Leaves out the partitions that have no committed offset.
  Result<Commits> committed(std::span<const TopicPartition> partitions, Millis timeout = Seconds(5));

 private:
  friend struct GroupCallbacks;
  Group() = default;

  std::string name_;
  Listener listener_;
  std::optional<Error> error_;
  Owned<rd_kafka_s> client_;
};

}  // namespace base::kafka
