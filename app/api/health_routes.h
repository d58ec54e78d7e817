#pragma once

#include "app/http/http_server.h"
#include "app/runtime/status/status_reporter.h"

namespace app {

/// The reply of /v1/health: "ok", or a line for each problem that needs attention.
HttpServer::Reply health_reply(const ClusterStatus& status);

/// Adds /v1/health, /v1/status and /v1/history. `reporter` must outlive the routes.
void add_health_routes(HttpServer::Routes& routes, StatusReporter& reporter);

}  // namespace app
