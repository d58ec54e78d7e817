#pragma once

#include <memory>
#include <optional>
#include <string>

#include "app/access/session.h"
#include "app/access/sign_outs.h"
#include "app/http/http_server.h"
#include "broker/node.h"
#include "broker/security/credential_provider.h"

namespace app {

/// Decides who an HTTP request is from. Thread-safe.
class Authenticator {
 public:
  struct Identity {
    HttpServer::Caller caller;
    std::string_view method;         ///< session, password or certificate, for a caller that is not refused.
    std::optional<Session> session;  ///< With the method session.
    std::string session_end;         ///< Why the session that the request came with no longer counts.
  };

  /// `node` must outlive it. It is null in a process that is only a client of a cluster, which has just the built-in
  /// user.
  Authenticator(const broker::Node* node, std::shared_ptr<const broker::CredentialProvider> credential_provider,
                const stream::Client& client, const std::string& data_dir);

  /// By a session that counts, or else by a password, or else by a certificate. The role is always the present one.
  [[nodiscard]] Identity identify(const HttpServer::Credentials& claim) const;
  /// Checks the password alone, and gives a new session for a caller that is not refused.
  [[nodiscard]] Identity sign_in(const HttpServer::Credentials& claim) const;
  /// Ends the session that the request came with, and gives its user. Empty if there was none to end.
  std::string sign_out(const HttpServer::Credentials& claim);

  [[nodiscard]] const SessionCookie& cookie() const { return cookie_; }

 private:
  /// The built-in user is an admin without credentials here.
  [[nodiscard]] std::optional<controller::User> find_user(const std::string& name) const;
  [[nodiscard]] HttpServer::Caller check_password(const HttpServer::Credentials& claim,
                                                  const std::optional<controller::User>& user) const;
  [[nodiscard]] Identity check_session(const Session& session) const;

  const broker::Node* node_;
  const std::shared_ptr<const broker::CredentialProvider> credential_provider_;
  const SessionCookie cookie_;
  const int64_t started_ms_ = base::unix_ms();
  SignOuts sign_outs_;
};

}  // namespace app
