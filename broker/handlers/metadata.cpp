#include <set>

#include "broker/cluster/controller_link.h"
#include "broker/groups/offsets_topic.h"
#include "broker/handlers/forwarding.h"
#include "broker/handlers/overview.h"
#include "broker/protocol/cluster_messages.h"

namespace broker {
namespace {

/// Nothing stands for every topic.
using Names = std::optional<std::set<std::string>>;

MetadataResponse::Topic describe(const controller::Metadata& metadata, const controller::TopicInfo& topic) {
  MetadataResponse::Topic described{.name = topic.name, .id = topic.id, .internal = is_internal_topic(topic.name)};
  for (int32_t index = 0; const controller::PartitionInfo& partition : topic.partitions) {
    described.partitions.push_back({partition.leader == kNoNode ? ErrorCode::kLeaderNotAvailable : ErrorCode::kNone,
                                    index++, partition.leader, partition.leader_epoch, partition.replicas,
                                    partition.in_sync});
    for (const NodeId replica : partition.replicas) {
      if (!has(partition.in_sync, replica) && !metadata.is_live(replica))
        described.partitions.back().offline.push_back(replica);
    }
  }
  return described;
}

MetadataResponse::Topic describe(const controller::Metadata& metadata, const std::string& name) {
  if (const controller::TopicInfo* topic = metadata.find_topic(name)) return describe(metadata, *topic);
  return {controller::validate_topic_name(name) ? ErrorCode::kUnknownTopicOrPartition : ErrorCode::kInvalidTopic, name};
}

bool is_by_id(const Call& call, const MetadataRequest::Topic& topic) {
  return call.version >= 12 && topic.id != Uuid();
}

MetadataResponse::Topic describe(const controller::Metadata& metadata, const Call& call, Uuid id) {
  const controller::TopicInfo* topic = metadata.find_topic(id);
  if (topic != nullptr && call.check_topic(Operation::kDescribe, topic->name)) return describe(metadata, *topic);
  return {.error = topic == nullptr ? ErrorCode::kUnknownTopicId : ErrorCode::kTopicAuthorizationFailed, .id = id};
}

void reply(Services& services, const Call& call, const MetadataRequest& request, const Names& names) {
  const controller::Metadata& metadata = services.metadata;
  MetadataResponse response{.cluster_id = metadata.cluster_id().value_or(Uuid()).text(),
                            .controller_id = controller_for_clients(services)};
  for (const controller::BrokerInfo* broker : reachable_brokers(services)) {
    response.brokers.push_back({broker->id, broker->host, broker->port, broker->rack});
  }
  if (names) {
    for (const std::string& name : *names) {
      const bool is_allowed = call.check_topic(Operation::kDescribe, name).has_value();
      response.topics.push_back(is_allowed ? describe(metadata, name)
                                           : MetadataResponse::Topic{ErrorCode::kTopicAuthorizationFailed, name});
    }
    std::set<Uuid> ids;
    for (const MetadataRequest::Topic& topic : *request.topics) {
      if (is_by_id(call, topic) && ids.insert(topic.id).second)
        response.topics.push_back(describe(metadata, call, topic.id));
    }
  } else {
    for (const auto& [name, topic] : metadata.topics()) {
      if (call.check_topic(Operation::kDescribe, name)) response.topics.push_back(describe(metadata, topic));
    }
  }
  if (request.include_cluster_operations) {
    response.authorized_operations =
        call.allowed_of(kClusterOperations, controller::Resource::kCluster, controller::kClusterResource);
  }
  if (request.include_topic_operations) {
    for (MetadataResponse::Topic& topic : response.topics) {
      if (!topic.name) continue;
      topic.authorized_operations = call.allowed_of(kTopicOperations, controller::Resource::kTopic, *topic.name);
    }
  }
  call.reply(response);
}

void handle(Services& services, const Call& call, MetadataRequest& request) {
  if (!request.topics || (call.version == 0 && request.topics->empty())) {
    return reply(services, call, request, std::nullopt);
  }
  std::set<std::string> names;
  std::vector<std::string> to_create;
  for (MetadataRequest::Topic& topic : *request.topics) {
    if (is_by_id(call, topic)) continue;
    if (!names.insert(topic.name).second || services.metadata.find_topic(topic.name) != nullptr) continue;
    if (call.check_cluster(Operation::kCreate) || call.check_topic(Operation::kCreate, topic.name)) {
      to_create.push_back(std::move(topic.name));
    }
  }
  if (to_create.empty() || !services.auto_create_topics || !request.allow_auto_creation) {
    return reply(services, call, request, names);
  }
  // A topic that cannot be created shows as unknown.
  create_automatic_topics(services, to_create,
                          [&services, call, request, names] { reply(services, call, request, names); });
}

}  // namespace

const Api kMetadataApi = api_of<MetadataRequest, handle>();

}  // namespace broker
