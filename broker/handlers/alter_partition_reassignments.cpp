#include "broker/handlers/admin.h"
#include "broker/protocol/operator_messages.h"

namespace broker {
namespace {

using ReassignRequest = AlterPartitionReassignmentsRequest;

void handle(const ControllerServices& controller, const Call& call, ReassignRequest& request) {
  const auto response = std::make_shared<ReassignRequest::Response>();
  set_error(*response, call.check_cluster(Operation::kAlter));
  if (response->error != ErrorCode::kNone) return call.reply(*response);
  controller.change(
      [topics = std::move(request.topics), response](controller::Proposal& proposal) {
        for_each_partition(topics, response->topics, [&](const auto& topic, const auto& asked, auto& answer) {
          set_error(answer, to_answer(proposal.reassign(topic, asked.index, asked.replicas)));
        });
      },
      [call, response](const controller::Decided<>& outcome) {
        if (!outcome) response->topics.clear();
        set_error(*response, to_answer(outcome));
        call.reply(*response);
      });
}

}  // namespace

const Api kAlterPartitionReassignmentsApi = controller_api_of<ReassignRequest, handle>();

}  // namespace broker
