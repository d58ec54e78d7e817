#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"
#include "stream/client/client.h"

namespace app {

/// `routes` with the console's files, and with the routes that look into the topics and groups. `names` is
/// the value of --http-names. `node` is null in a process that uses another cluster's brokers.
HttpServer::Routes with_console(HttpServer::Routes routes, const stream::Client& client, std::string_view names,
                                const broker::Node* node = nullptr);

}  // namespace app
