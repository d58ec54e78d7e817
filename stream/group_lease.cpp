#include "stream/group_lease.h"

#include "base/logging/log.h"
#include "stream/topics.h"

namespace stream {
namespace {

using base::Result;

constexpr base::Millis kRejoinPause{500};
constexpr base::Millis kReportInterval{300};
/// librdkafka leaves the group if it is not polled for some minutes.
constexpr base::Seconds kPollInterval{10};
constexpr base::Millis kStandbyAfter{2000};

}  // namespace

GroupLease::GroupLease(Client client, std::string group, std::string source, int32_t shards)
    : client_(std::move(client)), group_(std::move(group)), source_(std::move(source)), shards_(shards) {}

Result<bool> GroupLease::acquire(const std::stop_token& stop, base::StatusBoard& board, int32_t shard) {
  std::unique_lock lock(mutex_);
  if (!task_) task_ = std::make_unique<base::Task>("lease", [this](const auto& context) { return step(context); });
  const auto is_settled = [&] { return error_ || held_.contains(shard); };
  if (!base::wait_until(changed_, lock, stop, base::now() + kStandbyAfter, is_settled) && !stop.stop_requested()) {
    board.set_state(base::WorkerState::kStarting, true);
    base::wait_until(changed_, lock, stop, base::Instant::max(), is_settled);
  }
  if (error_) return base::Failure(*error_);
  return held_.contains(shard) && !stop.stop_requested();
}

Result<bool> GroupLease::is_held(int32_t shard) const {
  const std::scoped_lock lock(mutex_);
  if (error_) return base::Failure(*error_);
  return held_.contains(shard);
}

void GroupLease::report(const Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  if (task_ && reports_.empty() && !offsets.empty()) task_->wake();
  for (const auto& [partition, offset] : offsets) reports_[partition] = {offset, {}};
}

void GroupLease::leave() {
  std::unique_lock lock(mutex_);
  const std::unique_ptr<base::Task> task = std::move(task_);
  lock.unlock();
}

Result<> GroupLease::join(const base::Task::Context& context) {
  WT_TRY(create_source_topics(client_, source_));
  const NewTopic topic{shards_ == 1 ? marks_topic(source_) : fmt::format("_waltide.{}.shards.{}", source_, shards_),
                       shards_};
  if (shards_ > 1) WT_TRY(client_.create_topics({&topic, 1}));
  // Only the assignment matters, so no partition is read.
  const auto assigned = [this](std::span<const TopicPartition> partitions) -> Result<Offsets> {
    const std::scoped_lock lock(mutex_);
    for (const TopicPartition& partition : partitions) held_.insert(partition.partition);
    changed_.notify_all();
    return Offsets();
  };
  const auto revoked = [this](std::span<const TopicPartition> partitions, bool /*lost*/) {
    const std::scoped_lock lock(mutex_);
    for (const TopicPartition& partition : partitions) held_.erase(partition.partition);
  };
  WT_ASSIGN(member_, client_.join({.group = group_,
                                   .topics = {topic.name},
                                   // A single lease should not move when a member joins.
                                   .assignor = shards_ == 1 ? Assignor::kCooperativeSticky : Assignor::kRoundRobin,
                                   // One process can be a member once for each source.
                                   .instance_suffix = "." + source_,
                                   .reading = {.on_ready = context.wake},
                                   .assigned = assigned,
                                   .revoked = revoked}));
  const std::scoped_lock lock(mutex_);
  error_.reset();
  return {};
}

void GroupLease::drop_member(std::optional<base::Error> error) {
  {
    const std::scoped_lock lock(mutex_);
    join_at_ = base::now() + (error ? kRejoinPause : base::Millis());
    held_.clear();
    error_ = std::move(error);
    changed_.notify_all();
  }
  member_.reset();
  committing_.clear();
}

std::optional<base::Wait> GroupLease::step(const base::Task::Context& context) {
  if (context.stop.stop_requested()) {
    drop_member(std::nullopt);
    return std::nullopt;
  }
  if (!member_ && base::now() < join_at_) return base::Wait{join_at_};
  if (const Result<> joined = member_ ? Result<>() : join(context); !joined) {
    drop_member(joined.error());
    return base::Wait{join_at_};
  }
  const Result<Message> message = member_->poll({});
  if (!message && message.error().kind != base::ErrorKind::kTransient) {
    drop_member(message.error());
    return base::Wait{join_at_};
  }
  // More events may be queued, and no wake-up would come for them.
  if (!message || *message) return base::Wait{base::now()};
  return base::Wait{commit_reports()};
}

base::Instant GroupLease::commit_reports() {
  const base::Instant now = base::now();
  std::optional<Result<>> outcome = member_->take_commit_outcome();
  std::unique_lock lock(mutex_);
  if (!outcome && !member_->commit_running() && !reports_.empty() && now >= commit_at_) {
    committing_ = std::exchange(reports_, {});
    commit_at_ = now + kReportInterval;
    if (Result<> started = member_->start_commit(committing_); !started) outcome = std::move(started);
  }
  if (outcome && !*outcome) {
    base::log_debug("{}", outcome->error().text());
    if (!held_.empty()) reports_.merge(committing_);
  }
  return reports_.empty() || member_->commit_running() ? now + kPollInterval : commit_at_;
}

}  // namespace stream
