#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <vector>

#include "base/tasks/scheduler.h"
#include "broker/log/log.h"
#include "broker/replication/followers.h"
#include "broker/replication/messages.h"
#include "controller/metadata/records.h"

namespace broker {

class Partition;

/// What the partitions of one broker share.
struct ReplicaHost {
  NodeId self;
  base::Scheduler& scheduler;
  base::Disk& disk;
  std::function<void()> on_failure;  ///< A log that has no other replica has failed permanently.
  /// Called when a replicated partition may have something to send to its leader, its followers or the controller. It
  /// must not call into the partition.
  std::function<void(Partition&)> on_change;
  bool clustered = false;
};

/// This broker's replica of a partition. It drives the log's flushes and compactions, and keeps the high watermark:
/// the offset below which every record is durable on every in-sync replica. Readers see nothing beyond it.
class Partition : public std::enable_shared_from_this<Partition> {
 public:
  using Done = std::function<void(const Answer<>&)>;

  /// | Health     | Becomes    | When                                                                          |
  /// |------------|------------|-------------------------------------------------------------------------------|
  /// | Sound      | Damaged    | a read finds wrong bytes or a sync fails, and there are other replicas        |
  /// | Damaged    | Withdrawn  | the controller has made it ineligible to lead                                 |
  /// | Withdrawn  | Sound      | another replica leads, and this log is dropped; or an operator accepts a loss |
  enum class Health { kSound, kDamaged, kWithdrawn };

  /// `host` outlives the partition's tasks. `config` has the min.insync.replicas that holds for this partition.
  Partition(const ReplicaHost& host, PartitionKey key, Log log, const controller::PartitionInfo& info,
            Health health = Health::kSound);

  /// Follows a change in the metadata.
  void update(const controller::PartitionInfo& info, const controller::TopicConfig& config);

  /// Calls `wake`, for as long as it lives, whenever the log's start or high watermark moves, or this broker stops
  /// leading. It must not call into the partition.
  void watch(std::weak_ptr<base::Scheduler::Task> wake);
  /// Like Log::read_checked(). Damage that it finds is reported.
  base::Result<std::string> read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one);
  /// If the error reports damage and there is another replica, has this replica copied again from that one.
  void suspect(const base::Error& error);

  void maintain();
  /// Takes no more records, and calls `done` once all is durable and no work is in flight.
  void close(base::Scheduler::Task done);
  /// Fails all waiting callbacks, and calls `done` once the log is gone from the disk.
  void destroy(base::Scheduler::Task done);

  // leading.cpp
  /// Checks that this broker leads the partition, and in `clients_epoch` if the client gave one.
  [[nodiscard]] Answer<> check_leader(LeaderEpoch clients_epoch) const;
  [[nodiscard]] Answer<> check_enough_replicas() const;
  /// Writes the batch at once. It becomes durable with the next flush, which all pending appends share.
  Answer<Placement> append(std::string_view batch, int64_t* unpacked_bytes = nullptr);
  Answer<> append_marker(const Marker& marker);
  /// Calls `done`, perhaps at once, when the high watermark has reached `offset`, or this leader can no longer tell
  /// whether it will. Callbacks that have to wait are called in offset order.
  void when_committed(Offset offset, Done done);
  /// Like when_committed(), but waits only for this replica's own disk.
  void when_durable(Offset offset, Done done);
  /// Like when_committed(), but on a topic without sync.before.ack it first has this replica's log synced.
  void when_synced_and_committed(Offset offset, Done done);
  /// Calls `done` once the new start is durable here.
  void delete_before(Offset offset, Done done);

  /// Records a follower's fetch position.
  void update_follower(NodeId follower, int64_t broker_epoch, const FetchPosition& position);
  /// What to send a follower next. Nothing unless this broker leads in the follower's leader epoch.
  std::optional<FetchedPartition> read_for_follower(NodeId follower, const FetchPosition& position, uint64_t max_bytes);
  /// Call after each change, and periodically while needs_review(). Gives a change to the in-sync set to request from
  /// the controller.
  std::optional<controller::InSyncChange> review(const controller::Metadata& metadata, base::Instant now);
  [[nodiscard]] bool needs_review() const;
  /// The bytes that the new replicas of a reassignment still lack.
  [[nodiscard]] uint64_t bytes_to_copy() const;

  // following.cpp
  /// The position to fetch from. Nothing if there is no leader to follow, or while the log cannot be appended to.
  [[nodiscard]] std::optional<FetchPosition> fetch_position() const;
  void apply_fetched(const FetchedPartition& fetched);
  /// Call once the controller has made this damaged replica ineligible to lead.
  void withdrawn();

