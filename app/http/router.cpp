#include "app/http/router.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "app/http/reply.h"
#include "base/net/http_status.h"
#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace app {
namespace {

HttpServer::Handler route_index(const HttpServer::Routes& routes) {
  base::Json get = base::Json::array();
  get.push("/v1");
  base::Json post = base::Json::array();
  for (const auto& [path, handler] : routes.get) {
    if (!path.starts_with("/console/")) get.push(path);
  }
  for (const auto& [path, handler] : routes.post) post.push(path);
  return [reply = json_reply(base::Json::object({{"get", get}, {"post", post}}))](const std::string&) { return reply; };
}

std::vector<std::string> with_machine_name(std::vector<std::string> names) {
  char machine[256] = {};
  ::gethostname(machine, sizeof machine - 1);
  names.emplace_back(machine);
  return names;
}

bool has_body_of_unknown_size(const RequestHead& request) {
  return request.may_have_body() && (!request.content_length || request.headers.contains("transfer-encoding") ||
                                     request.headers.contains("content-encoding"));
}

std::string query_as_json(std::string query) {
  std::ranges::replace(query, '+', ' ');
  base::Json parameters = base::Json::object();
  for (const std::string_view pair : base::split(query, '&')) {
    const std::string_view key = pair.substr(0, pair.find('='));
    if (key.empty()) continue;
    parameters.set(base::percent_decoded(key),
                   base::percent_decoded(pair.substr(std::min(key.size() + 1, pair.size()))));
  }
  return parameters.dump();
}

void read_basic_authorization(std::string_view header, HttpServer::Credentials& claim) {
  const size_t space = header.find(' ');
  std::string pair;
  if (space != std::string_view::npos && base::to_lower(header.substr(0, space)) == "basic" &&
      base::append_from_base64(pair, base::trim(header.substr(space))) && pair.contains(':')) {
    claim.user = pair.substr(0, pair.find(':'));
    claim.password = pair.substr(pair.find(':') + 1);
  }
}

}  // namespace

Router::Router(const std::string& listen_host, HttpServer::Routes routes)
    : routes_(std::move(routes)), guard_(listen_host, with_machine_name(routes_.names)) {
  routes_.get.insert_or_assign("/v1", route_index(routes_));
}

std::optional<HttpServer::Reply> Router::refusal(const RequestHead& request, HttpServer::Credentials peer) const {
  if (has_body_of_unknown_size(request)) {
    return error_reply(base::http::kLengthRequired,
                       base::fail("the request's size is not stated").fix("send Content-Length, and no encoding"));
  }
  const auto header = [&](const char* name) { return request.header(name); };
  if (const std::optional<base::Error> foreign = guard_.refusal({request.method, request.path, header}))
    return error_reply(base::http::kForbidden, base::Failure(*foreign));
  return authorize(request, std::move(peer));
}

std::optional<HttpServer::Reply> Router::authorize(const RequestHead& request, HttpServer::Credentials claim) const {
  using enum HttpServer::Permission;
  const auto listed = routes_.needs.find(request.path);
  const auto needed = listed != routes_.needs.end() ? listed->second : request.method == "POST" ? kAdminister : kRead;
  if (!routes_.identify || needed == kNone) return std::nullopt;
  read_basic_authorization(request.header("Authorization"), claim);
  if (routes_.is_throttled && routes_.is_throttled(claim)) {
    return error_reply(
        base::http::kTooManyRequests,
        base::fail("too many logins as this user have failed").fix("check the password, and try again shortly"));
  }
  const std::optional<HttpServer::Permission> held = routes_.identify(claim);
  if (!held) {
    return error_reply(base::http::kUnauthorised,
                       base::fail("this node needs a valid user and password").fix("give --user and --password-file"));
  }
  if (*held >= needed) return std::nullopt;
  return error_reply(base::http::kForbidden,
                     base::fail("this needs the role {}", needed == kRead ? "reader or admin" : "admin")
                         .fix("an admin can give it with `waltide user alter`"));
}

HttpServer::Reply Router::dispatch(const RequestHead& request, const std::string& body) const {
  const bool is_post = request.method == "POST";
  const auto& handlers = is_post ? routes_.post : routes_.get;
  const auto route = handlers.find(request.path);
  if (route == handlers.end() || (request.may_have_body() && !is_post))
    return error_reply(base::http::kNotFound, base::fail("there is no such route").fix("GET /v1 lists them"));
  if (!is_post) return route->second(query_as_json(request.query));
  // A browser lets another site's page post a form or plain text here, but not JSON.
  const std::string type = base::to_lower(request.header("Content-Type"));
  if (base::trim(std::string_view(type).substr(0, type.find(';'))) == kJsonType) return route->second(body);
  return error_reply(base::http::kUnsupportedType,
                     base::fail("the request is not marked as JSON").fix("send Content-Type: {}", kJsonType));
}

}  // namespace app
