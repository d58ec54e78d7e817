#include "broker/handlers/admin.h"
#include "broker/transactions/state_topic.h"

namespace broker {
namespace {

Answer<> remove_topic(const Call& call, controller::Proposal& proposal, const DeleteTopicsRequest::Topic& asked,
                      DeleteTopicsResponse::Topic& answer) {
  if (asked.name.has_value() == (asked.id != Uuid())) {
    return reject(ErrorCode::kInvalidRequest, "Give either the topic's name or its id.");
  }
  if (!asked.name) {
    const controller::TopicInfo* topic = proposal.metadata().find_topic(asked.id);
    if (topic == nullptr) return reject(ErrorCode::kUnknownTopicId, "There is no topic with id {}.", asked.id.text());
    if (!call.check_topic(Operation::kDescribe, topic->name)) {
      return reject(ErrorCode::kTopicAuthorizationFailed, "The user has no right on that topic.");
    }
    answer.name = topic->name;
  }
  if (Answer<> allowed = call.check_topic(Operation::kDelete, *answer.name); !allowed) return allowed;
  const bool is_foreign = answer.name == kTransactionsTopic && has_foreign_transactions_topic(proposal.metadata());
  if (Answer<> allowed = check_not_internal(*answer.name); !allowed && !is_foreign) return allowed;
  if (const controller::TopicInfo* topic = proposal.metadata().find_topic(*answer.name)) answer.id = topic->id;
  return to_answer(proposal.delete_topic(*answer.name));
}

void handle(const ControllerServices& controller, const Call& call, DeleteTopicsRequest& request) {
  for (std::string& name : request.names) request.topics.push_back({std::move(name)});
  std::vector<DeleteTopicsResponse::Topic> answers;
  answers.reserve(request.topics.size());
  for (const auto& [name, id] : request.topics) answers.push_back({name, id});
  change_metadata<DeleteTopicsResponse>(controller.change, call, std::move(request.topics), std::move(answers), false,
                                        std::bind_front(remove_topic, call));
}

}  // namespace

const Api kDeleteTopicsApi = controller_api_of<DeleteTopicsRequest, handle>();

}  // namespace broker
