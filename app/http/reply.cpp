#include "app/http/reply.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "base/net/http_status.h"
#include "broker/log/compression.h"

namespace app {
namespace {

constexpr std::string_view kCommonHeaders =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cache-Control: no-store\r\n"
    "Connection: close\r\n";

bool is_compressible(std::string_view type) {
  return type.starts_with("text/") || type.starts_with(kJsonType) || type.starts_with("image/svg+xml");
}

}  // namespace

HttpServer::Reply error_reply(int status, base::Failure failure) {
  const base::Error error = std::move(failure).error();
  return {status, base::Json::object({{"error", error.message}, {"fix", error.fix}}).dump() + "\n", kJsonType};
}

HttpServer::Reply internal_error(const std::exception& error) {
  base::log_error("an HTTP request has failed: {}", error.what());
  return error_reply(base::http::kInternalError, base::fail("the request has failed").fix("see the node's log"));
}

std::string serialize_reply(const HttpServer::Reply& reply, const RequestHead& request) {
  const bool compresses =
      !reply.body.empty() && is_compressible(reply.type) && request.header("Accept-Encoding").contains("gzip");
  const std::string compressed = compresses ? broker::compress(broker::Compression::kGzip, reply.body) : "";
  const std::string& body = compresses ? compressed : reply.body;
  std::string bytes = fmt::format("HTTP/1.1 {} {}\r\n{}Content-Type: {}\r\nContent-Length: {}\r\n", reply.status,
                                  reason_phrase(reply.status), kCommonHeaders, reply.type, body.size());
  if (compresses) bytes += "Content-Encoding: gzip\r\n";
  if (!reply.cookie.empty()) bytes += fmt::format("Set-Cookie: {}\r\n", reply.cookie);
  // A browser answers the challenge with a prompt of its own, and the console has a page for signing in.
  if (reply.status == base::http::kUnauthorised && request.header("X-Requested-With") != "waltide-console")
    bytes += "WWW-Authenticate: Basic realm=\"Waltide\", charset=\"UTF-8\"\r\n";
  if (reply.status == base::http::kTooManyRequests) bytes += "Retry-After: 1\r\n";
  bytes += "\r\n";
  if (request.method != "HEAD") bytes += body;
  return bytes;
}

HttpServer::Reply json_reply(const base::Result<base::Json>& answer) {
  if (answer) return {base::http::kOk, answer->dump() + "\n", kJsonType};
  const base::ErrorKind kind = answer.error().kind;
  const int status = kind == base::ErrorKind::kUsage       ? base::http::kBadRequest
                     : kind == base::ErrorKind::kTransient ? base::http::kUnavailable
                                                           : base::http::kConflict;
  return error_reply(status, base::Failure(answer.error()));
}

base::Result<base::Json> parse_request(const std::string& body) {
  base::Result<base::Json> request = base::Json::parse(body);
  if (request && request->type() == base::Json::Type::kObject) return request;
  return base::bad_usage("the request is not a JSON object");
}

HttpServer::Handler action(std::function<base::Result<base::Json>(const base::Json& request)> act) {
  return [act = std::move(act)](const std::string& body) {
    const base::Result<base::Json> request = parse_request(body);
    return json_reply(request ? act(*request) : request);
  };
}

}  // namespace app
