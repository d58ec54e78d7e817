#include "app/http/reply.h"

#include <fmt/format.h>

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

std::string serialize_reply(const HttpServer::Reply& reply, const RequestHead& request) {
  const bool compresses =
      !reply.body.empty() && is_compressible(reply.type) && request.header("Accept-Encoding").contains("gzip");
  const std::string compressed = compresses ? broker::compress(broker::Compression::kGzip, reply.body) : "";
  const std::string& body = compresses ? compressed : reply.body;
  std::string bytes = fmt::format("HTTP/1.1 {} {}\r\n{}Content-Type: {}\r\nContent-Length: {}\r\n", reply.status,
                                  reason_phrase(reply.status), kCommonHeaders, reply.type, body.size());
  if (compresses) bytes += "Content-Encoding: gzip\r\n";
  if (reply.status == base::http::kUnauthorised)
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

HttpServer::Handler action(std::function<base::Result<base::Json>(const base::Json& request)> act) {
  return [act = std::move(act)](const std::string& body) {
    const base::Result<base::Json> request = base::Json::parse(body);
    return json_reply(request && request->type() == base::Json::Type::kObject
                          ? act(*request)
                          : base::bad_usage("the request is not a JSON object"));
  };
}

}  // namespace app
