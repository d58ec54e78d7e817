#pragma once

#include "sinks/sink.h"

namespace sinks::hook {

/// Elects the one worker that reads all of a hook's partitions, and commits its offsets. That is the member of the
/// hook's group which is assigned the marks partition of its source. For one thread.
class HookLease {
 public:
  /// Called from poll(), as the last chance to commit. If the lease is `lost`, another worker may already have it.
  using OnRevoked = std::function<void(bool lost)>;

  base::Result<> join(const stream::Client& client, const SinkSpec& spec, const std::string& instance_suffix,
                      stream::OnReady on_ready, OnRevoked on_revoked);
  [[nodiscard]] bool has_member() const { return member_ != nullptr; }

  /// Takes part in rebalances. Gives the offsets that the group has accepted since the last call.
  base::Result<stream::Commits> poll(base::Instant now);
  /// Whether it knows if it is the holder.
  [[nodiscard]] bool is_settled() const { return member_->joined(); }
  [[nodiscard]] bool is_held() const { return is_held_; }

  base::Result<stream::Commits> committed(std::span<const stream::TopicPartition> partitions);

  /// When the next commit may start. Nothing while one is running.
  [[nodiscard]] std::optional<base::Instant> next_commit() const;
  /// Whether a commit has failed, and its offsets wait for the next.
  [[nodiscard]] bool owes_commit() const { return !unsaved_.empty(); }
  /// Each also commits the offsets of earlier commits that have not succeeded. The second waits, and gives them all.
  base::Result<> start_commit(stream::Commits commits, base::Instant now);
  base::Result<stream::Commits> commit(stream::Commits commits);

  /// Why the group has been out of reach for a while.
  [[nodiscard]] std::optional<base::Error> error(base::Instant now) const;

 private:
  std::unique_ptr<stream::GroupMember> member_;
  bool is_held_ = false;
  stream::Commits unsaved_;
  base::Instant next_commit_;
  std::optional<base::Error> commit_error_;
  base::Instant last_contact_ = base::now();
};

}  // namespace sinks::hook
