#include "app/access/session.h"

#include "base/clock.h"
#include "base/crypto/cipher.h"
#include "base/crypto/scram.h"
#include "base/text/encoding.h"
#include "base/text/json.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr std::string_view kCookieVersion = "1.";
constexpr size_t kCookieNameBytes = 4;

std::string cookie_attributes(base::Seconds lifetime, bool is_encrypted) {
  return fmt::format("Max-Age={}; HttpOnly; SameSite=Strict{}", lifetime.count(), is_encrypted ? "; Secure" : "");
}

}  // namespace

// The key is salted like a password, so that guessing the secret from a cookie is as slow as from a credential.
SessionCookie::SessionCookie(std::string_view secret)
    : key_(base::salt_password(base::ScramHash::kSha256, secret, "sessions", base::ScramCredential::kLeastIterations)),
      name_("waltide-") {
  base::append_hex(name_, base::hmac_sha256(key_, "cookie name").substr(0, kCookieNameBytes));
}

std::string SessionCookie::set(const Session& session, bool is_encrypted) const {
  const base::Json fields = base::Json::object({{"id", session.id},
                                                {"user", session.user},
                                                {"password_digest", session.password_digest},
                                                {"started_ms", session.started_ms},
                                                {"expires_ms", session.expires_ms}});
  return fmt::format("{}={}{}; {}", name_, kCookieVersion, base::encrypt(key_, fields.dump()),
                     cookie_attributes(Session::kLifetime, is_encrypted));
}

std::string SessionCookie::clear(bool is_encrypted) const {
  return fmt::format("{}=; {}", name_, cookie_attributes({}, is_encrypted));
}

std::optional<Session> SessionCookie::read(std::string_view header) const {
  const std::string start = fmt::format("{}={}", name_, kCookieVersion);
  for (const std::string_view part : base::split(header, ';')) {
    const std::string_view cookie = base::trim(part);
    if (!cookie.starts_with(start)) continue;
    const std::optional<std::string> plain = base::decrypt(key_, cookie.substr(start.size()));
    if (!plain) continue;
    const base::Json fields = base::Json::parse(*plain).value_or(base::Json());
    return Session{fields["id"].text(), fields["user"].text(), fields["password_digest"].text(),
                   fields["started_ms"].integer(), fields["expires_ms"].integer()};
  }
  return std::nullopt;
}

}  // namespace app
