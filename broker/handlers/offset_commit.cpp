#include "broker/handlers/committed_offsets.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, OffsetCommitRequest& request) {
  OffsetCommitResponse response;
  const GroupCoordinator::Offsets offsets = accept_offsets(services, call, request, response);
  if (!call.check_group(Operation::kRead, request.group_id)) return call.reply(response);
  services.groups.commit(request.group_id, request.claim, offsets, [call, response](ErrorCode outcome) {
    call.reply(with_outcome(response, call.version >= 9 ? outcome : as_classic_error(outcome)));
  });
}

}  // namespace

const Api kOffsetCommitApi = api_of<OffsetCommitRequest, handle>();

}  // namespace broker
