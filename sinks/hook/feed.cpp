#include "sinks/hook/feed.h"

#include <ranges>

#include "base/log.h"

namespace sinks::hook {
namespace {

using base::kafka::Commits;
using base::kafka::Message;
using base::kafka::TopicPartition;

constexpr double kMaxPartitionEvents = 10'000;
constexpr double kMaxPartitionBytes = 16 << 20;
constexpr double kMaxWorkerBytes = 64 << 20;
/// Pausing drops what was prefetched, so reading resumes only once there is room for a good deal more.
constexpr double kResumeBelow = 0.75;
/// What the bookkeeping of one held event takes, roughly.
constexpr size_t kEventOverheadBytes = 600;

constexpr base::Millis kCommitInterval{100};
constexpr base::Seconds kLastCommitPatience{2};
/// A rebalance also keeps a member from committing, and is no trouble unless it drags on.
constexpr base::Seconds kOutOfTouchPatience{8};

TopicPartition partition_of(const Message& record) { return {std::string(record.topic()), record.partition()}; }

/// Of the read errors that last, the usual one is that retention has overtaken the sink.
base::Error with_advice(base::Error error) {
  if (error.kind == base::ErrorKind::kPermanent && error.fix.empty()) {
    error.fix = "if events are gone, accept that by renaming the sink; with start: earliest it gets all that are left";
  }
  return error;
}

}  // namespace

Feed::Feed(std::unique_ptr<base::kafka::Group> group, UncommittedProgress& uncommitted, Release release)
    : uncommitted_(uncommitted), release_(std::move(release)), group_(std::move(group)) {}

base::Result<> Feed::subscribe(std::span<const std::string> topics) {
  if (topics.empty()) return {};
  subscribed_ = true;
  return group_->subscribe(topics, {[this](auto partitions) { return take(partitions); },
                                    [this](auto partitions, bool lost) { give_up(partitions, lost); }});
}

base::Result<base::kafka::Offsets> Feed::take(std::span<const TopicPartition> partitions) {
  WT_ASSIGN(Commits stored, group_->committed(partitions));
  base::kafka::Offsets starts;
  for (const TopicPartition& partition : partitions) {
    const base::kafka::Committed& committed = stored[partition];
    const auto own = uncommitted_.extract(partition);
    const bool ahead =
        own && own.mapped().last_committed <= committed.offset && committed.offset <= own.mapped().reached.offset;
    WT_ASSIGN(Progress progress, Progress::resume(ahead ? own.mapped().reached : committed));
    starts[partition] = progress.next();
    shares_.emplace(partition, Share{std::move(progress), committed.offset, ahead});
    dirty_ |= ahead;
  }
  return starts;
}

void Feed::give_up(std::span<const TopicPartition> partitions, bool lost) {
  if (shares_.empty()) return;
  if (const base::Result<> released = release_(partitions); !released) release_error_ = released.error();
  Commits commits;
  for (const TopicPartition& partition : partitions) {
    const auto entry = shares_.extract(partition);
    if (!entry) continue;
    const Share& share = entry.mapped();
    held_bytes_ -= share.progress.held_bytes();
    if (share.full) --full_shares_;
    // A pause would outlast the assignment.
    if (halted_.erase(partition) > 0 || share.full) std::ignore = group_->resume(partition);
    if (committing_.erase(partition) == 0 && !share.dirty) continue;
    commits[partition] = share.progress.commit();
    uncommitted_[partition] = {share.last_committed, commits[partition]};
  }
  if (lost) return;
  last_in_touch_ = base::now();
  if (const base::Result<> committed = group_->commit(commits, kLastCommitPatience); !committed) {
    base::log_warn("{}, so the latest events may be sent again", committed.error().message);
    return;
  }
  for (const auto& [partition, committed] : commits) uncommitted_.erase(partition);
}

void Feed::close() {
  const auto owned = std::views::keys(shares_);
  give_up(std::vector(owned.begin(), owned.end()), false);
}

base::Result<Message> Feed::next() {
  for (;;) {
    base::Result<Message> record = group_->poll({});
    if (release_error_) return base::Failure(*release_error_);
    if (!record) return base::Failure(with_advice(record.error()));
    if (!*record) return record;
    const TopicPartition partition = partition_of(*record);
    const auto share = shares_.find(partition);
    if (share != shares_.end() && record->offset() >= share->second.progress.next() && !halted_.contains(partition)) {
      return record;
    }
  }
}

bool Feed::is_handled(const Message& record, const schemas::Position& position) const {
  return shares_.at(partition_of(record)).progress.is_handled(record.offset(), position);
}

void Feed::pass(const Message& record, const schemas::Position& position) {
  Share& share = shares_.at(partition_of(record));
  share.progress.pass(record.offset(), position);
  dirty_ = share.dirty = true;
}

base::Result<> Feed::hold(const Message& record, const schemas::Position& position, size_t bytes) {
  const TopicPartition partition = partition_of(record);
  Share& share = shares_.at(partition);
  share.progress.hold(record.offset(), position, bytes + kEventOverheadBytes);
  held_bytes_ += bytes + kEventOverheadBytes;
  if (share.full || !is_above(share, 1)) return {};
  share.full = true;
  ++full_shares_;
  return group_->pause(partition);
}

void Feed::finish(const TopicPartition& partition, int64_t offset) {
  Share& share = shares_.at(partition);
  held_bytes_ -= share.progress.held_bytes();
  share.progress.finish(offset);
  held_bytes_ += share.progress.held_bytes();
  dirty_ = share.dirty = true;
}

base::Result<> Feed::halt(const Message& record, base::Error why) {
  halted_.emplace(partition_of(record), std::move(why));
  return group_->pause(partition_of(record));
}

/// A partition within its even part of the worker's limit may always read on, so that others cannot starve it.
bool Feed::is_above(const Share& share, double part_of_limits) const {
  const auto bytes = static_cast<double>(share.progress.held_bytes());
  const double worker_limit = kMaxWorkerBytes * part_of_limits;
  return static_cast<double>(share.progress.held_events()) >= kMaxPartitionEvents * part_of_limits ||
         bytes >= kMaxPartitionBytes * part_of_limits ||
         (static_cast<double>(held_bytes_) >= worker_limit &&
          bytes * static_cast<double>(shares_.size()) >= worker_limit);
}

base::Result<> Feed::resume_drained() {
  if (full_shares_ == 0) return {};
  for (auto& [partition, share] : shares_) {
    if (!share.full || is_above(share, kResumeBelow)) continue;
    share.full = false;
    --full_shares_;
    if (!halted_.contains(partition)) WT_TRY(group_->resume(partition));
  }
  return {};
}

void Feed::end_commit(const base::Result<>& outcome, base::Instant now) {
  for (const auto& [partition, committed] : std::exchange(committing_, {})) {
    Share& share = shares_.at(partition);
    outcome ? void(share.last_committed = committed.offset) : void(dirty_ = share.dirty = true);
  }
  commit_error_ = outcome ? std::nullopt : std::optional(outcome.error());
  if (outcome) last_in_touch_ = now;
}

base::Result<> Feed::start_commit(base::Instant now) {
  for (auto& [partition, share] : shares_) {
    if (std::exchange(share.dirty, false)) committing_[partition] = share.progress.commit();
  }
  dirty_ = false;
  next_commit_ = now + kCommitInterval;
  return committing_.empty() ? base::Result<>() : group_->start_commit(committing_);
}

base::Result<std::optional<base::Instant>> Feed::maintain(base::Instant now) {
  WT_TRY(resume_drained());
  if (const auto outcome = group_->take_commit_outcome()) end_commit(*outcome, now);
  if (group_->commit_running()) return std::nullopt;
  if (!dirty_ && ready()) last_in_touch_ = now;
  if (dirty_ && now >= next_commit_) WT_TRY(start_commit(now));
  return dirty_ ? std::optional(next_commit_) : std::nullopt;
}

std::optional<base::Error> Feed::trouble(base::Instant now) const {
  if (!halted_.empty()) return halted_.begin()->second;
  if (now - last_in_touch_ < kOutOfTouchPatience) return std::nullopt;
  return commit_error_.value_or(base::transient("its consumer group does not answer")
                                    .fix("check that the brokers are running, and that --brokers names them")
                                    .error());
}

}  // namespace sinks::hook
