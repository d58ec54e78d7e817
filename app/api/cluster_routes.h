#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"

namespace app {

/// Adds /v1/cluster and the actions below it. `node` is null in a process that uses another cluster's brokers.
void add_cluster_routes(HttpServer::Routes& routes, broker::Node* node);

}  // namespace app
