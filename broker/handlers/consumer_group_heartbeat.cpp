#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"
#include "broker/handlers/joining_client.h"

namespace broker {
namespace {

Answer<> check_rights(const Call& call, const ConsumerGroupHeartbeatRequest& request) {
  if (Answer<> allowed = call.check_group(Operation::kRead, request.group_id); !allowed) return allowed;
  if (!request.topics) return {};
  for (const std::string& topic : *request.topics) {
    if (Answer<> allowed = call.check_topic(Operation::kDescribe, topic); !allowed) return allowed;
  }
  return {};
}

void handle(Services& services, const Call& call, ConsumerGroupHeartbeatRequest& request) {
  const auto reply = [call](const Answer<ConsumerGroupHeartbeatResponse>& answer) {
    if (answer) return call.reply(*answer);
    call.reply(ConsumerGroupHeartbeatResponse{.error = answer.error().code, .message = answer.error().message});
  };
  if (const Answer<> allowed = check_rights(call, request); !allowed) return reply(std::unexpected(allowed.error()));
  // From version 1 on, a member makes up its own id.
  if (call.version == 0 && request.member_id.empty() &&
      request.member_epoch == ConsumerGroupHeartbeatRequest::kJoinEpoch) {
    request.member_id = services.groups.new_member_id();
  }
  services.groups.heartbeat(request, joining_client(call), reply);
}

}  // namespace

const Api kConsumerGroupHeartbeatApi = api_of<ConsumerGroupHeartbeatRequest, handle>();

}  // namespace broker
