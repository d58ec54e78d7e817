#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/net/http_client.h"

namespace sinks::email {

/// A sink's keys that say how to reach its mail server.
struct ServerSettings {
  std::string url;
  std::string user;
  std::string password;
  std::optional<bool> starttls;
};

/// What those come to.
struct Server {
  std::string url;  ///< Without a login.
  base::MailEnvelope::StartTls start_tls = base::MailEnvelope::StartTls::kRequired;
  std::string user;
  std::string password;

  /// Fails, without repeating the URL or the login, if they are not valid or would send a password in the clear to
  /// another machine.
  static base::Result<Server> make(const ServerSettings& settings, const base::TlsFiles& tls);

  /// The password, and the forms in which it is sent.
  [[nodiscard]] std::vector<std::string> secrets() const;
};

}  // namespace sinks::email
