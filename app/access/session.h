#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace app {

/// A user's sign-in to the console. Only the browser keeps it, in a cookie that any node of the cluster can check.
struct Session {
  static constexpr std::chrono::hours kLifetime{12};

  std::string id;
  std::string user;
  std::string password_digest;  ///< Tells whether the user's password is still the one that it signed in with.
  int64_t started_ms = 0;
  int64_t expires_ms = 0;

  bool operator==(const Session&) const = default;
};

/// Writes and reads the session cookie, which is encrypted and authenticated under the cluster's secret. No I/O.
///
/// A browser shares a host's cookies among its ports, so the cookie's name differs between clusters. It has no Path, so
/// the browser sends it to the folder of the route that set it, which is /v1 under whatever prefix a proxy adds.
class SessionCookie {
 public:
  explicit SessionCookie(std::string_view secret);

  /// The value of a Set-Cookie header. With `is_encrypted`, the browser sends the cookie over TLS only.
  [[nodiscard]] std::string set(const Session& session, bool is_encrypted) const;
  [[nodiscard]] std::string clear(bool is_encrypted) const;

  /// The session in a Cookie header, if it has one that this cluster issued. It may have expired.
  [[nodiscard]] std::optional<Session> read(std::string_view header) const;

 private:
  std::string key_;
  std::string name_;
};

}  // namespace app
