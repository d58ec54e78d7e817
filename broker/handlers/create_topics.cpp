#include "broker/handlers/admin.h"
#include "broker/handlers/forwarding.h"

namespace broker {
namespace {

Answer<controller::NewTopic> to_new_topic(const CreateTopicsRequest::Topic& asked) {
  if (asked.name == "__cluster_metadata") return reject(ErrorCode::kInvalidRequest, "That name is reserved.");
  if (Answer<> allowed = check_not_internal(asked.name); !allowed) return std::unexpected(allowed.error());
  Answer<controller::ConfigOverrides> config = to_overrides(asked.configs);
  if (!config) return std::unexpected(config.error());
  controller::NewTopic topic{.name = asked.name, .config = *std::move(config)};
  if (asked.partitions != -1) topic.partitions = asked.partitions;
  if (asked.replication_factor != -1) topic.replication_factor = asked.replication_factor;
  if (!asked.assignments.empty() && (topic.partitions || topic.replication_factor)) {
    return reject(ErrorCode::kInvalidRequest,
                  "With an assignment, the partition count and replication factor must be -1.");
  }
  // A partition that is named twice leaves another without replicas, which the controller refuses.
  topic.assignment.resize(asked.assignments.size());
  for (const auto& [partition, replicas] : asked.assignments) {
    if (partition < 0 || partition >= std::ssize(topic.assignment)) {
      return reject(ErrorCode::kInvalidReplicaAssignment, "Number the partitions from 0, with no gaps.");
    }
    topic.assignment[partition] = replicas;
  }
  return topic;
}

Answer<> create(controller::Proposal& proposal, const CreateTopicsRequest::Topic& asked,
                CreateTopicsResponse::Topic& answer) {
  const Answer<controller::NewTopic> topic = to_new_topic(asked);
  if (!topic) return std::unexpected(topic.error());
  const Answer<controller::TopicInfo> created = to_answer(proposal.create_topic(*topic));
  if (!created) return std::unexpected(created.error());
  answer.id = created->id;
  answer.partitions = static_cast<int32_t>(created->partitions.size());
  answer.replication_factor = static_cast<int16_t>(created->partitions.front().replicas.size());
  answer.configs.emplace();
  for (const auto& setting : describe_settings(*created)) {
    answer.configs->push_back({.name = setting.name, .value = setting.value, .source = setting.source});
  }
  return {};
}

void handle(const ControllerServices& controller, const Call& call, CreateTopicsRequest& request) {
  std::vector<CreateTopicsResponse::Topic> answers;
  answers.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    answers.push_back({topic.name});
    if (!call.check_cluster(Operation::kCreate))
      set_error(answers.back(), call.check_topic(Operation::kCreate, topic.name));
  }
  change_metadata<CreateTopicsResponse>(controller.change, call, std::move(request.topics), std::move(answers),
                                        request.validate_only, create);
}

/// The default is that of the broker which the client has asked, since that is the one that the client can look up.
void forward_with_defaults(Services& services, const Call& call, CreateTopicsRequest& request) {
  for (CreateTopicsRequest::Topic& topic : request.topics) {
    if (topic.partitions == -1 && topic.assignments.empty()) topic.partitions = services.default_partitions;
  }
  forward(services, encode_request(request, call.version, call.correlation_id), call);
}

}  // namespace

const Api kCreateTopicsApi = {CreateTopicsRequest::kApi, api_of<CreateTopicsRequest, forward_with_defaults>().serve,
                              controller_api_of<CreateTopicsRequest, handle>().decide};

}  // namespace broker