  [[nodiscard]] bool leads() const { return followers_ != nullptr; }
  /// Whether this broker leads, and its high watermark has reached that of every earlier leader.
  [[nodiscard]] bool has_current_watermark() const { return leads() && high_watermark_ >= epoch_start_; }
  /// Whether the in-sync set is large enough for the high watermark to move.
  [[nodiscard]] bool can_commit() const;
  [[nodiscard]] bool replicated() const { return info_.replicas.size() > 1; }
  [[nodiscard]] bool is_open() const { return state_ == State::kOpen; }
  [[nodiscard]] bool is_truncating() const { return truncation_ != nullptr; }
  /// Whether the log may be read.
  [[nodiscard]] bool is_readable() const {
    return is_open() && !truncation_ && health_ != Health::kWithdrawn && !log_.failure();
  }
  /// Followers::counted(). Only for a leader.
  [[nodiscard]] std::vector<NodeId> counted_followers() const { return followers_->counted(info_); }
  [[nodiscard]] Health health() const { return health_; }
  [[nodiscard]] PartitionKey key() const { return key_; }
  [[nodiscard]] const controller::PartitionInfo& info() const { return info_; }
  [[nodiscard]] Offset high_watermark() const { return high_watermark_; }
  /// Where `read_committed` readers stop: at the high watermark, or where the oldest open transaction begins.
  [[nodiscard]] Offset last_stable_offset() const;
  [[nodiscard]] LeaderEpoch leader_epoch() const { return info_.leader_epoch; }
  /// For reading.
  [[nodiscard]] Log& log() { return log_; }

 private:
  enum class State { kOpen, kClosing, kDestroyed };
  using Waiters = std::multimap<Offset, Done>;

  /// A truncation that waits for earlier flushes to finish.
  struct PendingTruncation {
    Offset offset;
    bool fully = false;
  };

  [[nodiscard]] Answer<> check_usable() const;
  void changed();
  /// Takes the next step of whatever waited for the log to be idle.
  void proceed();
  void schedule_flush();
  void flush();
  void flushed(const Flush& flush, const std::vector<Done>& awaiting_checkpoint);
  void notice_failure();
  void mark_damaged(const base::Error& error);
  void wake_readers();
  void compact();
  void remove_later(std::vector<std::string> paths, base::Scheduler::Task done = [] {}) const;

  // leading.cpp
  void begin_leading();
  void stop_leading();
  /// Follows an attempt to append, which ended with `outcome`.
  void appended(const Answer<>& outcome);
  void advance_high_watermark();
  void release_waiters();
  static void release(Waiters& waiters, Offset reached, const Answer<>& rest);
  /// Fills in what the follower must truncate. False if its log is a prefix of this one.
  bool find_mismatch(NodeId follower, const FetchPosition& position, FetchedPartition& fetched) const;

  // following.cpp
  void adopt_leader_offsets();
  void begin_truncation();
  void run_truncation();
  void salvage();

  const ReplicaHost& host_;
  PartitionKey key_;
  Log log_;
  controller::PartitionInfo info_;
  Offset high_watermark_;
  State state_ = State::kOpen;
  Health health_;

  std::unique_ptr<Followers> followers_;  ///< Only while it leads.
  Offset epoch_start_;
  base::Instant leading_since_;
  base::Instant committed_at_;  ///< When the high watermark last moved, or began to be waited for.
  Waiters awaiting_commit_;
  Waiters awaiting_disk_;
  std::vector<Done> awaiting_checkpoint_;
  std::vector<std::weak_ptr<base::Scheduler::Task>> watchers_;
  base::Scheduler::Task when_idle_;

  Offset followed_from_;  ///< What the log holds from here on came from the present leader.
  Offset leaders_start_;
  Offset leaders_high_watermark_;
  std::optional<PendingTruncation> pending_truncation_;
  std::shared_ptr<const Truncation> truncation_;  ///< Until it has succeeded.
  /// Fires when a follower whose disk rejected a write may try again.
  std::unique_ptr<base::Scheduler::Timer> pause_;

  bool flushing_ = false;  ///< Also set during a truncation.
  bool compacting_ = false;
  bool appends_failing_ = false;
  bool failure_reported_ = false;
  std::stop_source stop_compaction_;
  base::Instant compaction_paused_until_;
};

}  // namespace broker
