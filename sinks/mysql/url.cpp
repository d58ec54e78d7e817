#include "sinks/mysql/url.h"

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::mysql {
namespace {

using base::Result;

base::Failure malformed() {
  return base::bad_usage("not a MySQL URL")
      .fix("write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with odd characters percent-encoded");
}

Result<std::string> decode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    if (at + 2 >= text.size() || !base::append_from_hex(decoded, text.substr(at + 1, 2))) return malformed();
    at += 2;
  }
  if (decoded.contains('\0')) return malformed();
  return decoded;
}

/// Cuts off what follows the first `separator`, and gives it.
std::string_view cut_after(std::string_view& text, char separator) {
  const size_t at = text.find(separator);
  const std::string_view rest = at == text.npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

Result<> read_option(Url& url, std::string_view option) {
  WT_ASSIGN(std::string value, decode(cut_after(option, '=')));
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
  text.remove_prefix(text.find("://") + 3);
  const std::string_view options = cut_after(text, '?');
  const std::string_view path = cut_after(text, '/');
  // A password with a bare / or ? would end up in what errors print.
  if (path.contains('@') || options.contains('@')) return malformed();
  Url url;
  if (const size_t at = text.rfind('@'); at != text.npos) {
    std::string_view user = text.substr(0, at);
    WT_ASSIGN(url.password, decode(cut_after(user, ':')));
    WT_ASSIGN(url.user, decode(user));
    text.remove_prefix(at + 1);
  }
  if (const size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    const std::optional<uint16_t> port = base::parse_number<uint16_t>(text.substr(colon + 1));
    if (port.value_or(0) == 0) return malformed();
    url.port = *port;
    text = text.substr(0, colon);
  }
  url.host = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
  WT_ASSIGN(url.database, decode(path));
  for (const std::string_view option : base::split(options, '&')) {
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
