#include "sinks/hook/consume/partition_consumer.h"

#include <algorithm>

#include "base/logging/log.h"
#include "sinks/hook/consume/group_timing.h"

namespace sinks::hook {
namespace {

using stream::Commits;
using stream::Message;
using stream::TopicPartition;

constexpr double kMaxPartitionEvents = 10'000;
constexpr double kMaxPartitionBytes = 16 << 20;
constexpr double kMaxWorkerBytes = 64 << 20;
/// Pausing drops what was prefetched, so reading resumes only once there is room for a good deal more.
constexpr double kResumeBelow = 0.75;

constexpr base::Seconds kOvertakenIdleTimeout{5};

}  // namespace

base::Result<> PartitionConsumer::subscribe(const stream::Client& client, const SinkSpec& spec,
                                            std::vector<std::string> topics, const std::string& instance_suffix,
                                            stream::OnReady on_ready) {
  if (topics.empty()) return {};
  const auto out_of_range = [this](const TopicPartition& partition) {
    if (assigned_.contains(partition)) overtaken_.try_emplace(partition, base::now());
  };
  const auto at_end = [this](const TopicPartition& partition, int64_t end) {
    const auto assigned = assigned_.find(partition);
    if (assigned == assigned_.end() || halted_.contains(partition) || assigned->second.waiting ||
        end <= assigned->second.progress.next())
      return;
    assigned->second.progress.skip_to(end, assigned->second.progress.time_ms());
    mark_dirty(partition);
  };
  // An application may abort its transactions, and add partitions. A transaction's marker is no record, so only the
  // end of a partition shows that it has been passed.
  const bool has_plain_topics = !spec.topics.empty();
  stream::ReadOptions reading{
      .read_committed = has_plain_topics, .on_ready = std::move(on_ready), .out_of_range = out_of_range};
  if (has_plain_topics) reading.at_end = at_end;
  WT_ASSIGN(group_, client.join({.group = spec.group(),
                                 .topics = std::move(topics),
                                 .instance_suffix = instance_suffix,
                                 .topics_may_grow = has_plain_topics,
                                 .reading = std::move(reading),
                                 .assigned = [this](auto partitions) { return acquire(partitions); },
                                 .revoked = [this](auto /*partitions*/, bool lost) { revoke(lost); }}));
  return {};
}

base::Result<stream::Offsets> PartitionConsumer::acquire(std::span<const TopicPartition> partitions) {
  WT_ASSIGN(const Commits stored, group_->committed(partitions, stream::Client::kDefaultTimeout));
  const auto stored_of = [&](const TopicPartition& partition) {
    const auto found = stored.find(partition);
    return found == stored.end() ? stream::Committed() : found->second;
  };
  Commits known = stored;
  for (const auto& [partition, own] : uncommitted_) {
    const int64_t offset = stored_of(partition).offset;
    if (own.last_committed <= offset && offset <= own.reached.offset) known[partition] = own.reached;
  }
  WT_ASSIGN(ProgressByPartition progress_by_partition, owner_.acquire(partitions, known));
  uncommitted_.clear();
  stream::Offsets starts;
  for (auto& [partition, progress] : progress_by_partition) {
    starts[partition] = progress.next();
    assigned_.emplace(partition, AssignedPartition{std::move(progress), stored_of(partition).offset, true});
  }
  dirty_ = true;
  last_group_contact_ = base::now();
  return starts;
}

void PartitionConsumer::revoke(bool lost) {
  if (assigned_.empty()) return;
  for (const base::Result<>& step : {owner_.release(), owner_.prepare_commit()}) {
    if (!step) release_error_ = step.error();
  }
  Commits commits;
  for (const auto& [partition, assigned] : std::exchange(assigned_, {})) {
    if (!committing_.contains(partition) && !assigned.dirty) continue;
    commits[partition] = assigned.progress.commit();
    uncommitted_[partition] = {assigned.last_committed, commits[partition]};
  }
  held_bytes_ = full_partitions_ = 0;
  halted_.clear();
  overtaken_.clear();
  committing_.clear();
  if (lost) return;
  last_group_contact_ = base::now();
  if (const base::Result<> committed = group_->commit(commits, kFinalCommitTimeout); !committed) {
    base::log_warn("{}, so the latest events may be sent again", committed.error().message);
    return;
  }
  uncommitted_.clear();
  owner_.committed(commits, true);
}

base::Result<Message> PartitionConsumer::next() {
  if (!group_) return Message();
  for (;;) {
    base::Result<Message> record = group_->poll({});
    if (release_error_) return base::Failure(*release_error_);
    if (!record || !*record) return record;
    const TopicPartition partition{std::string(record->topic()), record->partition()};
    const auto assigned = assigned_.find(partition);
    if (assigned != assigned_.end() && record->offset() >= assigned->second.progress.next() &&
        !halted_.contains(partition)) {
      return record;
    }
  }
}

bool PartitionConsumer::is_handled(const TopicPartition& partition, const RecordLocation& location) const {
  return assigned_.at(partition).progress.is_handled(location);
}

base::Result<> PartitionConsumer::take(const TopicPartition& partition, const RecordLocation& location, size_t bytes) {
  AssignedPartition& assigned = assigned_.at(partition);
  dirty_ = assigned.dirty = true;
  bytes == 0 ? assigned.progress.pass(location) : assigned.progress.hold(location, bytes);
  held_bytes_ += bytes;
  if (bytes == 0 || assigned.full || !is_above(assigned, 1)) return {};
  assigned.full = true;
  ++full_partitions_;
  return group_->pause(partition);
}

void PartitionConsumer::finish(const TopicPartition& partition, int64_t offset) {
  AssignedPartition& assigned = assigned_.at(partition);
  held_bytes_ -= assigned.progress.held_bytes();
  assigned.progress.finish(offset);
  held_bytes_ += assigned.progress.held_bytes();
  dirty_ = assigned.dirty = true;
  if (const auto overtaken = overtaken_.find(partition); overtaken != overtaken_.end()) overtaken->second = base::now();
}

base::Result<> PartitionConsumer::set_waiting(const TopicPartition& partition, bool is_waiting) {
  AssignedPartition& assigned = assigned_.at(partition);
  if (std::exchange(assigned.waiting, is_waiting) == is_waiting || assigned.full || halted_.contains(partition))
    return {};
  return is_waiting ? group_->pause(partition) : group_->resume(partition);
}

std::optional<int64_t> PartitionConsumer::finished_below(const TopicPartition& partition) const {
  const auto assigned = assigned_.find(partition);
  return assigned == assigned_.end() ? std::nullopt : std::optional(assigned->second.progress.first_unfinished());
}

base::Result<> PartitionConsumer::halt(const TopicPartition& partition, base::Error why) {
  halted_.emplace(partition, std::move(why));
  return group_->pause(partition);
}

bool PartitionConsumer::needs_rejoin(base::Instant now) const {
  return !overtaken_.empty() && std::ranges::all_of(overtaken_, [&](const auto& entry) {
    return assigned_.at(entry.first).progress.held_events() == 0 || now - entry.second > kOvertakenIdleTimeout;
  });
}

bool PartitionConsumer::confirm_membership() {
  if (assigned_.empty()) return true;
  const auto& [partition, assigned] = *assigned_.begin();
  return owner_.prepare_commit() &&
         group_->commit({{partition, assigned.progress.commit(&owner_.clearance(partition))}}, kFinalCommitTimeout);
}

/// A partition that holds less than an even share of the worker's limit may always be read, so others cannot starve it.
bool PartitionConsumer::is_above(const AssignedPartition& assigned, double part_of_limits) const {
  const auto bytes = static_cast<double>(assigned.progress.held_bytes());
  const double worker_limit = kMaxWorkerBytes * part_of_limits;
  return static_cast<double>(assigned.progress.held_events()) >= kMaxPartitionEvents * part_of_limits ||
         bytes >= kMaxPartitionBytes * part_of_limits ||
         (static_cast<double>(held_bytes_) >= worker_limit &&
          bytes * static_cast<double>(assigned_.size()) >= worker_limit);
}

base::Result<> PartitionConsumer::resume_drained() {
  if (full_partitions_ == 0) return {};
  for (auto& [partition, assigned] : assigned_) {
    if (!assigned.full || is_above(assigned, kResumeBelow)) continue;
    assigned.full = false;
    --full_partitions_;
    if (!halted_.contains(partition) && !assigned.waiting) WT_TRY(group_->resume(partition));
  }
  return {};
}

void PartitionConsumer::end_commit(const base::Result<>& outcome, base::Instant now) {
  if (outcome) owner_.committed(committing_, false);
  for (const auto& [partition, committed] : std::exchange(committing_, {})) {
    AssignedPartition& assigned = assigned_.at(partition);
    outcome ? void(assigned.last_committed = committed.offset) : void(dirty_ = assigned.dirty = true);
  }
  commit_error_ = outcome ? std::nullopt : std::optional(outcome.error());
  if (outcome) last_group_contact_ = now;
}

base::Result<> PartitionConsumer::start_commit(base::Instant now) {
  WT_TRY(owner_.prepare_commit());
  for (auto& [partition, assigned] : assigned_) {
    if (std::exchange(assigned.dirty, false))
      committing_[partition] = assigned.progress.commit(&owner_.clearance(partition));
  }
  dirty_ = false;
  next_commit_ = now + kCommitInterval;
  return committing_.empty() ? base::Result<>() : group_->start_commit(committing_);
}

base::Result<std::optional<base::Instant>> PartitionConsumer::maintain(base::Instant now) {
  if (!group_) {
    last_group_contact_ = now;
    return std::nullopt;
  }
  WT_TRY(resume_drained());
  if (const auto outcome = group_->take_commit_outcome()) end_commit(*outcome, now);
  if (group_->commit_running()) return std::nullopt;
  if (!dirty_ && ready()) last_group_contact_ = now;
  if (dirty_ && now >= next_commit_) WT_TRY(start_commit(now));
  return dirty_ ? std::optional(next_commit_) : std::nullopt;
}

std::optional<base::Error> PartitionConsumer::error(base::Instant now) const {
  if (!halted_.empty()) return halted_.begin()->second;
  if (now - last_group_contact_ < kGroupUnreachableAfter) return std::nullopt;
  return commit_error_.value_or(silent_group_error());
}

}  // namespace sinks::hook
