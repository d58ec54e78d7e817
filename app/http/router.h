#pragma once

#include <optional>
#include <string>

#include "app/http/http_server.h"
#include "app/http/origin_guard.h"
#include "app/http/request_parser.h"

namespace app {

/// Decides whether a request may be served, and calls its handler. Both may block. Thread-safe.
class Router {
 public:
  /// `listen_host` is what the server is bound to.
  Router(const std::string& listen_host, HttpServer::Routes routes);

  /// The error reply if the request must not be served. It needs only the head, so the body of an unauthorized request
  /// is never buffered. `peer` has what the connection tells of the sender: the certificate's name and the host.
  [[nodiscard]] std::optional<HttpServer::Reply> refusal(const RequestHead& request,
                                                         HttpServer::Credentials peer) const;

  /// Only for a request that has no refusal().
  [[nodiscard]] HttpServer::Reply dispatch(const RequestHead& request, const std::string& body) const;

 private:
  [[nodiscard]] std::optional<HttpServer::Reply> authorize(const RequestHead& request,
                                                           HttpServer::Credentials claim) const;

  HttpServer::Routes routes_;
  OriginGuard guard_;
};

}  // namespace app
