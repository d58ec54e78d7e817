#include "broker/handlers/overview.h"
#include "broker/protocol/operator_messages.h"
#include "broker/replication/replicas.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, DescribeLogDirsRequest& request) {
  // The versions that are served have no top-level error field.
  if (!call.check_cluster(Operation::kDescribe)) return call.reply(DescribeLogDirsResponse());
  DescribeLogDirsResponse::Folder folder{.path = services.replicas.data_folder()};
  if (!request.topics) request.topics = all_partitions(services.metadata);
  for (const auto& [topic, indexes] : *request.topics) {
    PerTopic<DescribeLogDirsResponse::Partition> held{topic};
    for (const int32_t index : indexes) {
      Partition* partition = services.replicas.find(topic, index);
      if (partition == nullptr) continue;
      const Log& log = partition->log();
      held.partitions.push_back({index, static_cast<int64_t>(log.bytes_from(log.first_offset()))});
    }
    if (!held.partitions.empty()) folder.topics.push_back(std::move(held));
  }
  call.reply(DescribeLogDirsResponse{.folders = {std::move(folder)}});
}

}  // namespace

const Api kDescribeLogDirsApi = api_of<DescribeLogDirsRequest, handle>();

}  // namespace broker
