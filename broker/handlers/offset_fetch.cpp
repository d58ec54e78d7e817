#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"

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

void handle(Services& services, const Call& call, OffsetFetchRequest& request) {
  const GroupCoordinator::Offsets offsets = services.groups.offsets_of(request.group_id);
  if (!request.topics) request.topics = partitions_of(offsets);
  OffsetFetchResponse response;
  for (const auto& [topic, indexes] : *request.topics) {
    response.topics.push_back({topic});
    for (const int32_t index : indexes) {
      const auto found = offsets.find({topic, index});
      const CommittedOffset& committed = found == offsets.end() ? CommittedOffset{kNoOffset} : found->second;
      response.topics.back().partitions.push_back(
          {index, committed.offset, committed.leader_epoch, committed.metadata});
    }
  }
  call.reply(response);
}

}  // namespace

const Api kOffsetFetchApi = api_of<OffsetFetchRequest, handle>();

}  // namespace broker
