#include "sinks/hook/consume/hook_lease.h"

#include "sinks/hook/consume/group_timing.h"
#include "stream/topics.h"

namespace sinks::hook {

base::Result<> HookLease::join(const stream::Client& client, const SinkSpec& spec, const std::string& instance_suffix,
                               stream::OnReady on_ready, OnRevoked on_revoked) {
  // Only the assignment matters, so the partition is not read.
  const auto assigned = [this](std::span<const stream::TopicPartition> partitions) -> base::Result<stream::Offsets> {
    is_held_ = !partitions.empty();
    return stream::Offsets();
  };
  const auto revoked = [this, on_revoked = std::move(on_revoked)](auto /*partitions*/, bool lost) {
    on_revoked(lost);
    is_held_ = false;
    unsaved_.clear();
    last_contact_ = base::now();
  };
  WT_ASSIGN(member_, client.join({.group = spec.group(),
                                  .topics = {stream::marks_topic(spec.sources().at(0))},
                                  .instance_suffix = instance_suffix,
                                  .reading = {.on_ready = std::move(on_ready)},
                                  .assigned = assigned,
                                  .revoked = revoked}));
  return {};
}

base::Result<stream::Commits> HookLease::poll(base::Instant now) {
  WT_TRY(member_->poll({}));
  stream::Commits accepted;
  if (const std::optional<base::Result<>> outcome = member_->take_commit_outcome()) {
    commit_error_ = *outcome ? std::nullopt : std::optional(outcome->error());
    if (*outcome) accepted = std::exchange(unsaved_, {});
  }
  if (unsaved_.empty() && is_settled()) last_contact_ = now;
  return accepted;
}

base::Result<stream::Commits> HookLease::committed(std::span<const stream::TopicPartition> partitions) {
  return member_->committed(partitions, stream::Client::kDefaultTimeout);
}

std::optional<base::Instant> HookLease::next_commit() const {
  return member_->commit_running() ? std::nullopt : std::optional(next_commit_);
}

base::Result<> HookLease::start_commit(stream::Commits commits, base::Instant now) {
  commits.merge(unsaved_);
  unsaved_ = std::move(commits);
  next_commit_ = now + kCommitInterval;
  return member_->start_commit(unsaved_);
}

base::Result<stream::Commits> HookLease::commit(stream::Commits commits) {
  commits.merge(unsaved_);
  unsaved_ = std::move(commits);
  WT_TRY(member_->commit(unsaved_, kFinalCommitTimeout));
  last_contact_ = base::now();
  return std::exchange(unsaved_, {});
}

std::optional<base::Error> HookLease::error(base::Instant now) const {
  if (now - last_contact_ < kGroupUnreachableAfter) return std::nullopt;
  return commit_error_.value_or(silent_group_error());
}

}  // namespace sinks::hook
