#include "broker/groups/offsets_topic.h"
#include "broker/handlers/api.h"
#include "broker/protocol/cluster_messages.h"
#include "controller/controller.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, FindCoordinatorRequest& request) {
  if (request.key_type != FindCoordinatorRequest::KeyType::kGroup) {
    // Of the errors that fit, this is the one on which clients give up at once.
    return call.reply(FindCoordinatorResponse{.error = ErrorCode::kTransactionalIdAuthorizationFailed,
                                              .message = "This broker has no transactions. Remove transactional.id."});
  }
  const controller::Metadata& metadata = services.controller.metadata();
  const controller::TopicInfo* topic = metadata.find_topic(kOffsetsTopic);
  if (topic == nullptr) return call.reply(FindCoordinatorResponse{.error = ErrorCode::kCoordinatorNotAvailable});
  const controller::BrokerInfo& leader =
      metadata.brokers().at(topic->partitions.at(offsets_partition_of(request.key)).leader);
  call.reply(FindCoordinatorResponse{.node_id = leader.id, .host = leader.host, .port = leader.port});
}

}  // namespace

const Api kFindCoordinatorApi = api_of<FindCoordinatorRequest, handle>();

}  // namespace broker
