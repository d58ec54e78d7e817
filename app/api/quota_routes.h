#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"

namespace app {

/// Adds the routes for quotas. `node` must outlive the routes. It is null in a process that is only a client of a
/// cluster.
void add_quota_routes(HttpServer::Routes& routes, broker::Node* node);

}  // namespace app
