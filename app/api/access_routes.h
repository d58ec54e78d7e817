#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"

namespace app {

/// Adds the routes for users and ACLs. With a credential provider, every route then authenticates its caller. `node`
/// must outlive the routes. It is null in a process that is only a client of a cluster, which has just the built-in
/// user.
void add_access_routes(HttpServer::Routes& routes, broker::Node* node,
                       const std::shared_ptr<const broker::CredentialProvider>& credential_provider);

}  // namespace app
