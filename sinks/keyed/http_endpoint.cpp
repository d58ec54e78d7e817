#include "sinks/keyed/http_endpoint.h"

namespace sinks::keyed {
namespace {

constexpr int kMaxConnections = 8;
constexpr base::Seconds kRequestTimeout{120};

}  // namespace

using base::HttpReply;
using base::HttpRequest;
using base::Result;

Result<std::unique_ptr<HttpEndpoint>> HttpEndpoint::open(std::string title, std::string base_url,
                                                         const base::TlsFiles& tls, std::stop_token stop) {
  WT_ASSIGN(auto client, base::HttpClient::create(kMaxConnections, kRequestTimeout, tls));
  client->keep_whole_replies();
  return std::unique_ptr<HttpEndpoint>(
      new HttpEndpoint(std::move(title), std::move(base_url), std::move(client), std::move(stop)));
}

Result<HttpReply> HttpEndpoint::call(HttpRequest request) {
  std::vector<HttpRequest> one;
  one.push_back(std::move(request));
  WT_ASSIGN(std::vector<HttpReply> replies, call_all(std::move(one), 1));
  return std::move(replies.front());
}

Result<std::vector<HttpReply>> HttpEndpoint::call_all(std::vector<HttpRequest> requests, size_t at_once) {
  std::vector<HttpReply> replies(requests.size());
  const Result<> outcome = run(requests, at_once, replies);
  if (outcome) return replies;
  for (size_t tag = 0; tag < requests.size(); ++tag) client_->cancel(tag);
  return base::Failure(outcome.error());
}

Result<> HttpEndpoint::run(std::vector<HttpRequest>& requests, size_t at_once, std::vector<HttpReply>& replies) {
  const std::stop_callback waker(stop_, [this] { client_->wake(); });
  for (size_t started = 0, ended = 0; ended < requests.size();) {
    if (stop_.stop_requested()) return base::transient("stopped");
    for (; started < requests.size() && started - ended < at_once; ++started) {
      requests[started].url.insert(0, base_url_);
      WT_TRY(client_->start(started, std::move(requests[started])));
    }
    WT_TRY(client_->wait(base::now() + base::Seconds(1)));
    WT_ASSIGN(auto finished, client_->advance());
    for (auto& [tag, reply] : finished) {
      if (reply.status == 0) return no_reply(reply);
      replies[tag] = std::move(reply);
      ++ended;
    }
  }
  return {};
}

base::Failure HttpEndpoint::no_reply(const HttpReply& reply) const {
  if (reply.cause == HttpReply::Cause::kUntrustedServer) {
    return base::fail("cannot reach {}: {}", title_, reply.failure)
        .fix("use the host name in its certificate, and name the authority that signed that with `tls: {{ca: FILE}}`");
  }
  if (reply.cause == HttpReply::Cause::kBadClientCertificate)
    return base::fail("cannot reach {}: {}", title_, reply.failure).fix("check `cert` and `key` under `tls`");
  return base::transient("cannot reach {}: {}", title_, reply.failure)
      .fix("check that it is running, and the scheme, host and port in its URL");
}

}  // namespace sinks::keyed
