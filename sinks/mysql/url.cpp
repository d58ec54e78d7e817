#include "sinks/mysql/url.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/net/url.h"
#include "base/text/text.h"

namespace sinks::mysql {
namespace {

using base::Result;

base::Failure malformed() {
  return base::bad_usage("not a MySQL URL")
      .fix("write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with odd characters percent-encoded");
}

/// Refuses a % that starts no escape, and a NUL, at which the client library would cut the text.
Result<std::string> decode(std::string_view text) {
  std::string decoded = base::percent_decoded(text);
  const auto escapes = static_cast<size_t>(std::ranges::count(text, '%'));
  if (decoded.size() + 2 * escapes != text.size() || decoded.contains('\0')) return malformed();
  return decoded;
}

/// Stands in for the host of a URL that names only a socket.
constexpr std::string_view kNoHost = "no-host.invalid";

/// A MySQL URL may have forms that a standard URL may not: an unescaped @, # or space in a password or a name, no host,
/// and an IPv6 address without brackets. This rewrites them in standard form.
Result<std::string> standard_spelling(std::string_view text) {
  const size_t authority = text.find("//") + 2;
  const size_t path = std::min(text.find_first_of("/?", authority), text.size());
  const size_t host = text.contains('@') ? text.rfind('@') + 1 : authority;
  // A password with a bare / or ? would end up in what errors print.
  if (host > path) return malformed();
  std::string server(text.substr(host, path - host));
  if (std::ranges::count(server, ':') > 1 && !server.starts_with('['))
    server.insert(server.rfind(':'), "]").insert(0, "[");
  if (server.empty() || server.starts_with(':')) server.insert(0, kNoHost);
  const auto escaped = [](std::string_view part) {
    std::string out;
    for (const char& letter : part) {
      const bool needs_escape =
          std::string_view("@# ").contains(letter) || std::iscntrl(static_cast<uint8_t>(letter)) != 0;
      needs_escape ? base::append_percent_encoded(out, {&letter, 1}) : out.push_back(letter);
    }
    return out;
  };
  const std::string start =
      host == authority ? std::string(text.substr(0, host)) : escaped(text.substr(0, host - 1)) + "@";
  return start + server + escaped(text.substr(path));
}

Result<> read_option(Url& url, std::string_view pair) {
  const std::string_view option = pair.substr(0, pair.find('='));
  WT_ASSIGN(std::string value, decode(pair.substr(std::min(option.size() + 1, pair.size()))));
  if (option == "tls" && (value == "true" || value == "false")) {
    url.tls = value == "true" ? Url::Tls::kVerified : Url::Tls::kOff;
    return {};
  }
  std::string* place = option == "socket"     ? &url.socket
                       : option == "ssl-ca"   ? &url.tls_ca
                       : option == "ssl-cert" ? &url.tls_certificate
                       : option == "ssl-key"  ? &url.tls_key
                                              : nullptr;
  if (place == nullptr) {
    return base::bad_usage("the MySQL URL has an unknown option")
        .fix("use tls=true, ssl-ca, ssl-cert, ssl-key or socket");
  }
  *place = std::move(value);
  return {};
}

}  // namespace

bool is_url(std::string_view text) { return text.starts_with("mysql://") || text.starts_with("mariadb://"); }

Result<Url> Url::parse(std::string_view text) {
  if (!is_url(text)) return malformed();
  WT_ASSIGN(const std::string standard, standard_spelling(text));
  const std::optional<base::Url> parts = base::Url::parse(standard);
  if (!parts || parts->port == 0) return malformed();
  Url url;
  WT_ASSIGN(url.user, decode(parts->user));
  WT_ASSIGN(url.password, decode(parts->password));
  if (parts->host != kNoHost) url.host = parts->host;
  url.port = parts->port.value_or(url.port);
  WT_ASSIGN(url.database, decode(std::string_view(parts->path).substr(1)));
  for (const std::string_view option : base::split(parts->query, '&')) {
    if (!option.empty()) WT_TRY(read_option(url, option));
  }
  if (!url.tls_ca.empty() || !url.tls_certificate.empty()) url.tls = Url::Tls::kVerified;
  if (url.database.empty() || (url.host.empty() && url.socket.empty())) return malformed();
  return url;
}

std::string Url::label() const {
  return socket.empty() ? fmt::format("{}:{}/{}", host, port, database) : fmt::format("{}/{}", socket, database);
}

}  // namespace sinks::mysql
