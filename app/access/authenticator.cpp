#include "app/access/authenticator.h"

#include "app/http/reply.h"
#include "base/net/http_status.h"
#include "base/text/encoding.h"

namespace app {
namespace {

constexpr size_t kSessionIdBytes = 16;
/// For so long after its start, a node that cannot yet judge a session asks the browser to wait.
constexpr base::Millis kStartGrace = base::Seconds(20);

HttpServer::Caller caller_of(const std::string& name, const controller::User& user) {
  using enum HttpServer::Permission;
  return {name, user.role == controller::Role::kAdmin    ? kAdminister
                : user.role == controller::Role::kReader ? kRead
                                                         : kNone};
}

HttpServer::Reply login_needed() {
  return error_reply(base::http::kUnauthorised,
                     base::fail("this node needs a valid user and password").fix("give --user and --password-file"));
}

/// Each password gets a new salt, so this also differs for a user that was deleted and made again.
std::string password_digest(const controller::User& user) {
  std::string keys;
  for (const base::ScramCredential& credential : user.credentials) keys += credential.stored_key;
  std::string digest;
  base::append_base64(digest, base::sha256(keys));
  return digest;
}

}  // namespace

Authenticator::Authenticator(const broker::Node* node,
                             std::shared_ptr<const broker::CredentialProvider> credential_provider,
                             const stream::Client& client, const std::string& data_dir)
    : node_(node),
      credential_provider_(std::move(credential_provider)),
      cookie_(credential_provider_->secret()),
      sign_outs_(client, data_dir, [node] { return node == nullptr || node->ready(); }) {}

std::optional<controller::User> Authenticator::find_user(const std::string& name) const {
  if (name == controller::kBuiltInUser) return controller::User{.role = controller::Role::kAdmin};
  std::optional<controller::User> user;
  if (node_ == nullptr || name.empty()) return user;
  node_->inspect_access([&](const controller::Access& access) {
    if (const controller::User* found = access.find_user(name)) user = *found;
  });
  return user;
}

HttpServer::Caller Authenticator::check_password(const HttpServer::Credentials& claim,
                                                 const std::optional<controller::User>& user) const {
  // An unknown name is not passed on, since it may be a password that was typed in the wrong field.
  const std::string known_name = user ? claim.user : "";
  broker::LoginThrottle& throttle = credential_provider_->throttle();
  if (throttle.failures(claim.host, claim.user, base::now()) >= broker::LoginThrottle::kSpareFailures) {
    return {
        .user = known_name,
        .refusal = error_reply(
            base::http::kTooManyRequests,
            base::fail("too many logins as this user have failed").fix("check the password, and try again shortly"))};
  }
  const base::ScramCredential credential = credential_provider_->any_credential_of(claim.user, user ? &*user : nullptr);
  if (credential.accepts_password(claim.password) && user) return caller_of(claim.user, *user);
  throttle.note_failure(claim.host, claim.user, base::now());
  return {.user = known_name, .refusal = login_needed()};
}

Authenticator::Identity Authenticator::check_session(const Session& session) const {
  const auto ended = [](std::string why) { return Identity{.session_end = std::move(why)}; };
  if (session.expires_ms <= base::unix_ms()) return ended("your session has expired");
  const bool is_loaded = sign_outs_.is_loaded();
  if (sign_outs_.contains(session)) return ended("you have signed out");
  const std::optional<controller::User> user = find_user(session.user);
  const bool has_same_password = user && password_digest(*user) == session.password_digest;
  if (has_same_password && (is_loaded || session.started_ms >= started_ms_))
    return {caller_of(session.user, *user), "session", session};
  if (!is_loaded && base::unix_ms() - started_ms_ < kStartGrace.count()) {
    return {
        {.refusal = error_reply(base::http::kUnavailable, base::fail("this node is starting").fix("wait a moment"))}};
  }
  if (!user) return ended(fmt::format("the user {} has been deleted", session.user));
  if (!has_same_password) return ended(fmt::format("the password of {} has been changed", session.user));
  return ended("this node has restarted, and cannot check your session until the cluster is available");
}

Authenticator::Identity Authenticator::identify(const HttpServer::Credentials& claim) const {
  Identity identity;
  if (const std::optional<Session> session = cookie_.read(claim.cookies)) {
    identity = check_session(*session);
    if (identity.session_end.empty()) return identity;
  }
  if (!claim.user.empty()) {
    identity.caller = check_password(claim, find_user(claim.user));
    identity.method = "password";
  } else if (const auto user = find_user(claim.certified); user && claim.certified != controller::kBuiltInUser) {
    identity.caller = caller_of(claim.certified, *user);
    identity.method = "certificate";
  } else {
    identity.caller.refusal = login_needed();
  }
  return identity;
}

Authenticator::Identity Authenticator::sign_in(const HttpServer::Credentials& claim) const {
  const std::optional<controller::User> user = find_user(claim.user);
  const HttpServer::Caller caller = check_password(claim, user);
  if (caller.refusal || !user) return {caller};
  const int64_t now_ms = base::unix_ms();
  return {caller, "session",
          Session{base::random_hex(kSessionIdBytes), claim.user, password_digest(*user), now_ms,
                  now_ms + base::Millis(Session::kLifetime).count()}};
}

std::string Authenticator::sign_out(const HttpServer::Credentials& claim) {
  const std::optional<Session> session = cookie_.read(claim.cookies);
  if (!session || session->expires_ms <= base::unix_ms() || sign_outs_.contains(*session)) return "";
  sign_outs_.add(*session);
  return session->user;
}

}  // namespace app
