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
  struct Sender {
    HttpServer::Credentials credentials;
    HttpServer::Caller caller;
  };

  /// `listen_host` is what the server is bound to.
  Router(const std::string& listen_host, HttpServer::Routes routes);

  /// Who sends the request, with a refusal if it must not be served. It needs only the head, so the body of an
  /// unauthorized request is never buffered. `peer` has what the connection tells of the sender.
  [[nodiscard]] Sender admit(const RequestHead& request, HttpServer::Credentials peer) const;

  /// Gives the sender's refusal, or else the handler's reply. Either is recorded if the request may change something.
  [[nodiscard]] HttpServer::Reply answer(const RequestHead& request, const Sender& sender,
                                         const std::string& body) const;

 private:
  [[nodiscard]] HttpServer::Permission needed_for(const RequestHead& request) const;
  /// Null if the request is not for one of the routes for logging in.
  [[nodiscard]] const HttpServer::LoginHandler* login_handler(const RequestHead& request) const;
  /// With its prefix. Null if the request is not for one.
  [[nodiscard]] const std::pair<const std::string, HttpServer::Service>* service_for(const RequestHead& request) const;
  [[nodiscard]] std::optional<HttpServer::Reply> refusal_of_anyone(const RequestHead& request) const;
  [[nodiscard]] bool may_change_something(const RequestHead& request) const;
  [[nodiscard]] HttpServer::Reply dispatch(const RequestHead& request, const Sender& sender,
                                           const std::string& body) const;

  HttpServer::Routes routes_;
  OriginGuard guard_;
};

}  // namespace app
