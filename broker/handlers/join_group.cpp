#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"
#include "broker/handlers/joining_client.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, JoinGroupRequest& request) {
  if (!call.check_group(Operation::kRead, request.group_id))
    return call.reply(JoinGroupResponse{.error = ErrorCode::kGroupAuthorizationFailed});
  JoiningClient client = joining_client(call);
  client.learns_id_first = call.version >= 4;
  services.groups.join(request, std::move(client), [call](const JoinGroupResponse& response) { call.reply(response); });
}

}  // namespace

const Api kJoinGroupApi = api_of<JoinGroupRequest, handle>();

}  // namespace broker
