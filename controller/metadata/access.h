#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/crypto/scram.h"
#include "controller/metadata/refusal.h"

/// Users, and what they may do. The enumerations of ACLs have Kafka's numbers.
namespace controller {

/// The administrator whose password is the cluster's secret. The nodes' own clients log in as this.
inline constexpr std::string_view kBuiltInUser = "waltide";
inline constexpr std::string_view kClusterResource = "kafka-cluster";
inline constexpr std::string_view kUserPrefix = "User:";

inline constexpr size_t kMaxUsers = 10'000;
inline constexpr size_t kMaxAcls = 100'000;

enum class Role : uint8_t {
  kClient,  ///< May do what its ACLs allow, and over HTTP use only the schema registry.
  kReader,  ///< May also look at everything over HTTP.
  kAdmin,   ///< May do anything.
};

struct User {
  Role role = Role::kClient;
  std::vector<base::ScramCredential> credentials;

  /// Null if it has none of that kind.
  [[nodiscard]] const base::ScramCredential* credential(base::ScramHash hash) const;
  void fields(auto& io) { io(role, credentials); }
};

enum class Resource : int8_t { kUnknown, kAny, kTopic, kGroup, kCluster, kTransactionalId, kDelegationToken, kUser };
enum class Pattern : int8_t { kUnknown, kAny, kMatch, kLiteral, kPrefixed };
enum class Permission : int8_t { kUnknown, kAny, kDeny, kAllow };
enum class Operation : int8_t {
  kUnknown,
  kAny,
  kAll,
  kRead,
  kWrite,
  kCreate,
  kDelete,
  kAlter,
  kDescribe,
  kClusterAction,
  kDescribeConfigs,
  kAlterConfigs,
  kIdempotentWrite,
  kCreateTokens,
  kDescribeTokens,
};

/// As in describe-configs.
std::string_view operation_name(Operation operation);

struct Acl {
  std::string principal;  ///< User:NAME, or User:* for all.
  Resource resource = Resource::kUnknown;
  std::string name;
  Pattern pattern = Pattern::kLiteral;
  std::string host = "*";
  Operation operation = Operation::kUnknown;
  Permission permission = Permission::kAllow;

  [[nodiscard]] bool covers(std::string_view resource_name) const;
  auto operator<=>(const Acl&) const = default;
  /// In the order of Kafka's messages.
  void fields(auto& io) { io(resource, name, pattern, principal, host, operation, permission); }
};

struct AclFilter {
  Resource resource = Resource::kAny;
  std::optional<std::string> name;
  Pattern pattern = Pattern::kAny;
  std::optional<std::string> principal;
  std::optional<std::string> host;
  Operation operation = Operation::kAny;
  Permission permission = Permission::kAny;

  [[nodiscard]] bool selects(const Acl& acl) const;
  void fields(auto& io) { io(resource, name, pattern, principal, host, operation, permission); }
};

Decided<> validate(const Acl& acl);
Decided<> validate_user_name(std::string_view name);

/// Who asks, and from which IP address.
struct Caller {
  std::string user;
  std::string host;
  bool operator==(const Caller&) const = default;
  void fields(auto& io) { io(user, host); }
};

struct Access {
  std::map<std::string, User, std::less<>> users;
  std::set<Acl> acls;

  /// Null if there is none.
  [[nodiscard]] const User* find_user(std::string_view name) const;
  /// As in Kafka: some ACL must allow it, and none deny it.
  [[nodiscard]] bool allows(const Caller& caller, Operation operation, Resource resource, std::string_view name) const;
  /// Whether there can be a topic that the caller may write to.
  [[nodiscard]] bool allows_some_write(const Caller& caller) const;
};

}  // namespace controller
