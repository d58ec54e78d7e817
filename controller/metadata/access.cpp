#include "controller/metadata/access.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/net/address.h"
#include "base/text/text.h"

namespace controller {
namespace {

using enum Operation;

constexpr size_t kMaxNameBytes = 255;

bool implies(Operation allowed, Operation asked) {
  if (asked == kDescribe) return allowed == kRead || allowed == kWrite || allowed == kDelete || allowed == kAlter;
  return asked == kDescribeConfigs && allowed == kAlterConfigs;
}

bool is_plain(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::none_of(name, [](unsigned char letter) { return letter < ' ' || letter == '\x7f'; });
}

/// Visits the ACLs that are about the caller.
void for_each_acl(const std::set<Acl>& acls, const Caller& caller, const auto& visit) {
  for (const std::string_view user : {std::string_view(caller.user), std::string_view("*")}) {
    const std::string principal = fmt::format("{}{}", kUserPrefix, user);
    for (auto acl = acls.lower_bound({principal}); acl != acls.end() && acl->principal == principal; ++acl) {
      if (acl->host == "*" || base::canonical_ip(acl->host) == caller.host) visit(*acl);
    }
  }
}

}  // namespace

const base::ScramCredential* User::credential(base::ScramHash hash) const {
  const auto found = std::ranges::find(credentials, hash, &base::ScramCredential::hash);
  return found == credentials.end() ? nullptr : &*found;
}

std::string_view operation_name(Operation operation) {
  constexpr std::array kNames = {"unknown",
                                 "any",
                                 "all",
                                 "read",
                                 "write",
                                 "create",
                                 "delete",
                                 "alter",
                                 "describe",
                                 "cluster-action",
                                 "describe-configs",
                                 "alter-configs",
                                 "idempotent-write",
                                 "create-tokens",
                                 "describe-tokens"};
  return kNames.at(std::to_underlying(operation));
}

bool Acl::covers(std::string_view resource_name) const {
  return pattern == Pattern::kPrefixed ? resource_name.starts_with(name) : name == "*" || name == resource_name;
}

bool AclFilter::selects(const Acl& acl) const {
  const bool has_name = pattern == Pattern::kMatch ? !name || acl.covers(*name)
                                                   : name.value_or(acl.name) == acl.name &&
                                                         (pattern == Pattern::kAny || pattern == acl.pattern);
  return has_name && (resource == Resource::kAny || resource == acl.resource) &&
         principal.value_or(acl.principal) == acl.principal && host.value_or(acl.host) == acl.host &&
         (operation == kAny || operation == acl.operation) &&
         (permission == Permission::kAny || permission == acl.permission);
}

Decided<> validate(const Acl& acl) {
  constexpr auto kInvalid = Refusal::Kind::kInvalidRequest;
  if (acl.resource < Resource::kTopic || acl.resource > Resource::kUser || acl.operation < kAll ||
      acl.operation > kDescribeTokens || (acl.pattern != Pattern::kLiteral && acl.pattern != Pattern::kPrefixed) ||
      (acl.permission != Permission::kAllow && acl.permission != Permission::kDeny)) {
    return refuse(kInvalid, "An ACL needs one kind of resource, one pattern type, one operation and one permission.");
  }
  if (!acl.principal.starts_with(kUserPrefix) || !is_plain(acl.principal.substr(kUserPrefix.size()))) {
    return refuse(kInvalid, "An ACL's principal is User:NAME, or User:* for all.");
  }
  if (!is_plain(acl.name) || !is_plain(acl.host)) {
    return refuse(kInvalid, "An ACL's resource and host each need a name of up to {} bytes, or *.", kMaxNameBytes);
  }
  if (acl.host != "*" && !base::canonical_ip(acl.host))
    return refuse(kInvalid, "An ACL's host is one IP address, or *. A name or a range would never match.");
  if (acl.resource == Resource::kCluster && acl.name != kClusterResource) {
    return refuse(kInvalid, "The cluster's name in an ACL is {}.", kClusterResource);
  }
  return {};
}

Decided<> validate_user_name(std::string_view name) {
  if (name == kBuiltInUser) {
    return refuse(Refusal::Kind::kInvalidRequest, "User {} is built in, and its password is the cluster's secret.",
                  name);
  }
  // HTTP Basic authentication ends a user name at the first colon.
  if (is_plain(name) && name != "*" && !name.contains(':') && name == base::trim(name)) return {};
  return refuse(Refusal::Kind::kInvalidRequest, "A user's name has 1 to {} bytes and no colon, and is not *.",
                kMaxNameBytes);
}

const User* Access::find_user(std::string_view name) const {
  const auto found = users.find(name);
  return found == users.end() ? nullptr : &found->second;
}

bool Access::allows(const Caller& caller, Operation operation, Resource resource, std::string_view name) const {
  if (caller.user.empty()) return false;
  const User* user = find_user(caller.user);
  if (caller.user == kBuiltInUser || (user != nullptr && user->role == Role::kAdmin)) return true;
  bool allowed = false;
  bool denied = false;
  for_each_acl(acls, caller, [&](const Acl& acl) {
    if (acl.resource != resource || !acl.covers(name)) return;
    const bool names_it = acl.operation == kAll || acl.operation == operation;
    denied |= acl.permission == Permission::kDeny && names_it;
    allowed |= acl.permission == Permission::kAllow && (names_it || implies(acl.operation, operation));
  });
  return allowed && !denied;
}

bool Access::allows_some_write(const Caller& caller) const {
  bool found = false;
  for_each_acl(acls, caller, [&](const Acl& acl) {
    // No topic name has a space, so this example stands for the topics under a prefix that have no ACL of their own.
    const std::string example = acl.pattern == Pattern::kPrefixed ? acl.name + " " : acl.name;
    found = found || (acl.resource == Resource::kTopic && allows(caller, kWrite, Resource::kTopic, example));
  });
  return found;
}

}  // namespace controller
