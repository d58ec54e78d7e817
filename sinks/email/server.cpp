#include "sinks/email/server.h"

#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::email {
namespace {

using StartTls = base::MailEnvelope::StartTls;

base::Result<base::Url> parse_server_url(const std::string& text) {
  if (text.contains("{{"))
    return base::bad_usage("a mail server's URL cannot have placeholders").fix("use a sink for each server");
  const std::optional<base::Url> url = base::Url::parse(text);
  if (url && (url->scheme == "smtp" || url->scheme == "smtps") && url->query.empty() && !url->path.contains('@') &&
      !text.contains('#'))
    return *url;
  return base::bad_usage("the URL is not a valid smtp or smtps URL")
      .fix("write it like smtp://host:587 or smtps://host:465, and give a login in `user` and `password`");
}

std::string without_login(std::string url) {
  const size_t host = url.find("//") + 2;
  if (const size_t login_end = url.rfind('@'); login_end != std::string::npos) url.erase(host, login_end + 1 - host);
  return url;
}

base::Result<StartTls> start_tls_of(const base::Url& url, std::optional<bool> wanted, const base::TlsFiles& tls,
                                    bool has_login) {
  const bool is_local = base::is_loopback(base::to_lower(url.host));
  const bool has_tls_files = !tls.ca.empty() || !tls.cert.empty();
  if (url.scheme == "smtps") {
    if (!wanted) return StartTls::kRequired;
    return base::bad_usage("starttls does not apply to smtps, which has TLS from the start").fix("remove it");
  }
  if (!wanted) return is_local && !has_tls_files ? StartTls::kIfOffered : StartTls::kRequired;
  if (*wanted) return StartTls::kRequired;
  if (has_tls_files)
    return base::bad_usage("`starttls: false` leaves the tls files unused").fix("remove one of the two");
  if (is_local || !has_login) return StartTls::kNever;
  return base::bad_usage("with `starttls: false` the password would cross the network in the clear")
      .fix("remove `starttls: false`, or the login if the server relays without one");
}

}  // namespace

base::Result<Server> Server::make(const ServerSettings& settings, const base::TlsFiles& tls) {
  WT_ASSIGN(const base::Url url, parse_server_url(settings.url));
  if ((!url.user.empty() && !settings.user.empty()) || (!url.password.empty() && !settings.password.empty()))
    return base::bad_usage("the login is both in the URL and in `user` or `password`").fix("take it out of the URL");
  Server server{.url = without_login(settings.url),
                .user = settings.user + base::percent_decoded(url.user),
                .password = settings.password + base::percent_decoded(url.password)};
  if (server.user.empty() != server.password.empty()) {
    return base::bad_usage("the login has no {}", server.user.empty() ? "user" : "password")
        .fix("give both `user` and `password`, or neither");
  }
  WT_ASSIGN(server.start_tls, start_tls_of(url, settings.starttls, tls, !server.user.empty()));
  return server;
}

std::vector<std::string> Server::secrets() const {
  if (password.empty()) return {};
  std::vector<std::string> forms = {password, "", ""};
  base::append_base64(forms[1], password);
  base::append_base64(forms[2], '\0' + user + '\0' + password);
  return forms;
}

}  // namespace sinks::email
