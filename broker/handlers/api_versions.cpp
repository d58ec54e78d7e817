#include "broker/handlers/api.h"
#include "broker/protocol/cluster_messages.h"
#include "controller/metadata/metadata.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, ApiVersionsRequest& /*request*/) {
  ApiVersionsResponse response;
  for (const Api* api : served_apis())
    response.apis.push_back({api->spec.key, api->spec.min_version, api->spec.max_version});
  // librdkafka 2.0 asks in version 3 and cannot skip tagged fields. The clients that need the features ask in
  // version 4.
  if (call.version < 4) return call.reply(response);
  // Level 2 tells a producer that its epoch rises with each transaction (KIP-890).
  response.supported_features = {{"group.version", 1, 1}, {"transaction.version", 1, 2}};
  response.features_epoch = services.metadata.protocol();
  if (services.metadata.is_upgraded()) response.finalized_features = {{"group.version", 1}, {"transaction.version", 2}};
  call.reply(response);
}

}  // namespace

const Api kApiVersionsApi = api_of<ApiVersionsRequest, handle>();

}  // namespace broker
