#include "stream/group_lease.h"

#include "base/logging/log.h"
#include "stream/topics.h"

namespace stream {
namespace {

using base::Millis;
using base::Result;

constexpr Millis kPollStep{500};
constexpr Millis kLongestLook{100};
constexpr Millis kLongWait{2000};

}  // namespace

GroupLease::GroupLease(Cluster cluster, std::string group, std::string source)
    : cluster_(std::move(cluster)), group_name_(std::move(group)), source_(std::move(source)) {
  // One process can be a member once for each source.
  if (!cluster_.instance.empty()) cluster_.instance += "." + source_;
}

Result<> GroupLease::join() {
  leave();
  WT_ASSIGN(const auto admin, Admin::connect(cluster_));
  WT_TRY(create_source_topics(admin, source_));
  WT_ASSIGN(group_, Group::connect(cluster_, group_name_, {{"auto.offset.reset", "latest"}}));
  const auto assigned = [this](std::span<const TopicPartition> partitions) -> Result<Offsets> {
    const std::scoped_lock lock(mutex_);
    held_ = true;
    return Offsets{{partitions.front(), kLatest}};
  };
  const auto revoked = [this](std::span<const TopicPartition> partitions, bool /*lost*/) {
    const std::scoped_lock lock(mutex_);
    held_ = held_ && partitions.empty();
  };
  const std::string topic = marks_topic(source_);
  WT_TRY(group_->subscribe({&topic, 1}, {assigned, revoked}));
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  return {};
}

void GroupLease::leave() {
  thread_ = {};
  group_.reset();
  held_ = false;
  error_.reset();
}

void GroupLease::serve(const std::stop_token& stop) {
  const std::stop_callback interruption(stop, [this] { group_->interrupt(); });
  while (!stop.stop_requested()) {
    const Result<Message> message = group_->poll(kPollStep);
    // Only the assignment matters, not the records.
    if (message && *message) std::ignore = group_->pause({std::string(message->topic()), message->partition()});
    if (!message && message.error().kind != base::ErrorKind::kTransient) {
      const std::scoped_lock lock(mutex_);
      error_ = message.error();
      return;
    }
    commit_reports();
  }
}

void GroupLease::commit_reports() {
  Commits due;
  {
    const std::scoped_lock lock(mutex_);
    due.swap(reports_);
  }
  if (const Result<> committed = group_->commit(due); !committed) {
    base::log_debug("{}", committed.error().text());
    const std::scoped_lock lock(mutex_);
    if (held_) reports_.merge(due);
  }
}

Result<bool> GroupLease::is_held() const {
  const std::scoped_lock lock(mutex_);
  if (error_) return base::Failure(*error_);
  return held_;
}

Result<bool> GroupLease::take(const std::stop_token& stop, base::StatusBoard& board) {
  if (!thread_.joinable() || !is_held().has_value()) WT_TRY(join());
  const base::Instant asked = base::now();
  for (Millis step{2};; step = std::min(step + Millis(1), kLongestLook)) {
    WT_ASSIGN(const bool held, is_held());
    if (held) return true;
    if (base::now() - asked > kLongWait) board.set_state(base::WorkerState::kStarting, true);
    if (!base::sleep_for(stop, step)) return false;
  }
}

void GroupLease::report(const Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, offset] : offsets) reports_[partition] = {offset, {}};
}

}  // namespace stream
