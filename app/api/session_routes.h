#pragma once

#include "app/access/audit_log.h"
#include "app/access/authenticator.h"
#include "app/http/http_server.h"

namespace app {

/// Adds the routes by which the console signs in and out, and has every route authenticate its caller. A null
/// `authenticator` means that authentication is off. Both must outlive the routes.
void add_session_routes(HttpServer::Routes& routes, Authenticator* authenticator, AuditLog& log);

}  // namespace app
