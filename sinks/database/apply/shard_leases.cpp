#include "sinks/database/apply/shard_leases.h"

#include "base/logging/log.h"
#include "base/tasks/worker.h"
#include "stream/topics.h"

namespace sinks::database {
namespace {

using base::Result;
using stream::TopicPartition;

constexpr base::Millis kPollStep{300};
constexpr base::Millis kRejoinPause{500};

}  // namespace

ShardLeases::ShardLeases(stream::Cluster cluster, const Writer& writer)
    : cluster_(std::move(cluster)),
      group_(writer.spec.group()),
      source_(writer.source),
      topic_(writer.options.shards == 1 ? stream::marks_topic(writer.source)
                                        : fmt::format("_waltide.{}.shards.{}", writer.source, writer.options.shards)),
      shards_(writer.options.shards) {
  // One process can be a member once for each source.
  if (!cluster_.instance.empty()) cluster_.instance += "." + source_;
}

void ShardLeases::run(const std::stop_token& stop) {
  do {
    const Result<> served = serve(stop);
    const std::scoped_lock lock(mutex_);
    held_.clear();
    if (!served) error_ = served.error();
  } while (base::sleep_for(stop, kRejoinPause));
}

Result<> ShardLeases::serve(const std::stop_token& stop) {
  WT_ASSIGN(const auto admin, stream::Admin::connect(cluster_));
  WT_TRY(stream::create_source_topics(admin, source_));
  const stream::NewTopic topic{topic_, shards_};
  if (shards_ > 1) WT_TRY(admin.create_topics({&topic, 1}));
  // A single shard had better stay where it is when a member joins.
  stream::Settings settings = shards_ > 1 ? stream::kEagerRebalancing : stream::Settings();
  settings["auto.offset.reset"] = "latest";
  WT_ASSIGN(const auto group, stream::Group::connect(cluster_, group_, settings));
  const auto assigned = [this](std::span<const TopicPartition> partitions) -> Result<stream::Offsets> {
    const std::scoped_lock lock(mutex_);
    stream::Offsets starts;
    for (const TopicPartition& partition : partitions) {
      held_.insert(partition.partition);
      starts[partition] = stream::kLatest;
    }
    return starts;
  };
  const auto revoked = [this](std::span<const TopicPartition> partitions, bool /*lost*/) {
    const std::scoped_lock lock(mutex_);
    for (const TopicPartition& partition : partitions) held_.erase(partition.partition);
  };
  WT_TRY(group->subscribe({&topic_, 1}, {assigned, revoked}));
  const std::stop_callback interruption(stop, [&] { group->interrupt(); });
  while (!stop.stop_requested()) {
    const Result<stream::Message> message = group->poll(kPollStep);
    if (!message && message.error().kind != base::ErrorKind::kTransient) return base::Failure(message.error());
    // Only the assignment matters, not the records.
    if (message && *message) std::ignore = group->pause({topic_, message->partition()});
    stream::Commits due;
    {
      const std::scoped_lock lock(mutex_);
      error_.reset();
      due.swap(reports_);
    }
    if (const Result<> committed = group->commit(due); !committed) {
      base::log_debug("{}", committed.error().text());
      const std::scoped_lock lock(mutex_);
      if (!held_.empty()) reports_.merge(due);
    }
  }
  return {};
}

Result<bool> ShardLeases::holds(int32_t shard) const {
  const std::scoped_lock lock(mutex_);
  if (error_) return base::Failure(*error_);
  return held_.contains(shard);
}

void ShardLeases::report(const stream::Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, offset] : offsets) reports_[partition] = {offset, {}};
}

}  // namespace sinks::database
