#pragma once

#include "app/access/audit_log.h"
#include "app/http/http_server.h"
#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// Has every request that may change something recorded, also by routes that are added later, and serves the log to
/// admins. `log` must outlive the routes.
void add_audit_routes(HttpServer::Routes& routes, AuditLog& log, Supervisor& supervisor);

}  // namespace app
