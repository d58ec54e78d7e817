#include <algorithm>

#include "base/text/text.h"
#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"

namespace broker {
namespace {

bool passes_filter(const std::vector<std::string>& wanted, const std::string& value) {
  return wanted.empty() || std::ranges::count(wanted, base::to_lower(value), base::to_lower) > 0;
}

void handle(Services& services, const Call& call, ListGroupsRequest& request) {
  std::ignore = services.groups.refresh();  // What cannot be loaded shows as the error below.
  ListGroupsResponse response{
      .error = services.groups.is_loading() ? ErrorCode::kCoordinatorLoadInProgress : ErrorCode::kNone,
      .groups = services.groups.list(call.version < 5)};
  const bool sees_all = call.check_cluster(Operation::kDescribe).has_value();
  std::erase_if(response.groups, [&](const ListGroupsResponse::Group& group) {
    if (!sees_all && !call.check_group(Operation::kDescribe, group.id)) return true;
    return !passes_filter(request.states, group.state) || !passes_filter(request.types, group.type);
  });
  call.reply(response);
}

}  // namespace

const Api kListGroupsApi = api_of<ListGroupsRequest, handle>();

}  // namespace broker
