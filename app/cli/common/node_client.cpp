#include "app/cli/common/node_client.h"

#include <httplib.h>

#include "app/http/origin_guard.h"
#include "app/node/credentials.h"
#include "base/net/address.h"
#include "base/net/http_status.h"

namespace app {
namespace {

constexpr time_t kConnectSeconds = 2;
constexpr time_t kAnswerSeconds = 60;

base::Failure unanswered(const std::string& url, httplib::Error error) {
  using enum httplib::Error;
  if (error == SSLServerVerification || error == SSLLoadingCerts) {
    return base::fail("the certificate of {} is not trusted, or does not name that host", url)
        .fix("name its authority with --tls-ca");
  }
  if (error == Connection || error == ConnectionTimeout) {
    return base::transient("no Waltide answers at {}", url).fix("start one, or name its --http address with --server");
  }
  return base::transient("{} has given no answer", url)
      .fix("{}", url.starts_with("http://") ? "if it has TLS, write https://"
                                            : "check whether it has TLS, and so needs --tls-ca or --tls-cert");
}

/// The body of a 200 reply.
base::Result<std::string> ask(const std::string& url, const std::string& path,
                              const std::function<httplib::Result(httplib::Client&)>& send) {
  const std::string server = url.substr(0, url.find_last_not_of('/') + 1);
  const size_t scheme_end = server.find("://");
  if (server.contains('@'))
    return base::bad_usage("--server takes no user or password").fix("use --user and --password-file");
  if (scheme_end != std::string::npos && !server.starts_with("http://") && !server.starts_with("https://")) {
    return base::bad_usage("'{}' is not an HTTP address", url).fix("write http://HOST:PORT");
  }
  const bool has_scheme = scheme_end != std::string::npos;
  WT_ASSIGN(const base::Address address, base::Address::parse(server.substr(has_scheme ? scheme_end + 3 : 0)));
  const Login& login = command_login();
  const bool expects_tls = !login.ca.empty() || !login.cert.empty();
  const bool exposes_password = !login.password.empty() && !is_loopback(address.host);
  if (expects_tls && server.starts_with("http://") && exposes_password) {
    return base::bad_usage("the password would go to {} without TLS", url).fix("write https://");
  }
  httplib::Client client((expects_tls || exposes_password) && !has_scheme ? "https://" + server : server, login.cert,
                         login.key);
  if (!client.is_valid())
    return base::bad_usage("--tls-cert and --tls-key are not a certificate and its key").fix("give PEM files");
  if (!login.ca.empty()) client.set_ca_cert_path(login.ca);
  if (!login.password.empty()) client.set_basic_auth(login.user, login.password);
  client.set_connection_timeout(kConnectSeconds);
  client.set_read_timeout(kAnswerSeconds);
  const httplib::Result reply = send(client);
  if (!reply) return unanswered(url, reply.error());
  if (reply->status == base::http::kOk) return reply->body;
  const base::Json answer = base::Json::parse(reply->body).value_or(base::Json());
  if (!answer.has("error") || reply->status == base::http::kNotFound) {
    return base::fail("{} answered {} with status {}", url, path, reply->status)
        .fix("check that --server names a Waltide node");
  }
  return base::Failure(
      {reply->status == base::http::kBadRequest ? base::ErrorKind::kUsage : base::ErrorKind::kPermanent,
       answer["error"].text(), answer["fix"].text()});
}

}  // namespace

base::Result<std::string> http_get(const std::string& url, const std::string& path) {
  return ask(url, path, [&](httplib::Client& client) { return client.Get(path); });
}

base::Result<base::Json> http_act(const std::string& url, const std::string& path, const base::Json& request) {
  WT_ASSIGN(const std::string body, ask(url, path, [&](httplib::Client& client) {
              return client.Post(path, request.dump(), "application/json");
            }));
  base::Result<base::Json> answer = base::Json::parse(body);
  if (!answer)
    return base::fail("{} answered {} with something other than JSON", url, path)
        .fix("check that --server names a Waltide node");
  return answer;
}

}  // namespace app
