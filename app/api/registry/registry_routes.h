#pragma once

#include "app/access/audit_log.h"
#include "app/http/http_server.h"
#include "broker/node.h"

namespace app {

/// Adds the schema registry, at /registry. `node` and `audit_log` must outlive the routes. `node` is null in a process
/// that is only a client of a cluster.
void add_registry_routes(HttpServer::Routes& routes, const stream::Client& client, const broker::Node* node,
                         AuditLog& audit_log);

}  // namespace app
