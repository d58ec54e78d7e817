#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"

namespace app {

/// Adds the routes of users and ACLs, and with a credential provider has every route check its caller. `node` is null
/// for a process that only uses a cluster, and knows only the built-in user. It must outlive the routes.
void add_access_routes(HttpServer::Routes& routes, broker::Node* node,
                       const std::shared_ptr<const broker::CredentialProvider>& credential_provider);

}  // namespace app
