#include "app/api/access_routes.h"

#include <algorithm>
#include <array>

#include "app/http/request_keys.h"
#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "controller/messages.h"

namespace app {
namespace {

using base::bad_usage;
using base::Json;
using base::Result;
using controller::Acl;
using controller::EditUser;
using Permission = HttpServer::Permission;

constexpr size_t kLeastPasswordBytes = 8;
constexpr size_t kMostPasswordBytes = 1024;
/// In the order of their enumerations.
constexpr std::array<std::string_view, 3> kRoles = {"client", "reader", "admin"};
constexpr std::array<std::string_view, 8> kResources = {
    "", "", "topic", "group", "cluster", "transactional-id", "delegation-token", "user"};

std::optional<controller::User> find_user(const broker::Node& node, const std::string& name) {
  std::optional<controller::User> user;
  node.inspect_access([&](const controller::Access& access) {
    if (const controller::User* found = access.find_user(name)) user = *found;
  });
  return user;
}

Json user_json(const std::string& name, const controller::User& user) {
  Json mechanisms = Json::array();
  for (const base::ScramCredential& credential : user.credentials)
    mechanisms.push(base::mechanism_name(credential.hash));
  return Json::object({{"name", name}, {"role", kRoles.at(std::to_underlying(user.role))}, {"mechanisms", mechanisms}});
}

Result<Json> list_users(broker::Node& node, const Json& /*request*/) {
  Json users = Json::array();
  node.inspect_access([&](const controller::Access& access) {
    for (const auto& [name, user] : access.users) users.push(user_json(name, user));
  });
  return Json::object({{"users", users}});
}

template <EditUser::Action kAction>
Result<Json> edit_user(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"name", "role", "password"}));
  EditUser change{kAction, request["name"].text()};
  if (const auto valid = controller::validate_user_name(change.name); !valid)
    return bad_usage("{}", valid.error().message);
  const bool exists = find_user(node, change.name).has_value();
  if (exists && kAction == EditUser::Action::kCreate) {
    return base::fail("user {} exists already", change.name)
        .fix("choose another name, or give it a new password with `{}`",
             base::waltide_command("user alter {} --new-password", change.name));
  }
  if (!exists && kAction != EditUser::Action::kCreate) {
    return base::fail("there is no user {}", change.name).fix("`{}` shows them", base::waltide_command("user list"));
  }
  if (request.has("role")) {
    const auto* role = std::ranges::find(kRoles, request["role"].text());
    if (role == kRoles.end()) return bad_usage("'role' must be client, reader or admin");
    change.role = static_cast<controller::Role>(role - kRoles.begin());
  }
  if (request.has("password")) {
    const std::string& password = request["password"].text();
    if (password.size() < kLeastPasswordBytes || password.size() > kMostPasswordBytes || password.contains('\0')) {
      return bad_usage("a password is text of {} to {} bytes", kLeastPasswordBytes, kMostPasswordBytes);
    }
    for (const base::ScramHash hash : base::kScramHashes)
      change.credentials.push_back(base::ScramCredential::of_password(hash, password));
  }
  WT_TRY(node.edit(change));
  const std::optional<controller::User> user = find_user(node, change.name);
  return user ? user_json(change.name, *user) : Json::object({{"name", change.name}});
}

Json acls_json(const auto& acls) {
  Json all = Json::array();
  for (const Acl& acl : acls) {
    all.push(Json::object({{"user", acl.principal.substr(controller::kUserPrefix.size())},
                           {"deny", acl.permission == controller::Permission::kDeny},
                           {"operation", controller::operation_name(acl.operation)},
                           {"resource", kResources.at(std::to_underlying(acl.resource))},
                           {"name", acl.name},
                           {"prefix", acl.pattern == controller::Pattern::kPrefixed},
                           {"host", acl.host}}));
  }
  return Json::object({{"acls", all}});
}

Result<Json> list_acls(broker::Node& node, const Json& /*request*/) {
  std::set<Acl> acls;
  node.inspect_access([&](const controller::Access& access) { acls = access.acls; });
  return acls_json(acls);
}

Result<Acl> acl_of(const Json& entry) {
  WT_TRY(expect_keys(entry, {"user", "operation", "resource", "name", "host"}, {"deny", "prefix"}));
  Acl acl{.principal = fmt::format("{}{}", controller::kUserPrefix, entry["user"].text()),
          .resource = static_cast<controller::Resource>(std::ranges::find(kResources, entry["resource"].text()) -
                                                        kResources.begin()),
          .name = entry["name"].text(),
          .pattern = entry["prefix"].boolean() ? controller::Pattern::kPrefixed : controller::Pattern::kLiteral,
          .host = entry.has("host") ? entry["host"].text() : "*",
          .permission = entry["deny"].boolean() ? controller::Permission::kDeny : controller::Permission::kAllow};
  if (acl.resource == controller::Resource::kCluster) acl.name = controller::kClusterResource;
  std::vector<std::string> names;
  for (auto number = std::to_underlying(controller::Operation::kAll);
       number <= std::to_underlying(controller::Operation::kDescribeTokens); ++number) {
    const auto operation = static_cast<controller::Operation>(number);
    if (names.emplace_back(controller::operation_name(operation)) == entry["operation"].text())
      acl.operation = operation;
  }
  if (acl.operation == controller::Operation::kUnknown) {
    return bad_usage("'{}' is no operation", entry["operation"].text())
        .fix("{}", base::spelling_advice(entry["operation"].text(), names));
  }
  if (const auto valid = controller::validate(acl); !valid) return bad_usage("{}", valid.error().message);
  return acl;
}

/// Replies with the ACLs that it has added or removed.
template <bool kHold>
Result<Json> edit_acls(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"acls"}));
  if (request["acls"].items().empty()) return bad_usage("the request lists no 'acls'");
  controller::EditAcls change{.hold = kHold};
  for (const Json& entry : request["acls"].items()) {
    WT_ASSIGN(change.acls.emplace_back(), acl_of(entry));
  }
  bool has_all = true;
  node.inspect_access([&](const controller::Access& access) {
    has_all = std::ranges::all_of(change.acls, [&](const Acl& acl) { return access.acls.contains(acl); });
  });
  // Otherwise a typo would leave an ACL in force that the user believes to be removed.
  if (!kHold && !has_all)
    return base::fail("there is no such ACL, so none was removed")
        .fix("`{}` shows them", base::waltide_command("acl list"));
  WT_TRY(node.edit(change));
  return acls_json(change.acls);
}

}  // namespace

void add_access_routes(HttpServer::Routes& routes, broker::Node* node) {
  const auto add = [&](std::map<std::string, HttpServer::Handler>& method, const char* path,
                       Result<Json> (*act)(broker::Node&, const Json&)) {
    routes.needs[path] = Permission::kAdminister;
    method[path] = action([node, act](const Json& request) -> Result<Json> {
      if (node != nullptr) return act(*node, request);
      return base::fail("this process only runs a pipeline").fix("give --server the HTTP address of a node");
    });
  };
  add(routes.get, "/v1/users", list_users);
  add(routes.post, "/v1/users/create", edit_user<EditUser::Action::kCreate>);
  add(routes.post, "/v1/users/alter", edit_user<EditUser::Action::kAlter>);
  add(routes.post, "/v1/users/delete", edit_user<EditUser::Action::kRemove>);
  add(routes.get, "/v1/acls", list_acls);
  add(routes.post, "/v1/acls/add", edit_acls<true>);
  add(routes.post, "/v1/acls/remove", edit_acls<false>);
}

}  // namespace app
