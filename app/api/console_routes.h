#pragma once

#include "app/http/http_server.h"
#include "stream/client/client.h"

namespace app {

/// `routes` with the console's files, and with the routes that look into the topics and groups. `names` is
/// the value of --http-names.
HttpServer::Routes with_console(HttpServer::Routes routes, const stream::Client& client, std::string_view names);

}  // namespace app
