#pragma once

#include "app/http/http_server.h"
#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// /v1/preview and /v1/preview/settings, which a reader may call. `supervisor` must outlive the routes.
void add_preview_routes(HttpServer::Routes& routes, Supervisor& supervisor);

}  // namespace app
