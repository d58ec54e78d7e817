#pragma once

#include "app/http/http_server.h"

namespace app {

/// Adds /v1/reload. `reload` is empty in a process that has no pipeline of its own.
void add_reload_route(HttpServer::Routes& routes, std::function<base::Result<base::Json>()> reload);

}  // namespace app
