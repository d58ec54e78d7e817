#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, DeleteGroupsRequest& request) {
  const auto pending = std::make_shared<PendingResponse<DeleteGroupsResponse>>(call);
  for (std::string& group : request.groups) pending->response.groups.push_back({std::move(group)});
  for (DeleteGroupsResponse::Group& answer : pending->response.groups) {
    answer.error = code_of(call.check_group(Operation::kDelete, answer.id));
    if (answer.error != ErrorCode::kNone) continue;
    pending->expect_part();
    services.groups.remove(answer.id, [pending, &answer](ErrorCode outcome) {
      answer.error = outcome;
      pending->finish_part();
    });
  }
  pending->finish_part();
}

}  // namespace

const Api kDeleteGroupsApi = api_of<DeleteGroupsRequest, handle>();

}  // namespace broker
