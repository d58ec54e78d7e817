#include "broker/replication/partition.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "broker/log/discard.h"

namespace broker {
namespace {

using enum ErrorCode;
using WorkQueue = base::Scheduler::WorkQueue;

constexpr base::Seconds kPauseAfterFailedCompaction{60};

}  // namespace

Partition::Partition(const ReplicaHost& host, PartitionKey key, Log log, const controller::PartitionInfo& info,
                     Health health)
    : host_(host),
      key_(key),
      log_(std::move(log)),
      info_(info),
      high_watermark_(log_.start_offset()),
      health_(health),
      followed_from_(log_.end_offset()) {
  // No checksum covers a batch's leader epoch.
  if (replicated() && log_.last_epoch() > info_.leader_epoch) {
    log_.mark_failed(damaged_log(log_.folder() + "/", "it holds a leader epoch that has not begun").error());
  }
}

void Partition::update(const controller::PartitionInfo& info, const controller::TopicConfig& config) {
  const bool new_epoch = info.leader_epoch != info_.leader_epoch;
  const bool was_replicated = replicated();
  info_ = info;
  log_.configure(config);
  if (new_epoch) {
    stop_leading();
    // What an earlier leader said may not hold for this one's log.
    pending_truncation_.reset();
    followed_from_ = log_.end_offset();
    leaders_high_watermark_ = high_watermark_;
  }
  notice_failure();
  proceed();
  advance_high_watermark();
  release_waiters();
  if (was_replicated && host_.on_change) host_.on_change(*this);
  changed();
}

void Partition::changed() {
  if (replicated() && host_.on_change) host_.on_change(*this);
}

void Partition::proceed() {
  const bool idle = !flushing_ && !compacting_;
  if (state_ != State::kOpen) {
    if (when_idle_ && idle) std::exchange(when_idle_, {})();
    return;
  }
  if (health_ == Health::kWithdrawn && idle && !truncation_ && info_.leader != kNoNode) {
    if (info_.leader == host_.self) {
      salvage();
    } else {
      pending_truncation_ = {Offset(0), true};
    }
  }
  if (pending_truncation_ && !pending_truncation_->fully) {
    log_.request_sync();
    schedule_flush();
  }
  if (pending_truncation_ && idle && !truncation_ && (pending_truncation_->fully || !log_.needs_flush()))
    begin_truncation();
  if (info_.leader == host_.self && !leads() && is_readable()) begin_leading();
}

Answer<> Partition::check_usable() const {
  if (state_ == State::kDestroyed) return reject(kUnknownTopicOrPartition, "The partition is gone from this broker.");
  if (log_.failure()) return reject(kStorageError, "{}", log_.failure()->text());
  return {};
}

Offset Partition::last_stable_offset() const {
  return std::max(log_.start_offset(), log_.transactions().last_stable_offset(high_watermark_));
}

void Partition::watch(std::weak_ptr<base::Scheduler::Task> wake) {
  if (watchers_.size() == watchers_.capacity()) {
    std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  }
  watchers_.push_back(std::move(wake));
}

void Partition::wake_readers() {
  std::erase_if(watchers_, [](const auto& watcher) {
    const auto wake = watcher.lock();
    if (wake) (*wake)();
    return !wake;
  });
}

base::Result<std::string> Partition::read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one) {
  base::Result<std::string> bytes = log_.read_checked(from, limit, max_bytes, at_least_one);
  if (!bytes) suspect(bytes.error());
  return bytes;
}

void Partition::suspect(const base::Error& error) {
  if (is_damage(error) && replicated()) mark_damaged(error);
}

void Partition::mark_damaged(const base::Error& error) {
  if (health_ != Health::kSound) return;
  base::log_error("{}. This replica is to be refilled from another", error.message);
  health_ = Health::kDamaged;
  pending_truncation_.reset();
  changed();
}

void Partition::notice_failure() {
  if (!log_.failure()) return;
  if (replicated()) return mark_damaged(*log_.failure());
  if (std::exchange(failure_reported_, true)) return;
  base::log_error("The log in {} takes no more records: {}", log_.folder(), log_.failure()->text());
  host_.on_failure();
}

void Partition::maintain() {
  if (!is_open() || truncation_ || pending_truncation_ || health_ == Health::kWithdrawn) return;
  const Offset start = log_.start_offset();
  log_.maintain(high_watermark_, host_.scheduler.unix_ms());
  if (log_.start_offset() != start) {
    wake_readers();
    changed();
  }
  schedule_flush();
  compact();
}

void Partition::close(base::Scheduler::Task done) {
  state_ = State::kClosing;
  when_idle_ = std::move(done);
  pause_.reset();
  stop_compaction_.request_stop();
  log_.request_checkpoint();
  log_.request_sync();
  schedule_flush();
  proceed();
}

void Partition::destroy(base::Scheduler::Task done) {
  state_ = State::kDestroyed;
  when_idle_ = [this, closed = std::move(when_idle_), done = std::move(done)] {
    const auto discard = [&disk = host_.disk, folder = log_.folder()] {
      if (auto removed = discard_log(disk, folder); !removed) base::log_warn("{}", removed.error().text());
    };
    host_.scheduler.offload(WorkQueue::kBackground, discard, done);
    if (closed) closed();
  };
  pause_.reset();
  stop_compaction_.request_stop();
  release_waiters();
  followers_.reset();
  wake_readers();
  changed();
  proceed();
}

void Partition::schedule_flush() {
  if (flushing_ || truncation_ || state_ == State::kDestroyed || !log_.needs_flush()) return;
  flushing_ = true;
  // Flushing in a later task lets the requests that have already been read share this flush.
  host_.scheduler.post([self = shared_from_this()] { self->flush(); });
}

void Partition::flush() {
  if (log_.failure()) {
    flushing_ = false;
    return proceed();
  }
  const auto job = std::make_shared<Flush>(log_.begin_flush());
  host_.scheduler.offload(
      WorkQueue::kSync, [job] { job->run(); },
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
  notice_failure();
  if (!leads()) adopt_leader_offsets();
  schedule_flush();
  advance_high_watermark();
  release_waiters();
  for (const Done& done : awaiting_checkpoint) done(checkpointed);
  changed();
  proceed();
}

void Partition::compact() {
  if (host_.scheduler.now() < compaction_paused_until_) return;
  std::optional<Compaction> planned =
      log_.begin_compaction(high_watermark_, host_.scheduler.unix_ms(), info_.in_sync.size() == info_.replicas.size());
  if (!planned) return;
  compacting_ = true;
  const auto job = std::make_shared<Compaction>(*std::move(planned));
  host_.scheduler.offload(
      WorkQueue::kBackground, [job, stop = stop_compaction_.get_token()] { job->run(stop); },
      [this, self = shared_from_this(), job] {
        compacting_ = false;
        log_.finish_compaction(*job);
        if (!job->outcome() && state_ == State::kOpen) {
          base::log_error("Cannot compact {}: {}", log_.folder(), job->outcome().error().text());
          compaction_paused_until_ = host_.scheduler.now() + kPauseAfterFailedCompaction;
          suspect(job->outcome().error());
        }
        schedule_flush();
        proceed();
      });
}

void Partition::remove_later(std::vector<std::string> paths, base::Scheduler::Task done) const {
  if (paths.empty()) return;
  const auto remove = [&disk = host_.disk, paths = std::move(paths)] {
    for (const std::string& path : paths) {
      if (auto removed = disk.remove(path); !removed) base::log_warn("{}", removed.error().text());
    }
  };
  host_.scheduler.offload(WorkQueue::kBackground, remove, std::move(done));
}

}  // namespace broker
