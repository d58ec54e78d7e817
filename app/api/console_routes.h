#pragma once

#include "app/http/http_server.h"
#include "stream/rdkafka/types.h"

namespace app {

/// `routes` with the console's files, and with the routes that look into the topics and groups of `cluster`. `names` is
/// the value of --http-names.
HttpServer::Routes with_console(HttpServer::Routes routes, std::function<stream::Cluster()> cluster,
                                std::string_view names);

}  // namespace app
