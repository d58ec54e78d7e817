#include <fmt/format.h>

#include "base/logging/log.h"
#include "broker/replication/partition.h"

namespace broker {
namespace {

using enum ErrorCode;

/// How long producers wait for a high watermark that does not move, as on a leader that is cut off from its followers.
constexpr base::Seconds kLongestStall{10};
/// For this long, a new leader assumes that an unknown producer in mid-sequence sent its earlier batches to the
/// previous leader, or to this node before it had opened the partition.
constexpr base::Seconds kUnknownProducerGuard{5};

}  // namespace

void Partition::begin_leading() {
  followers_ = std::make_unique<Followers>(host_.self);
  log_.begin_epoch(info_.leader_epoch);
  epoch_start_ = log_.end_offset();
  leading_since_ = host_.scheduler.now();
  advance_high_watermark();
  changed();
}

void Partition::stop_leading() {
  if (!std::exchange(followers_, nullptr)) return;
  const Answer<> deposed = reject(kNotLeaderOrFollower, "The partition has a new leader, which may have the records.");
  release(awaiting_commit_, high_watermark_, deposed);
  release(awaiting_disk_, kNoOffset, deposed);
  wake_readers();
}

Answer<> Partition::check_leader(LeaderEpoch clients_epoch) const {
  if (clients_epoch != kNoLeaderEpoch && clients_epoch != info_.leader_epoch) {
    return reject(clients_epoch < info_.leader_epoch ? kFencedLeaderEpoch : kUnknownLeaderEpoch,
                  "The leader epoch is {}.", info_.leader_epoch);
  }
  if (leads()) return {};
  if (info_.leader == kNoNode) return reject(kNotLeaderOrFollower, "The partition has no leader.");
  return reject(kNotLeaderOrFollower, "Broker {} is to lead this partition.", info_.leader);
}

Answer<> Partition::check_enough_replicas() const {
  if (std::ssize(info_.in_sync) >= log_.config().min_insync_replicas) return {};
  return reject(kNotEnoughReplicas, "The topic's min.insync.replicas is {}, and the number in sync is {}.",
                log_.config().min_insync_replicas, info_.in_sync.size());
}

bool Partition::can_commit() const {
  return std::ssize(info_.in_sync) >= controller::commit_quorum(log_.config().min_insync_replicas, info_);
}

Answer<Placement> Partition::append(std::string_view batch, int64_t* unpacked_bytes) {
  if (!is_open() || !leads()) return reject(kNotLeaderOrFollower, "This broker is letting go of the partition.");
  if (host_.clustered && host_.scheduler.now() - leading_since_ < kUnknownProducerGuard) {
    const std::optional<BatchHeader> header = BatchHeader::parse(batch);
    if (header && log_.producers().is_unknown_producer_midstream(*header)) {
      log_.refused(batch, host_.scheduler.unix_ms());
      return reject(kNotLeaderOrFollower, "This leader is new, and waits for the producer's earlier batches.");
    }
  }
  Answer<Placement> placement = log_.append(batch, info_.leader_epoch, host_.scheduler.unix_ms(), unpacked_bytes);
  appended(placement ? Answer<>() : std::unexpected(placement.error()));
  return placement;
}

Answer<> Partition::append_marker(const Marker& marker) {
  if (!is_open() || !leads()) return reject(kNotLeaderOrFollower, "This broker is letting go of the partition.");
  Answer<> outcome = log_.append_marker(marker, info_.leader_epoch, host_.scheduler.unix_ms());
  appended(outcome);
  return outcome;
}

void Partition::appended(const Answer<>& outcome) {
  if (outcome) appends_failing_ = false;
  if (code_of(outcome) == kStorageError) {
    if (!std::exchange(appends_failing_, true)) base::log_error("Refusing records: {}", outcome.error().message);
    followers_->resign();
    notice_failure();
    release_waiters();
  }
  if (!log_.config().syncs_before_ack) {
    advance_high_watermark();
    release_waiters();
  }
  // Followers are sent the batch while it is on its way to this disk.
  changed();
  schedule_flush();
}

void Partition::when_committed(Offset offset, Done done) {
  if (offset <= high_watermark_) return done({});
  if (awaiting_commit_.empty()) committed_at_ = host_.scheduler.now();
  awaiting_commit_.emplace(offset, std::move(done));
  if (!check_usable() || !can_commit()) release_waiters();
}

void Partition::when_durable(Offset offset, Done done) {
  if (!replicated()) return when_committed(offset, std::move(done));
  awaiting_disk_.emplace(offset, std::move(done));
  release(awaiting_disk_, log_.durable_offset(), check_usable());
}

void Partition::when_synced_and_committed(Offset offset, Done done) {
  if (log_.config().syncs_before_ack) return when_committed(offset, std::move(done));
  if (const Answer<> usable = check_usable(); !usable) return done(usable);
  log_.request_sync();
  // A flush that is under way has taken what there was to sync, and only a later one can tell of that.
  if (!log_.needs_flush()) log_.force_checkpoint();
  awaiting_checkpoint_.emplace_back(
      [this, offset, epoch = leader_epoch(), done = std::move(done)](const Answer<>& flushed) {
        Answer<> outcome = flushed ? check_usable() : flushed;
        if (outcome) outcome = check_leader(epoch);
        outcome ? when_committed(offset, done) : done(outcome);
      });
  schedule_flush();
}

void Partition::delete_before(Offset offset, Done done) {
  if (const Answer<> usable = check_usable(); !usable) return done(usable);
  if (!log_.config().deletes) return done(reject(kPolicyViolation, "The topic's cleanup.policy lacks 'delete'."));
  if (!has_current_watermark())
    return done(reject(kLeaderNotAvailable, "This leader is new, and has yet to hear its followers."));
  if (offset < Offset(0) || offset > high_watermark_) {
    return done(reject(kOffsetOutOfRange, "The offset must be from 0 to {}.", high_watermark_));
  }
  if (high_watermark_ == Offset(0)) return done({});
  log_.advance_start(offset);
  wake_readers();
  log_.force_checkpoint();
  awaiting_checkpoint_.push_back(std::move(done));
  changed();
  schedule_flush();
}

void Partition::advance_high_watermark() {
  // Below min.insync.replicas the high watermark does not move, so replicas that left the in-sync set stay eligible to
  // lead.
  if (!leads() || !can_commit()) return;
  const Offset replicated = followers_->replicated(info_, log_.durable_offset());
  if (replicated <= high_watermark_) return;
  high_watermark_ = replicated;
  log_.settle(high_watermark_);
  committed_at_ = host_.scheduler.now();
  wake_readers();
  changed();
}

void Partition::release(Waiters& waiters, Offset reached, const Answer<>& rest) {
  while (!waiters.empty() && (waiters.begin()->first <= reached || !rest)) {
    const auto waiter = waiters.extract(waiters.begin());
    waiter.mapped()(waiter.key() <= reached ? Answer<>() : rest);
  }
}

void Partition::release_waiters() {
  const Answer<> usable = check_usable();
  release(awaiting_disk_, log_.durable_offset(), usable);
  release(awaiting_commit_, high_watermark_, usable);
  if (!awaiting_commit_.empty() && !can_commit()) {
    release(awaiting_commit_, high_watermark_,
            reject(kNotEnoughReplicasAfterAppend, "Only {} in sync, which is too few to commit the records.",
                   info_.in_sync.size()));
  }
  if (usable) return;
  for (const Done& done : std::exchange(awaiting_checkpoint_, {})) done(usable);
  wake_readers();
}

bool Partition::find_mismatch(NodeId follower, const FetchPosition& position, FetchedPartition& fetched) const {
  const bool knows_no_epoch = position.last_epoch == kNoLeaderEpoch;
  // The follower's records from before this log's first offset cannot be verified, unless they were committed.
  const bool unverifiable = !knows_no_epoch && log_.epochs().predates(position.last_epoch) &&
                            !has(counted_followers(), follower) && !has(info_.eligible, follower) &&
                            std::ranges::count(info_.truncated, follower, &controller::TruncatedReplica::node) == 0;
  if (position.end < log_.first_offset() || (knows_no_epoch && position.end > log_.end_offset()) || unverifiable) {
    fetched.restart_at = log_.first_offset();
    return true;
  }
  if (knows_no_epoch) return false;
  const auto shared = log_.epochs().end_of(std::min(position.last_epoch, info_.leader_epoch), log_.end_offset());
  if (shared && (shared->epoch < position.last_epoch || shared->offset < position.end)) fetched.diverged = shared;
  return fetched.diverged.has_value();
}

void Partition::update_follower(NodeId follower, int64_t broker_epoch, const FetchPosition& position) {
  if (!leads() || position.leader_epoch != info_.leader_epoch || !has(info_.replicas, follower)) return;
  if (FetchedPartition unused; find_mismatch(follower, position, unused)) return;
  followers_->update(follower, broker_epoch, position.durable);
  advance_high_watermark();
  release_waiters();
}

std::optional<FetchedPartition> Partition::read_for_follower(NodeId follower, const FetchPosition& position,
                                                             uint64_t max_bytes) {
  if (!leads() || !is_readable() || position.leader_epoch != info_.leader_epoch || !has(info_.replicas, follower)) {
    return std::nullopt;
  }
  // A damaged leader's start offset must not make a healthy follower delete records.
  const Offset start = health_ == Health::kSound ? log_.start_offset() : Offset(0);
  FetchedPartition fetched{.key = key_, .asked = position, .start = start, .high_watermark = high_watermark_};
  if (find_mismatch(follower, position, fetched) || max_bytes == 0) return fetched;
  base::Result<std::string> batches = read_checked(position.end, log_.end_offset(), max_bytes, true);
  if (batches) fetched.batches = *std::move(batches);
  return fetched;
}

std::optional<controller::InSyncChange> Partition::review(const controller::Metadata& metadata, base::Instant now) {
  if (!leads()) return std::nullopt;
  auto change = followers_->review(info_, {epoch_start_, high_watermark_, log_.durable_offset(), log_.end_offset()},
                                   metadata, now);
  if (change) change->key = key_;
  advance_high_watermark();
  release_waiters();
  if (!awaiting_commit_.empty() && host_.scheduler.now() - committed_at_ > kLongestStall) {
    // The leader's own disk hangs, which heartbeats do not reveal.
    if (flushing_ && log_.durable_offset() <= high_watermark_) followers_->resign();
    release(awaiting_commit_, high_watermark_,
            reject(kRequestTimedOut, "The leader hears neither its followers nor the controller."));
  }
  return change;
}

bool Partition::needs_review() const {
  return leads() && (high_watermark_ < log_.end_offset() || followers_->is_waiting());
}

uint64_t Partition::bytes_to_copy() const {
  uint64_t bytes = 0;
  for (const NodeId replica : info_.target) {
    if (leads() && !has(info_.in_sync, replica)) bytes += log_.bytes_from(followers_->durable_of(replica));
  }
  return bytes;
}

}  // namespace broker
