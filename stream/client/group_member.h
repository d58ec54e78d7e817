#pragma once

#include <span>

#include "stream/client/reader.h"

namespace stream {

/// How a group shares out partitions. Each is the protocol that Kafka's clients know by that name.
enum class Assignor {
  /// Every member gives up all its partitions at each rebalance. Members that commit often need that: in librdkafka a
  /// cooperative member's commit can arrive a generation late, and then the whole assignment counts as lost.
  kRoundRobin,
  /// Like kRoundRobin. It is the default of Kafka's own clients, so they can join the same group.
  kRange,
  /// A partition stays with its member when another joins. It is for groups with one partition.
  kCooperativeSticky,
};

struct GroupOptions {
  /// The least that Kafka allows by default.
  static constexpr base::Millis kSessionTimeout{6000};
  /// For the nodes of our own cluster, so that a node's work moves soon after its death. It is a little longer than our
  /// controller takes to replace a coordinator.
  static constexpr base::Millis kNodeSessionTimeout{3000};
  static constexpr int kHeartbeatsPerSession = 6;
  /// How often a member with `topics_may_grow` looks for new partitions.
  static constexpr base::Millis kGrowthCheckInterval{5000};

  std::string group;
  std::vector<std::string> topics;
  Assignor assignor = Assignor::kRoundRobin;
  /// Tells the members of one process apart, where they are static. See Client::instance().
  std::string instance_suffix;
  bool topics_may_grow = false;
  ReadOptions reading;

  /// Called from poll() with the new partitions. It gives the offset at which to start each one that is to be read.
  /// An error ends up in poll().
  std::function<base::Result<Offsets>(std::span<const TopicPartition>)> assigned;
  /// Called from poll(), as the last chance to commit. If the partitions are `lost`, others may already have them.
  std::function<void(std::span<const TopicPartition>, bool lost)> revoked;
};

/// A member of a consumer group, which leaves when it is destroyed. Heartbeats go on in the background. After a
/// permanent error it must be destroyed. For one thread at a time.
class GroupMember {
 public:
  virtual ~GroupMember() = default;

  /// Takes part in rebalances, and gives the next record, or none if there is none within `timeout`.
  virtual base::Result<Message> poll(base::Millis timeout) = 0;

  /// Whether it has been given its share of the partitions, even an empty one, and still has it.
  [[nodiscard]] virtual bool joined() const = 0;

  /// Stops fetching a partition and drops what was prefetched. Resuming goes on after the last record polled.
  virtual base::Result<> pause(const TopicPartition& partition) = 0;
  virtual base::Result<> resume(const TopicPartition& partition) = 0;

  /// Waits until the offsets are durable.
  virtual base::Result<> commit(const Commits& commits, base::Millis timeout) = 0;

  /// Commits without waiting. It is running until a poll() has taken in its outcome. One may run at a time.
  virtual base::Result<> start_commit(const Commits& commits) = 0;
  [[nodiscard]] virtual bool commit_running() const = 0;
  virtual std::optional<base::Result<>> take_commit_outcome() = 0;

  /// Leaves out the partitions that have no committed offset.
  virtual base::Result<Commits> committed(std::span<const TopicPartition> partitions, base::Millis timeout) = 0;
};

}  // namespace stream
