#include <set>

#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

std::vector<PerTopic<int32_t>> partitions_of(const GroupCoordinator::Offsets& offsets) {
  std::vector<PerTopic<int32_t>> topics;
  for (const auto& [partition, offset] : offsets) {
    if (topics.empty() || topics.back().name != partition.topic) topics.push_back({partition.topic});
    topics.back().partitions.push_back(partition.partition);
  }
  return topics;
}

void reply(Services& services, const Call& call, OffsetFetchRequest request, ErrorCode error) {
  auto offsets = error == ErrorCode::kNone ? services.groups.offsets_of(request.group_id) : GroupCoordinator::Offsets();
  std::erase_if(offsets, [&](const auto& entry) { return !call.check_topic(Operation::kDescribe, entry.first.topic); });
  std::set<TopicPartition> unstable;
  if (error == ErrorCode::kNone && request.require_stable)
    unstable = services.groups.unstable_partitions_of(request.group_id);
  std::erase_if(unstable,
                [&](const auto& partition) { return !call.check_topic(Operation::kDescribe, partition.topic); });
  for (const TopicPartition& partition : unstable) offsets[partition] = {kNoOffset};
  if (!request.topics) request.topics = partitions_of(offsets);
  OffsetFetchResponse response{.error = error};
  std::set<std::pair<std::string_view, int32_t>> answered;
  for (const auto& [topic, indexes] : *request.topics) {
    response.topics.push_back({topic});
    const ErrorCode own = error != ErrorCode::kNone ? error : code_of(call.check_topic(Operation::kDescribe, topic));
    for (const int32_t index : indexes) {
      if (!answered.emplace(topic, index).second) continue;
      const auto found = offsets.find({topic, index});
      const CommittedOffset& committed = found == offsets.end() ? CommittedOffset{kNoOffset} : found->second;
      response.topics.back().partitions.push_back(
          {index, committed.offset, committed.leader_epoch, committed.metadata,
           unstable.contains({topic, index}) ? ErrorCode::kUnstableOffsetCommit : own});
    }
  }
  call.reply(response);
}

void handle(Services& services, const Call& call, OffsetFetchRequest& request) {
  const ErrorCode error = call.check_group(Operation::kDescribe, request.group_id)
                              ? services.groups.check(request.group_id)
                              : ErrorCode::kGroupAuthorizationFailed;
  if (error != ErrorCode::kNone) return reply(services, call, std::move(request), error);
  Partition& partition = *services.replicas.find(kOffsetsTopic, offsets_partition_of(request.group_id));
  if (!partition.replicated()) return reply(services, call, std::move(request), error);
  // A coordinator that has been deposed without knowing it would give offsets that have since moved on.
  services.replicator.confirm(partition, base::Seconds(3), [&services, call, request](bool confirmed) {
    reply(services, call, request, confirmed ? services.groups.check(request.group_id) : ErrorCode::kNotCoordinator);
  });
}

}  // namespace

const Api kOffsetFetchApi = api_of<OffsetFetchRequest, handle>();

}  // namespace broker
