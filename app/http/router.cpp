#include "app/http/router.h"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "app/http/reply.h"
#include "base/net/http_status.h"
#include "base/net/url.h"
#include "base/text/command_text.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace app {
namespace {

/// Anyone may send one, so they must not use up the memory for large bodies.
constexpr uint64_t kMaxLoginBytes = 16 << 10;

HttpServer::Handler route_index(const HttpServer::Routes& routes) {
  base::Json get = base::Json::array();
  get.push("/v1");
  base::Json post = base::Json::array();
  for (const auto& [path, handler] : routes.get) {
    if (!path.starts_with("/console/")) get.push(path);
  }
  for (const auto& [path, handler] : routes.post) post.push(path);
  for (const auto& [path, handler] : routes.login_get) get.push(path);
  for (const auto& [path, handler] : routes.login_post) post.push(path);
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

base::Json query_as_json(std::string query) {
  std::ranges::replace(query, '+', ' ');
  base::Json parameters = base::Json::object();
  for (const std::string_view pair : base::split(query, '&')) {
    const std::string_view key = pair.substr(0, pair.find('='));
    if (key.empty()) continue;
    parameters.set(base::percent_decoded(key),
                   base::percent_decoded(pair.substr(std::min(key.size() + 1, pair.size()))));
  }
  return parameters;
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

HttpServer::Reply missing_role(const std::string& user, HttpServer::Permission needed) {
  const bool is_read = needed == HttpServer::Permission::kRead;
  const std::string command = base::waltide_command("user alter {} --role {}", user, is_read ? "reader" : "admin");
  return error_reply(base::http::kForbidden, base::fail("this needs the role {}", is_read ? "reader or admin" : "admin")
                                                 .fix("an admin can give it with `{}`", command));
}

std::string content_type_of(const RequestHead& request) {
  const std::string type = base::to_lower(request.header("Content-Type"));
  return std::string(base::trim(std::string_view(type).substr(0, type.find(';'))));
}

/// A browser lets another site's page post a form or plain text here, but not JSON.
bool is_marked_as_json(const RequestHead& request) { return content_type_of(request) == kJsonType; }

/// A DELETE may come without a body, but only a service takes one.
bool is_get(const RequestHead& request) { return request.method == "GET" || request.method == "HEAD"; }

}  // namespace

Router::Router(const std::string& listen_host, HttpServer::Routes routes)
    : routes_(std::move(routes)), guard_(listen_host, with_machine_name(routes_.names)) {
  routes_.get.insert_or_assign("/v1", route_index(routes_));
}

HttpServer::Permission Router::needed_for(const RequestHead& request) const {
  using enum HttpServer::Permission;
  if (login_handler(request) != nullptr) return kNone;
  const auto listed = routes_.needs.find(request.path);
  const auto needed = listed != routes_.needs.end() ? listed->second : request.method == "POST" ? kAdminister : kRead;
  // Otherwise anyone could have a large body buffered.
  return needed == kNone && request.may_have_body() ? kRead : needed;
}

const HttpServer::LoginHandler* Router::login_handler(const RequestHead& request) const {
  if (!is_get(request) && request.method != "POST") return nullptr;
  const auto& handlers = request.method == "POST" ? routes_.login_post : routes_.login_get;
  const auto route = handlers.find(request.path);
  return route == handlers.end() ? nullptr : &route->second;
}

const std::pair<const std::string, HttpServer::Service>* Router::service_for(const RequestHead& request) const {
  const auto found = routes_.services.find(request.encoded_path.substr(0, request.encoded_path.find('/', 1)));
  return found == routes_.services.end() ? nullptr : &*found;
}

std::optional<HttpServer::Reply> Router::refusal_of_anyone(const RequestHead& request) const {
  if (has_body_of_unknown_size(request)) {
    return error_reply(base::http::kLengthRequired,
                       base::fail("the request's size is not stated").fix("send Content-Length, and no encoding"));
  }
  if (login_handler(request) != nullptr && request.content_length.value_or(0) > kMaxLoginBytes)
    return error_reply(base::http::kTooLarge, base::fail("the request is larger than {} KiB", kMaxLoginBytes >> 10));
  const auto header = [&](const char* name) { return request.header(name); };
  if (const std::optional<base::Error> foreign = guard_.refusal({request.method, request.path, header}))
    return error_reply(base::http::kForbidden, base::Failure(*foreign));
  return std::nullopt;
}

Router::Sender Router::admit(const RequestHead& request, HttpServer::Credentials peer) const {
  read_basic_authorization(request.header("Authorization"), peer);
  peer.cookies = request.header("Cookie");
  peer.forwarded_for = request.header("X-Forwarded-For");
  if (request.header("Origin").starts_with("https://")) peer.is_encrypted = true;
  Sender sender{std::move(peer), {.refusal = refusal_of_anyone(request)}};
  const HttpServer::Permission needed = needed_for(request);
  if (sender.caller.refusal || needed == HttpServer::Permission::kNone) return sender;
  sender.caller = routes_.identify ? routes_.identify(sender.credentials)
                                   : HttpServer::Caller{.permission = HttpServer::Permission::kAdminister};
  if (!sender.caller.refusal && sender.caller.permission < needed && service_for(request) == nullptr)
    sender.caller.refusal = missing_role(sender.caller.user, needed);
  return sender;
}

bool Router::may_change_something(const RequestHead& request) const {
  return request.method == "POST" && routes_.post.contains(request.path) &&
         needed_for(request) == HttpServer::Permission::kAdminister;
}

HttpServer::Reply Router::answer(const RequestHead& request, const Sender& sender, const std::string& body) const {
  if (const auto* service = service_for(request)) {
    return service->second({request.method, std::string_view(request.encoded_path).substr(service->first.size()),
                            query_as_json(request.query), content_type_of(request),
                            [&](std::string_view name) { return request.header(name); }, body, sender.credentials,
                            sender.caller});
  }
  HttpServer::OnReply on_reply;
  if (routes_.record && may_change_something(request))
    on_reply = routes_.record({request.path, body, sender.credentials, sender.caller});
  HttpServer::Reply reply;
  try {
    reply = sender.caller.refusal ? *sender.caller.refusal : dispatch(request, sender, body);
  } catch (const std::exception& error) {
    reply = internal_error(error);
  }
  if (on_reply) on_reply(reply);
  return reply;
}

HttpServer::Reply Router::dispatch(const RequestHead& request, const Sender& sender, const std::string& body) const {
  using enum HttpServer::Permission;
  const bool is_post = request.method == "POST";
  const auto& handlers = is_post ? routes_.post : routes_.get;
  const auto route = handlers.find(request.path);
  const HttpServer::LoginHandler* login = login_handler(request);
  if ((route == handlers.end() && login == nullptr) || (!is_get(request) && !is_post))
    return error_reply(base::http::kNotFound, base::fail("there is no such route").fix("GET /v1 lists them"));
  if (is_post && !is_marked_as_json(request)) {
    return error_reply(base::http::kUnsupportedType,
                       base::fail("the request is not marked as JSON").fix("send Content-Type: {}", kJsonType));
  }
  const std::string query = is_post ? "" : query_as_json(request.query).dump();
  const std::string& argument = is_post ? body : query;
  if (login != nullptr) return (*login)(sender.credentials, argument);
  if (sender.caller.permission == kRead && routes_.is_for_admins && routes_.is_for_admins(request.path, argument))
    return missing_role(sender.caller.user, kAdminister);
  return route->second(argument);
}

}  // namespace app
