#include <fmt/format.h>

#include "base/logging/log.h"
#include "broker/log/recovery.h"
#include "broker/replication/partition.h"

namespace broker {
namespace {

using WorkQueue = base::Scheduler::WorkQueue;

constexpr base::Seconds kPauseAfterRefusal{1};

base::Result<Log> recover_at_a_loss(base::Disk& disk, const Log& damaged, int64_t now_ms) {
  const auto path_of = [&](std::string_view name) { return fmt::format("{}/{}", damaged.folder(), name); };
  WT_TRY(disk.create_folder(damaged.folder()));
  WT_TRY(disk.remove(path_of(Checkpoint::kFileName)));
  WT_TRY(disk.create(path_of(kAcceptLossFile)));
  return recover_log(disk, damaged.folder(), damaged.config(), now_ms);
}

}  // namespace

std::optional<FetchPosition> Partition::fetch_position() const {
  const bool follows = info_.leader != kNoNode && info_.leader != host_.self;
  if (!follows || !is_readable() || health_ != Health::kSound || pending_truncation_ || pause_) return std::nullopt;
  return FetchPosition{info_.leader_epoch, log_.end_offset(), log_.last_epoch(), log_.durable_offset()};
}

void Partition::apply_fetched(const FetchedPartition& fetched) {
  // A log's last epoch and end offset determine its content, so a response that matches them is valid however late it
  // is.
  const std::optional<FetchPosition> now = fetch_position();
  const FetchPosition& asked = fetched.asked;
  if (!now || now->leader_epoch != asked.leader_epoch || now->end != asked.end || now->last_epoch != asked.last_epoch) {
    return;
  }
  if (fetched.restart_at) {
    pending_truncation_ = {*fetched.restart_at, true};
  } else if (fetched.diverged) {
    const auto own = log_.epochs().end_of(fetched.diverged->epoch, log_.end_offset());
    pending_truncation_ = {std::min(fetched.diverged->offset, own ? own->offset : log_.end_offset())};
  } else if (log_.transactions().may_miss_marker(fetched.batches, log_.end_offset(), followed_from_)) {
    // The leader has compacted records that this replica lacks, so it is not in sync, and nothing depends on its log.
    pending_truncation_ = {Offset(0), true};
  } else {
    const base::Result<> copied = log_.append_copies(fetched.batches, host_.scheduler.unix_ms());
    if (!copied) {
      if (!appends_failing_) base::log_error("Cannot copy records to {}: {}", log_.folder(), copied.error().text());
      pause_ = host_.scheduler.at(host_.scheduler.now() + kPauseAfterRefusal, [this] {
        const auto fired = std::move(pause_);
        changed();
      });
      suspect(copied.error());
      notice_failure();
    }
    if (!fetched.batches.empty()) appends_failing_ = !copied;
    leaders_start_ = fetched.start;
    leaders_high_watermark_ = fetched.high_watermark;
    adopt_leader_offsets();
    schedule_flush();
  }
  changed();
  proceed();
}

void Partition::adopt_leader_offsets() {
  high_watermark_ = std::max(high_watermark_, std::min(leaders_high_watermark_, log_.durable_offset()));
  log_.settle(high_watermark_);
  const Offset start = std::min(leaders_start_, high_watermark_);
  if (start > log_.start_offset()) log_.advance_start(start);
}

void Partition::withdrawn() {
  if (health_ != Health::kDamaged) return;
  health_ = Health::kWithdrawn;
  stop_leading();
  proceed();
}

void Partition::begin_truncation() {
  const auto [offset, fully] = *std::exchange(pending_truncation_, std::nullopt);
  if (health_ == Health::kWithdrawn) {
    base::log_warn("Dropping the damaged log in {}, to refill it from broker {}", log_.folder(), info_.leader);
  } else if (log_.end_offset() > Offset(0)) {
    base::log_info("The log in {} now {} at offset {}, as its leader's does", log_.folder(), fully ? "begins" : "forks",
                   offset);
  }
  base::Result<Truncation> truncation =
      fully ? base::Result<Truncation>(log_.restart_at(offset)) : log_.truncate(offset);
  if (!truncation) return mark_damaged(truncation.error());
  truncation_ = std::make_shared<const Truncation>(*std::move(truncation));
  health_ = Health::kSound;
  // The high watermark decreases only when the log is dropped, or after an operator has accepted a loss.
  high_watermark_ = std::clamp(high_watermark_, log_.start_offset(), log_.end_offset());
  leaders_high_watermark_ = high_watermark_;
  leaders_start_ = log_.start_offset();
  followed_from_ = std::min(followed_from_, log_.end_offset());
  pause_.reset();
  run_truncation();
}

void Partition::run_truncation() {
  flushing_ = true;
  const auto outcome = std::make_shared<base::Result<>>();
  // A new log must queue behind the removal of old segments, whose names it may use again.
  host_.scheduler.offload(
      truncation_->fully ? WorkQueue::kBackground : WorkQueue::kSync,
      [truncation = truncation_, outcome] { *outcome = truncation->run(); },
      [this, self = shared_from_this(), outcome] {
        flushing_ = false;
        if (*outcome) {
          truncation_.reset();
        } else if (is_open()) {
          base::log_error("Cannot truncate the log in {}: {}", log_.folder(), outcome->error().text());
          pause_ = host_.scheduler.at(host_.scheduler.now() + kPauseAfterRefusal, [this] {
            const auto fired = std::move(pause_);
            run_truncation();
          });
        }
        changed();
        proceed();
      });
}

void Partition::salvage() {
  base::Result<Log> salvaged = recover_at_a_loss(host_.disk, log_, host_.scheduler.unix_ms());
  if (!salvaged) return base::log_error("Cannot salvage the log in {}: {}", log_.folder(), salvaged.error().text());
  log_ = *std::move(salvaged);
  high_watermark_ = log_.start_offset();
  health_ = Health::kSound;
}

}  // namespace broker
