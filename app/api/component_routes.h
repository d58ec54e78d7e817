#pragma once

#include "app/http/http_server.h"
#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// Adds the routes that control sources and sinks, such as pause and resync. `supervisor` must outlive the server.
void add_supervisor_actions(HttpServer::Routes& routes, Supervisor& supervisor);

}  // namespace app
