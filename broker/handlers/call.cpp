#include "broker/handlers/call.h"

#include "base/text/text.h"

namespace broker {
namespace {

using controller::Resource;

constexpr size_t kMaxQuotedBytes = 300;

Answer<> check(const Call& call, Operation operation, Resource resource, std::string_view name, ErrorCode code,
               std::string_view kind) {
  if (call.access == nullptr || call.access->allows(call.caller, operation, resource, name)) return {};
  return reject(code, "User {} lacks the right '{}' on {} {}. An admin gives it with Waltide's `acl add`.",
                call.caller.user, controller::operation_name(operation), kind, base::abbreviate(name, kMaxQuotedBytes));
}

}  // namespace

Answer<> Call::check_topic(Operation operation, std::string_view topic) const {
  return check(*this, operation, Resource::kTopic, topic, ErrorCode::kTopicAuthorizationFailed, "topic");
}

Answer<> Call::check_group(Operation operation, std::string_view group) const {
  return check(*this, operation, Resource::kGroup, group, ErrorCode::kGroupAuthorizationFailed, "group");
}

Answer<> Call::check_transactional_id(Operation operation, std::string_view id) const {
  return check(*this, operation, Resource::kTransactionalId, id, ErrorCode::kTransactionalIdAuthorizationFailed,
               "transactional id");
}

Answer<> Call::check_cluster(Operation operation) const {
  return check(*this, operation, Resource::kCluster, controller::kClusterResource,
               ErrorCode::kClusterAuthorizationFailed, "cluster");
}

int32_t Call::allowed_of(int32_t operations, Resource resource, std::string_view name) const {
  for (int8_t bit = 0; access != nullptr && bit <= std::to_underlying(Operation::kDescribeTokens); ++bit) {
    if (!access->allows(caller, static_cast<Operation>(bit), resource, name)) operations &= ~(1 << bit);
  }
  return operations;
}

}  // namespace broker
