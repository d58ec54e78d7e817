#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <vector>

#include "base/scheduler.h"
#include "broker/log/log.h"
#include "controller/metadata/records.h"

namespace broker {

/// What the partitions of one broker share.
struct ReplicaHost {
  NodeId self;
  base::Scheduler& scheduler;
  base::Disk& disk;
  std::function<void()> on_failure;  ///< A log has failed for good.
};

/// This broker's replica of a partition. It drives the log's flushes and compactions, and keeps the high watermark:
/// the offset below which every record is durable on every in-sync replica. Readers see nothing beyond it.
class Partition : public std::enable_shared_from_this<Partition> {
 public:
  using Done = std::function<void(const Answer<>&)>;

  Partition(ReplicaHost host, Log log, const controller::PartitionInfo& info);

  /// Follows a change in the metadata.
  void update(const controller::PartitionInfo& info, const controller::TopicConfig& config);

  /// Checks that this broker leads, and in the epoch that the client believes in, if it names one.
  [[nodiscard]] Answer<> check_leader(LeaderEpoch clients_epoch) const;
  [[nodiscard]] Answer<> check_enough_replicas() const;

  /// Writes the batch at once. It becomes durable with the next flush, which all that wait for one share.
  Answer<Placement> append(std::string_view batch);
  /// Calls `done`, perhaps at once, when the high watermark has reached `offset` or never will. Calls for offsets that
  /// it has yet to reach come in their order.
  void when_committed(Offset offset, Done done);
  /// Calls `wake` each time that there is news for readers, for as long as it lives. It must not use the partition.
  void watch(std::weak_ptr<base::Scheduler::Task> wake);

  /// Calls `done` once the new start is durable.
  void delete_before(Offset offset, Done done);

  void maintain();
  /// Takes no more records, and calls `done` once all is durable and no work is in flight.
  void close(base::Scheduler::Task done);
  /// Fails all that wait, and removes the log from the disk.
  void destroy();

  [[nodiscard]] Offset high_watermark() const { return high_watermark_; }
  [[nodiscard]] LeaderEpoch leader_epoch() const { return info_.leader_epoch; }
  /// For reading.
  [[nodiscard]] Log& log() { return log_; }

 private:
  enum class State { kOpen, kClosing, kDestroyed };

  [[nodiscard]] Answer<> check_usable() const;
  void schedule_flush();
  void flush();
  void flushed(const Flush& flush, const std::vector<Done>& awaiting_checkpoint);
  void advance_high_watermark();
  void release_waiters();
  void compact();
  void remove_later(std::vector<std::string> paths) const;
  void finish_if_idle();

  ReplicaHost host_;
  Log log_;
  controller::PartitionInfo info_;
  Offset high_watermark_;
  State state_ = State::kOpen;

  std::multimap<Offset, Done> awaiting_commit_;
  std::vector<Done> awaiting_checkpoint_;
  std::vector<std::weak_ptr<base::Scheduler::Task>> watchers_;
  base::Scheduler::Task when_idle_;

  bool flushing_ = false;
  bool compacting_ = false;
  bool appends_failing_ = false;
  bool failure_reported_ = false;
  std::stop_source stop_compaction_;
  base::Instant compaction_paused_until_;
};

}  // namespace broker
