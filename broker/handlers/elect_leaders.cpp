#include "broker/handlers/admin.h"
#include "broker/handlers/overview.h"
#include "broker/protocol/operator_messages.h"

namespace broker {
namespace {

using Type = ElectLeadersRequest::Type;

void elect(controller::Proposal& proposal, const ElectLeadersRequest& request, ElectLeadersResponse& response) {
  for (const auto& [topic, indexes] : request.topics ? *request.topics : all_partitions(proposal.metadata())) {
    response.topics.push_back({topic});
    for (const int32_t index : indexes) {
      PartitionOutcome outcome{index};
      set_error(outcome, to_answer(request.type == Type::kPreferred ? proposal.elect_preferred(topic, index)
                                                                    : proposal.elect_unclean(topic, index)));
      if (request.topics || outcome.error != ErrorCode::kElectionNotNeeded) {
        response.topics.back().partitions.push_back(std::move(outcome));
      }
    }
  }
}

/// Version 0 has no top-level error field, so each requested partition gets the error too.
ElectLeadersResponse refuse_all(const ElectLeadersRequest& request, const ApiError& error) {
  ElectLeadersResponse response{.error = error.code};
  if (!request.topics) return response;
  for (const auto& [topic, indexes] : *request.topics) {
    response.topics.push_back({topic});
    for (const int32_t index : indexes) response.topics.back().partitions.push_back({index, error.code, error.message});
  }
  return response;
}

void handle(const ControllerServices& controller, const Call& call, ElectLeadersRequest& request) {
  if (const Answer<> allowed = call.check_cluster(Operation::kAlter); !allowed)
    return call.reply(refuse_all(request, allowed.error()));
  if (request.type != Type::kPreferred && request.type != Type::kUnclean) {
    return call.reply(refuse_all(request, {ErrorCode::kInvalidRequest, "The type of election is unknown."}));
  }
  const auto response = std::make_shared<ElectLeadersResponse>();
  controller.change([request, response](controller::Proposal& proposal) { elect(proposal, request, *response); },
                    [call, request, response](const controller::Decided<>& outcome) {
                      call.reply(outcome ? *response : refuse_all(request, to_api_error(outcome.error())));
                    });
}

}  // namespace

const Api kElectLeadersApi = controller_api_of<ElectLeadersRequest, handle>();

}  // namespace broker
