#include "broker/handlers/api.h"
#include "broker/protocol/cluster_messages.h"

namespace broker {
namespace {

void handle(Services& /*services*/, const Call& call, ApiVersionsRequest& /*request*/) {
  ApiVersionsResponse response;
  for (const Api* api : served_apis())
    response.apis.push_back({api->spec.key, api->spec.min_version, api->spec.max_version});
  call.reply(response);
}

}  // namespace

const Api kApiVersionsApi = api_of<ApiVersionsRequest, handle>();

}  // namespace broker
