#include "broker/replication/partition.h"

#include <fmt/format.h>

#include "base/log.h"

namespace broker {
namespace {

using enum ErrorCode;
using Lane = base::Scheduler::Lane;

constexpr base::Seconds kPauseAfterFailedCompaction{60};

}  // namespace

Partition::Partition(ReplicaHost host, Log log, const controller::PartitionInfo& info)
    : host_(std::move(host)), log_(std::move(log)), high_watermark_(log_.start_offset()) {
  update(info, log_.config());
}

void Partition::update(const controller::PartitionInfo& info, const controller::TopicConfig& config) {
  info_ = info;
  log_.configure(config);
  if (info_.leader == host_.self) log_.begin_epoch(info_.leader_epoch);
  advance_high_watermark();
}

Answer<> Partition::check_leader(LeaderEpoch clients_epoch) const {
  if (clients_epoch != kNoLeaderEpoch && clients_epoch != info_.leader_epoch) {
    return reject(clients_epoch < info_.leader_epoch ? kFencedLeaderEpoch : kUnknownLeaderEpoch,
                  "The leader epoch is {}.", info_.leader_epoch);
  }
  if (info_.leader != host_.self) return reject(kNotLeaderOrFollower, "Broker {} leads this partition.", info_.leader);
  return {};
}

Answer<> Partition::check_enough_replicas() const {
  if (std::ssize(info_.in_sync) >= log_.config().min_insync_replicas) return {};
  return reject(kNotEnoughReplicas, "The topic's min.insync.replicas is {}, and the number in sync is {}.",
                log_.config().min_insync_replicas, info_.in_sync.size());
}

Answer<> Partition::check_usable() const {
  if (state_ == State::kDestroyed) return reject(kUnknownTopicOrPartition, "The topic has been deleted.");
  if (log_.failure()) return reject(kStorageError, "{}", log_.failure()->text());
  return {};
}

Answer<Placement> Partition::append(std::string_view batch) {
  if (state_ != State::kOpen) return reject(kNotLeaderOrFollower, "This broker is letting go of the partition.");
  Answer<Placement> placement = log_.append(batch, info_.leader_epoch, host_.scheduler.unix_ms());
  if (placement) appends_failing_ = false;
  if (code_of(placement) == kStorageError) {
    if (!std::exchange(appends_failing_, true)) base::log_error("Refusing records: {}", placement.error().message);
    release_waiters();
  }
  schedule_flush();
  return placement;
}

void Partition::when_committed(Offset offset, Done done) {
  if (offset <= high_watermark_) return done({});
  if (const Answer<> usable = check_usable(); !usable) return done(usable);
  awaiting_commit_.emplace(offset, std::move(done));
}

void Partition::watch(std::weak_ptr<base::Scheduler::Task> wake) {
  if (watchers_.size() == watchers_.capacity()) {
    std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  }
  watchers_.push_back(std::move(wake));
}

void Partition::delete_before(Offset offset, Done done) {
  if (const Answer<> usable = check_usable(); !usable) return done(usable);
  if (!log_.config().deletes) return done(reject(kPolicyViolation, "The topic's cleanup.policy lacks 'delete'."));
  if (offset < Offset(0) || offset > high_watermark_) {
    return done(reject(kOffsetOutOfRange, "The offset must be from 0 to {}.", high_watermark_));
  }
  if (high_watermark_ == Offset(0)) return done({});
  log_.advance_start(offset);
  log_.force_checkpoint();
  awaiting_checkpoint_.push_back(std::move(done));
  schedule_flush();
}

void Partition::maintain() {
  if (state_ != State::kOpen) return;
  log_.maintain(high_watermark_, host_.scheduler.unix_ms());
  schedule_flush();
  compact();
}

void Partition::close(base::Scheduler::Task done) {
  state_ = State::kClosing;
  when_idle_ = std::move(done);
  stop_compaction_.request_stop();
  log_.request_checkpoint();
  schedule_flush();
  finish_if_idle();
}

void Partition::destroy() {
  state_ = State::kDestroyed;
  when_idle_ = [this, closed = std::move(when_idle_)] {
    remove_later({log_.folder()});
    if (closed) closed();
  };
  stop_compaction_.request_stop();
  release_waiters();
  finish_if_idle();
}

void Partition::schedule_flush() {
  if (flushing_ || state_ == State::kDestroyed || !log_.needs_flush()) return;
  flushing_ = true;
  // Waiting a turn lets the requests that have already been read share this flush.
  host_.scheduler.post([self = shared_from_this()] { self->flush(); });
}

void Partition::flush() {
  if (log_.failure()) {
    flushing_ = false;
    return finish_if_idle();
  }
  const auto job = std::make_shared<Flush>(log_.begin_flush());
  host_.scheduler.offload(
      Lane::kSync, [job] { job->run(); },
      [self = shared_from_this(), job, awaiting = std::exchange(awaiting_checkpoint_, {})] {
        self->flushed(*job, awaiting);
      });
}

void Partition::flushed(const Flush& flush, const std::vector<Done>& awaiting_checkpoint) {
  flushing_ = false;
  log_.finish_flush(flush);
  remove_later(flush.garbage());
  Answer<> checkpointed;
  if (!flush.checkpointed) {
    base::log_warn("A checkpoint failed: {}", flush.checkpointed.error().text());
    checkpointed = reject(kStorageError, "{}", flush.checkpointed.error().text());
  }
  schedule_flush();
  advance_high_watermark();
  release_waiters();
  for (const Done& done : awaiting_checkpoint) done(checkpointed);
  finish_if_idle();
}

void Partition::advance_high_watermark() {
  // No follower reports its log's end to this broker, so only an in-sync set of itself alone commits anything.
  if (info_.in_sync.size() == 1 && info_.in_sync.front() == host_.self) high_watermark_ = log_.durable_offset();
}

void Partition::release_waiters() {
  if (log_.failure() && !std::exchange(failure_reported_, true)) {
    base::log_error("The log in {} takes no more records: {}", log_.folder(), log_.failure()->text());
    host_.on_failure();
  }
  const Answer<> usable = check_usable();
  while (!awaiting_commit_.empty() && (awaiting_commit_.begin()->first <= high_watermark_ || !usable)) {
    const auto waiter = awaiting_commit_.extract(awaiting_commit_.begin());
    waiter.mapped()(waiter.key() <= high_watermark_ ? Answer<>() : usable);
  }
  if (!usable) {
    for (const Done& done : std::exchange(awaiting_checkpoint_, {})) done(usable);
  }
  std::erase_if(watchers_, [](const auto& watcher) {
    const auto wake = watcher.lock();
    if (wake) (*wake)();
    return !wake;
  });
}

void Partition::compact() {
  if (host_.scheduler.now() < compaction_paused_until_) return;
  std::optional<Compaction> planned = log_.begin_compaction(high_watermark_, host_.scheduler.unix_ms());
  if (!planned) return;
  compacting_ = true;
  const auto job = std::make_shared<Compaction>(*std::move(planned));
  host_.scheduler.offload(
      Lane::kChore, [job, stop = stop_compaction_.get_token()] { job->run(stop); },
      [this, self = shared_from_this(), job] {
        compacting_ = false;
        log_.finish_compaction(*job);
        if (!job->outcome() && state_ == State::kOpen) {
          base::log_error("Cannot compact {}: {}", log_.folder(), job->outcome().error().text());
          compaction_paused_until_ = host_.scheduler.now() + kPauseAfterFailedCompaction;
        }
        schedule_flush();
        finish_if_idle();
      });
}

void Partition::remove_later(std::vector<std::string> paths) const {
  if (paths.empty()) return;
  const auto remove = [&disk = host_.disk, paths = std::move(paths)] {
    for (const std::string& path : paths) {
      if (auto removed = disk.remove(path); !removed) base::log_warn("{}", removed.error().text());
    }
  };
  host_.scheduler.offload(Lane::kChore, remove, [] {});
}

void Partition::finish_if_idle() {
  if (when_idle_ && !flushing_ && !compacting_) std::exchange(when_idle_, {})();
}

}  // namespace broker
