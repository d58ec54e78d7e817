#include "app/cli/common/node_client.h"

#include <optional>

#include "app/node/credentials.h"
#include "base/net/address.h"
#include "base/net/http_client.h"
#include "base/net/http_status.h"
#include "base/net/url.h"
#include "base/text/encoding.h"

namespace app {
namespace {

/// It covers the name lookup and the TLS handshake too.
constexpr base::Seconds kNodeConnectTimeout{5};

base::Failure unanswered(const std::string& url, base::HttpReply::Cause cause) {
  using enum base::HttpReply::Cause;
  if (cause == kUntrustedServer) {
    return base::fail("the certificate of {} is not trusted, or does not name that host", url)
        .fix("name its authority with --tls-ca");
  }
  if (cause == kBadClientCertificate)
    return base::bad_usage("--tls-cert and --tls-key are not a certificate and its key").fix("give PEM files");
  if (cause == kUnreachable) {
    return base::transient("no Waltide answers at {}", url).fix("start one, or name its --http address with --server");
  }
  return base::transient("{} has given no answer", url)
      .fix("{}", url.starts_with("http://") ? "if it has TLS, write https://"
                                            : "check whether it has TLS, and so needs --tls-ca or --tls-cert");
}

/// SCHEME://HOST:PORT for a value of --server, which may leave the scheme to be chosen here.
base::Result<std::string> node_origin(const std::string& url, const Login& login) {
  if (url.contains('@'))
    return base::bad_usage("--server takes no user or password").fix("use --user and --password-file");
  const std::string server = url.substr(0, url.find_last_not_of('/') + 1);
  const bool has_scheme = server.contains("://");
  const std::optional<base::Url> parsed = base::Url::parse(has_scheme ? server : "http://" + server);
  if (parsed && !parsed->is_http())
    return base::bad_usage("'{}' is not an HTTP address", url).fix("write http://HOST:PORT");
  if (!parsed || parsed->port.value_or(0) == 0 || parsed->path != "/" || !parsed->query.empty())
    return base::bad_usage("'{}' is not an address", url).fix("write HOST:PORT, such as 127.0.0.1:8470");
  const bool expects_tls = !login.ca.empty() || !login.cert.empty();
  const bool exposes_password = !login.password.empty() && !base::is_loopback(parsed->host);
  const std::string scheme = !has_scheme && (expects_tls || exposes_password) ? "https" : parsed->scheme;
  if (scheme == "http" && expects_tls && exposes_password)
    return base::bad_usage("the password would go to {} without TLS", url).fix("write https://");
  return scheme + "://" + base::Address{parsed->host, *parsed->port}.text();
}

/// The body of a 200 reply. It fills in the request's URL and login.
base::Result<std::string> ask(const std::string& url, const std::string& path, base::HttpRequest request,
                              base::Seconds timeout) {
  const Login& login = command_login();
  WT_ASSIGN(const std::string origin, node_origin(url, login));
  request.url = origin + path;
  if (!login.password.empty()) {
    base::append_base64(request.headers.emplace_back("Authorization", "Basic ").second,
                        login.user + ":" + login.password);
  }
  WT_ASSIGN(base::HttpReply reply, base::HttpClient::call(std::move(request), kNodeConnectTimeout, timeout,
                                                          {.ca = login.ca, .cert = login.cert, .key = login.key}));
  if (reply.status == 0) return unanswered(url, reply.cause);
  if (reply.status == base::http::kOk) return std::move(reply.body);
  const base::Json answer = base::Json::parse(reply.body).value_or(base::Json());
  if (!answer.has("error") || reply.status == base::http::kNotFound) {
    return base::fail("{} answered {} with status {}", url, path, reply.status)
        .fix("check that --server names a Waltide node");
  }
  return base::Failure({reply.status == base::http::kBadRequest ? base::ErrorKind::kUsage : base::ErrorKind::kPermanent,
                        answer["error"].text(), answer["fix"].text()});
}

}  // namespace

base::Result<std::string> http_get(const std::string& url, const std::string& path) {
  return ask(url, path, {.method = "GET"}, kNodeAnswerTimeout);
}

base::Result<base::Json> http_act(const std::string& url, const std::string& path, const base::Json& request,
                                  base::Seconds timeout) {
  base::HttpRequest post{.method = "POST", .headers = {{"Content-Type", "application/json"}}, .body = request.dump()};
  WT_ASSIGN(const std::string body, ask(url, path, std::move(post), timeout));
  base::Result<base::Json> answer = base::Json::parse(body);
  if (!answer)
    return base::fail("{} answered {} with something other than JSON", url, path)
        .fix("check that --server names a Waltide node");
  return answer;
}

}  // namespace app
