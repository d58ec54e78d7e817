#include "sinks/redis/url.h"

#include "base/net/url.h"
#include "base/text/text.h"

namespace sinks::redis {
namespace {

constexpr uint16_t kDefaultPort = 6379;

base::Failure malformed() {
  return base::bad_usage("not a Redis URL")
      .fix("write redis://USER:PASSWORD@HOST:PORT/DATABASE, or rediss:// for TLS, with odd characters percent-encoded");
}

}  // namespace

base::Result<Url> Url::parse(std::string_view text) {
  const std::optional<base::Url> parts = base::Url::parse(text);
  // After a bare #, the start of a password could be taken for the host, which errors show.
  if (!parts || parts->port == 0 || text.contains('#')) return malformed();
  const bool has_tls = parts->scheme == "rediss" || parts->scheme == "valkeys";
  if (!has_tls && parts->scheme != "redis" && parts->scheme != "valkey") return malformed();
  const std::optional<int32_t> database =
      parts->path == "/" ? 0 : base::parse_number<int32_t>(std::string_view(parts->path).substr(1));
  if (!database || *database < 0) return malformed();
  if (!parts->query.empty()) {
    return base::bad_usage("a Redis URL takes no options")
        .fix("put the database's number in the path, and certificates under the sink's `tls`");
  }
  // Some clients read a lone word as the password, and others as the user.
  if (!parts->user.empty() && !text.substr(0, text.rfind('@')).substr(parts->scheme.size() + 1).contains(':')) {
    return base::bad_usage("the login in the Redis URL has no colon")
        .fix("write USER:PASSWORD@, or :PASSWORD@ for the default user");
  }
  return Url{{parts->host, parts->port.value_or(kDefaultPort)},
             base::percent_decoded(parts->user),
             base::percent_decoded(parts->password),
             *database,
             has_tls};
}

}  // namespace sinks::redis
