#include "broker/cluster/controller_link.h"
#include "broker/groups/offsets_topic.h"
#include "broker/handlers/api.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/transactions/state_topic.h"

namespace broker {
namespace {

using KeyType = FindCoordinatorRequest::KeyType;

void reply(const controller::Metadata& metadata, const Call& call, std::string_view name, int32_t partition) {
  const controller::TopicInfo* topic = metadata.find_topic(name);
  const controller::PartitionInfo* info = topic == nullptr ? nullptr : metadata.find_partition({topic->id, partition});
  const controller::BrokerInfo* leader = info == nullptr ? nullptr : metadata.find_broker(info->leader);
  call.reply(leader == nullptr
                 ? FindCoordinatorResponse{.error = ErrorCode::kCoordinatorNotAvailable}
                 : FindCoordinatorResponse{.node_id = leader->id, .host = leader->host, .port = leader->port});
}

Answer<> check_key(const Services& services, const Call& call, const FindCoordinatorRequest& request) {
  if (request.key_type == KeyType::kGroup) return call.check_group(Operation::kDescribe, request.key);
  if (request.key_type != KeyType::kTransaction) {
    return reject(ErrorCode::kInvalidRequest, "This broker coordinates only consumer groups and transactions.");
  }
  if (!services.metadata.is_upgraded()) {
    return reject(ErrorCode::kCoordinatorNotAvailable, "Transactions begin to work once every node has been upgraded.");
  }
  if (has_foreign_transactions_topic(services.metadata)) {
    return reject(ErrorCode::kInvalidRequest, "A user has made the topic {}, which transactions need. Delete it.",
                  kTransactionsTopic);
  }
  return call.check_transactional_id(Operation::kDescribe, request.key);
}

void handle(Services& services, const Call& call, FindCoordinatorRequest& request) {
  if (const Answer<> allowed = check_key(services, call, request); !allowed) {
    return call.reply(FindCoordinatorResponse{.error = allowed.error().code, .message = allowed.error().message});
  }
  const bool is_group = request.key_type == KeyType::kGroup;
  const std::string_view topic = is_group ? kOffsetsTopic : kTransactionsTopic;
  const int32_t partition = is_group ? offsets_partition_of(request.key) : transactions_partition_of(request.key);
  if (services.metadata.find_topic(topic) != nullptr) return reply(services.metadata, call, topic, partition);
  services.link.ask(controller::EnsureTopics{{std::string(topic)}},
                    [&services, call, topic, partition](const auto& /*outcome*/) {
                      reply(services.metadata, call, topic, partition);
                    });
}

}  // namespace

const Api kFindCoordinatorApi = api_of<FindCoordinatorRequest, handle>();

}  // namespace broker
