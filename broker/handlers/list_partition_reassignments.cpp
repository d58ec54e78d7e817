#include "broker/handlers/overview.h"
#include "broker/protocol/operator_messages.h"
#include "controller/metadata/partition_edit.h"

namespace broker {
namespace {

ListPartitionReassignmentsResponse::Partition describe(int32_t index, const controller::PartitionInfo& partition) {
  // Tools compute the target as the replicas minus those being removed, so the target's replicas come first, in order.
  ListPartitionReassignmentsResponse::Partition move{index, partition.target};
  const std::vector<NodeId> before = controller::replicas_before_move(partition);
  for (const NodeId replica : partition.replicas) {
    if (!has(partition.target, replica)) {
      move.replicas.push_back(replica);
      move.removing.push_back(replica);
    } else if (!has(before, replica)) {
      move.adding.push_back(replica);
    }
  }
  return move;
}

void handle(Services& services, const Call& call, ListPartitionReassignmentsRequest& request) {
  ListPartitionReassignmentsResponse response{.error = code_of(call.check_cluster(Operation::kDescribe))};
  if (response.error != ErrorCode::kNone) return call.reply(response);
  if (!request.topics) request.topics = all_partitions(services.metadata);
  for (const auto& [topic, indexes] : *request.topics) {
    PerTopic<ListPartitionReassignmentsResponse::Partition> moves{topic};
    for (const int32_t index : indexes) {
      const controller::PartitionInfo* partition = find_partition(services.metadata, topic, index);
      if (partition != nullptr && partition->moving()) moves.partitions.push_back(describe(index, *partition));
    }
    if (!moves.partitions.empty()) response.topics.push_back(std::move(moves));
  }
  call.reply(response);
}

}  // namespace

const Api kListPartitionReassignmentsApi = api_of<ListPartitionReassignmentsRequest, handle>();

}  // namespace broker
