#pragma once

#include "app/http/http_server.h"

namespace app {

/// Serves the console and the OpenAPI file as they were compiled in. If WALTIDE_CONSOLE_SOURCE names a checkout, each
/// request reads the file from there instead, so that an edit shows without a build.
void add_file_routes(HttpServer::Routes& routes);

}  // namespace app
