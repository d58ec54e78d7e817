#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

struct Committed {
  int64_t offset = 0;
  std::string metadata;
};

using Commits = std::map<TopicPartition, Committed>;

/// Has every member give up all its partitions at each rebalance. Members that commit often need it: a cooperative
/// member's commit can queue behind its own request to rejoin, arrive a generation late, and make librdkafka count the
/// whole assignment as lost.
inline const Settings kEagerRebalancing = {{"partition.assignment.strategy", "roundrobin"}};

/// A client of one consumer group. It is a member from subscribe() until it is destroyed; before that it can read the
/// group's offsets, and write them while the group is empty. Rebalancing is cooperative by default. commit() and
/// committed() may be called from any thread, and the rest from one.
class Group {
 public:
  /// Called from poll(), and `revoked` also from the destructor.
  struct Listener {
    /// Gives the offset at which to start each new partition, or kLatest or kEarliest. An error ends up in poll().
    std::function<base::Result<Offsets>(std::span<const TopicPartition>)> assigned;
    /// The last chance to commit, unless the partitions are `lost`: then others may already have them.
    std::function<void(std::span<const TopicPartition>, bool lost)> revoked;
    /// If set, it is told of a partition that no longer holds the next record to read, and poll() does not fail.
    /// Nothing more comes from that partition until it is assigned again.
    std::function<void(const TopicPartition&)> out_of_range;
    /// With enable.partition.eof, it is told that poll() has given all that a partition has before `end`.
    std::function<void(const TopicPartition&, int64_t end)> at_end;
  };

  static base::Result<std::unique_ptr<Group>> connect(const Cluster& cluster, const std::string& name,
                                                      const Settings& settings = {});
  ~Group();

  /// Joins, or changes the topics.
  base::Result<> subscribe(std::span<const std::string> topics, Listener listener);

  /// Takes part in rebalances, and gives the next record, or none if there is none within `timeout`.
  base::Result<Message> poll(base::Millis timeout);
  /// Ends the wait of the present poll(), or else of the next. For any thread.
  void interrupt();

  /// Becomes readable when there is something to poll(), after a poll() that gave no record.
  [[nodiscard]] int wake_descriptor() const { return wake_[0]; }

  /// Whether it has been given its share of the partitions, even an empty one, and still has it.
  [[nodiscard]] bool joined() const { return joined_; }

  /// Stops fetching a partition and drops what was prefetched. Resuming goes on after the last record polled.
  base::Result<> pause(const TopicPartition& partition);
  base::Result<> resume(const TopicPartition& partition);

  /// Waits until the offsets are durable.
  base::Result<> commit(const Commits& commits, base::Millis timeout = base::Seconds(5));

  /// Commits without waiting. It is running until a poll() has taken in its outcome. One may run at a time.
  base::Result<> start_commit(const Commits& commits);
  [[nodiscard]] bool commit_running() const { return commit_running_; }
  std::optional<base::Result<>> take_commit_outcome() { return std::exchange(commit_outcome_, std::nullopt); }

  /// Leaves out the partitions that have no committed offset.
  base::Result<Commits> committed(std::span<const TopicPartition> partitions, base::Millis timeout = base::Seconds(5));

 private:
  friend struct GroupCallbacks;
  Group() = default;
  void leave();
  bool can_be_destroyed();

  std::string name_;
  Listener listener_;
  std::optional<base::Error> error_;
  bool joined_ = false;
  bool subscribed_ = false;
  bool lacks_assignor_state_ = false;  ///< From the first subscription until the first assignment.
  bool leaving_ = false;
  bool commit_running_ = false;
  std::optional<base::Result<>> commit_outcome_;
  int wake_[2] = {-1, -1};
  Owned<rd_kafka_s> client_;
  Owned<rd_kafka_queue_s> queue_;
};

}  // namespace stream
