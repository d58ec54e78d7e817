#include "app/api/session_routes.h"

#include <array>
#include <utility>

#include "app/http/reply.h"
#include "app/http/request_keys.h"
#include "base/net/http_status.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr const char* kSignInPath = "/v1/sign-in";
constexpr const char* kSignOutPath = "/v1/sign-out";

Json identity_json(const Authenticator::Identity& identity, bool authenticates = true) {
  constexpr std::array<std::string_view, 3> kRoleByPermission = {"client", "reader", "admin"};
  const HttpServer::Caller& caller = identity.caller;
  const bool is_known = !caller.user.empty() && !caller.refusal;
  return Json::object({{"authentication", authenticates},
                       {"user", is_known ? Json(caller.user) : Json()},
                       {"role", is_known ? Json(kRoleByPermission.at(std::to_underlying(caller.permission))) : Json()},
                       {"method", is_known ? Json(identity.method) : Json()},
                       {"expires_ms", identity.session ? Json(identity.session->expires_ms) : Json()},
                       {"ended", identity.session_end.empty() ? Json() : Json(identity.session_end)}});
}

HttpServer::Reply describe_session(const Authenticator* authenticator, const HttpServer::Credentials& sender) {
  if (authenticator == nullptr) return json_reply(identity_json({}, false));
  const Authenticator::Identity identity = authenticator->identify(sender);
  const std::optional<HttpServer::Reply>& refusal = identity.caller.refusal;
  return refusal && refusal->status == base::http::kUnavailable ? *refusal : json_reply(identity_json(identity));
}

Result<Json> session_request(const Authenticator* authenticator, const std::string& body,
                             const std::vector<std::string>& texts) {
  WT_ASSIGN(Json request, parse_request(body));
  WT_TRY(expect_keys(request, texts));
  for (const std::string& key : texts) {
    if (request[key].type() != Json::Type::kString) return base::bad_usage("the request has no '{}' as text", key);
  }
  if (authenticator != nullptr) return request;
  return base::fail("this node has no authentication, so nobody signs in").fix("turn it on with --secret-file");
}

std::optional<HttpServer::Reply> sign_in_refusal(const HttpServer::Caller& caller) {
  if (caller.refusal && caller.refusal->status == base::http::kUnauthorised)
    return error_reply(base::http::kUnauthorised, base::fail("the user or the password is wrong"));
  if (caller.refusal || caller.permission != HttpServer::Permission::kNone) return caller.refusal;
  return error_reply(base::http::kForbidden,
                     base::fail("the user {} has the role client, which may not use the console", caller.user)
                         .fix("sign in as another user, or ask an admin for the role reader"));
}

HttpServer::Reply serve_sign_in(Authenticator* authenticator, AuditLog& log, HttpServer::Credentials sender,
                                const std::string& body) {
  const Result<Json> request = session_request(authenticator, body, {"user", "password"});
  if (!request) return json_reply(request);
  sender.user = (*request)["user"].text();
  sender.password = (*request)["password"].text();
  const Authenticator::Identity identity = authenticator->sign_in(sender);
  const AuditEntry entry = audit_entry_of(kSignInPath, {}, identity.caller.user, sender);
  if (const std::optional<HttpServer::Reply> refusal = sign_in_refusal(identity.caller)) {
    log.refuse(entry, *refusal);
    return *refusal;
  }
  // The new cookie replaces any other, whose session could then no longer be signed out of.
  authenticator->sign_out(sender);
  HttpServer::Reply reply = json_reply(identity_json(identity));
  log.finish(log.begin(entry), reply);
  if (identity.session) reply.cookie = authenticator->cookie().set(*identity.session, sender.is_encrypted);
  return reply;
}

HttpServer::Reply serve_sign_out(Authenticator* authenticator, AuditLog& log, const HttpServer::Credentials& sender,
                                 const std::string& body) {
  if (const Result<Json> request = session_request(authenticator, body, {}); !request) return json_reply(request);
  HttpServer::Reply reply = json_reply(Json::object());
  if (const std::string user = authenticator->sign_out(sender); !user.empty())
    log.finish(log.begin(audit_entry_of(kSignOutPath, {}, user, sender)), reply);
  reply.cookie = authenticator->cookie().clear(sender.is_encrypted);
  return reply;
}

}  // namespace

void add_session_routes(HttpServer::Routes& routes, Authenticator* authenticator, AuditLog& log) {
  using Credentials = HttpServer::Credentials;
  if (authenticator != nullptr)
    routes.identify = [authenticator](const Credentials& claim) { return authenticator->identify(claim).caller; };
  routes.login_get["/v1/session"] = [authenticator](const Credentials& sender, const std::string&) {
    return describe_session(authenticator, sender);
  };
  routes.login_post[kSignInPath] = [authenticator, &log](const Credentials& sender, const std::string& body) {
    return serve_sign_in(authenticator, log, sender, body);
  };
  routes.login_post[kSignOutPath] = [authenticator, &log](const Credentials& sender, const std::string& body) {
    return serve_sign_out(authenticator, log, sender, body);
  };
}

}  // namespace app
