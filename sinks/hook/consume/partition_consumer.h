#pragma once

#include "sinks/hook/consume/gaps.h"

namespace sinks::hook {

/// The progress of a partition that was revoked without a commit. If this worker gets the partition back and its
/// committed offset has not changed, it resumes from here and repeats nothing.
struct Uncommitted {
  int64_t last_committed = 0;
  stream::Committed reached;
};
using UncommittedProgress = std::map<stream::TopicPartition, Uncommitted>;

/// Consumes the partitions that the group assigns to a worker. It pauses those that hold too much in memory, and
/// commits their progress. Rebalances are eager: each one first revokes all partitions. For one thread.
class PartitionConsumer {
 public:
  using TopicPartition = stream::TopicPartition;

  class Owner {
   public:
    /// Returns where each newly assigned partition resumes, given the group's offsets.
    virtual base::Result<ProgressByPartition> acquire(std::span<const TopicPartition> partitions,
                                                      const stream::Commits& commits) = 0;
    /// Finishes what it can before the partitions are revoked.
    virtual base::Result<> release() = 0;
    /// Makes durable whatever a commit implies.
    virtual base::Result<> prepare_commit() = 0;
    /// The group has accepted these commits. `last` marks the final commit of a revoked assignment.
    virtual void committed(const stream::Commits& commits, bool last) = 0;
    [[nodiscard]] virtual const BarrierClearance& clearance(const TopicPartition& partition) const = 0;

   protected:
    ~Owner() = default;
  };

  /// `uncommitted` and `owner` must outlive the consumer.
  PartitionConsumer(UncommittedProgress& uncommitted, Owner& owner) : uncommitted_(uncommitted), owner_(owner) {}

  /// Joins the sink's group, once. `on_ready` tells that next() has work.
  base::Result<> subscribe(const stream::Client& client, const SinkSpec& spec, std::vector<std::string> topics,
                           const std::string& instance_suffix, stream::OnReady on_ready);

  /// The next record, if one has arrived. The caller hands it to take() or halt() before it asks for another.
  base::Result<stream::Message> next();
  /// The group's offsets, which other workers may have committed. Only after subscribe().
  base::Result<stream::Commits> committed(std::span<const TopicPartition> partitions, base::Millis timeout) {
    return group_->committed(partitions, timeout);
  }

  /// As in Progress. A record of no `bytes` is finished at once.
  [[nodiscard]] bool is_handled(const TopicPartition& partition, const RecordLocation& location) const;
  base::Result<> take(const TopicPartition& partition, const RecordLocation& location, size_t bytes);
  void finish(const TopicPartition& partition, int64_t offset);
  /// Schedules a commit of the partition, to publish its barrier clearance.
  void mark_dirty(const TopicPartition& partition) { dirty_ = assigned_.at(partition).dirty = true; }

  /// Stops reading the partition while the caller keeps back a record of it, or goes on.
  base::Result<> set_waiting(const TopicPartition& partition, bool is_waiting);
  /// The offset of the first unfinished record. Nothing unless the partition is this worker's.
  [[nodiscard]] std::optional<int64_t> finished_below(const TopicPartition& partition) const;
  /// Reads no further in the partition, since `why` keeps its last record from being handled.
  base::Result<> halt(const TopicPartition& partition, base::Error why);
  [[nodiscard]] bool halted() const { return !halted_.empty(); }
  [[nodiscard]] bool is_halted(const TopicPartition& partition) const { return halted_.contains(partition); }

  /// Whether it must rejoin the group to continue in a partition whose next record retention has deleted. The records
  /// in memory are the only copy, so this stays false while they are being delivered.
  [[nodiscard]] bool needs_rejoin(base::Instant now) const;

  /// Resumes paused partitions that have room again, and commits if that is due. Returns when to call it next, if at
  /// all.
  base::Result<std::optional<base::Instant>> maintain(base::Instant now);
  /// Whether this worker still owns its partitions. It finds out with a synchronous commit.
  bool confirm_membership();

  /// Gives up every partition, with a last commit. Call it before destruction.
  void close() { revoke(false); }

  /// Whether this worker has received its assignment, or there is no topic to read.
  [[nodiscard]] bool ready() const { return !group_ || group_->joined(); }
  [[nodiscard]] bool holds_records() const { return held_bytes_ > 0; }
  [[nodiscard]] bool has_assignment() const { return !assigned_.empty(); }
  /// Why a partition is halted, or else why the group has been out of reach for a while.
  [[nodiscard]] std::optional<base::Error> error(base::Instant now) const;

 private:
  struct AssignedPartition {
    Progress progress;
    int64_t last_committed = 0;
    bool dirty = false;  ///< It has moved since a commit was last started.
    bool full = false;
    bool waiting = false;
  };

  base::Result<stream::Offsets> acquire(std::span<const TopicPartition> partitions);
  void revoke(bool lost);
  [[nodiscard]] bool is_above(const AssignedPartition& assigned, double part_of_limits) const;
  base::Result<> resume_drained();
  void end_commit(const base::Result<>& outcome, base::Instant now);
  base::Result<> start_commit(base::Instant now);

  UncommittedProgress& uncommitted_;
  Owner& owner_;
  std::map<TopicPartition, AssignedPartition> assigned_;
  std::map<TopicPartition, base::Error> halted_;
  std::map<TopicPartition, base::Instant> overtaken_;  ///< With the time of its last progress.
  size_t held_bytes_ = 0;
  size_t full_partitions_ = 0;
  bool dirty_ = false;
  stream::Commits committing_;
  base::Instant next_commit_;
  std::optional<base::Error> commit_error_;
  base::Instant last_group_contact_ = base::now();
  std::optional<base::Error> release_error_;
  std::unique_ptr<stream::GroupMember> group_;  ///< Null while there is no topic to read.
};

}  // namespace sinks::hook
