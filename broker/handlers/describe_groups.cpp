#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, DescribeGroupsRequest& request) {
  DescribeGroupsResponse response;
  for (const std::string& group : request.groups) response.groups.push_back(services.groups.describe(group));
  call.reply(response);
}

}  // namespace

const Api kDescribeGroupsApi = api_of<DescribeGroupsRequest, handle>();

}  // namespace broker
