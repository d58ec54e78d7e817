#include "base/text/text.h"
#include "broker/handlers/admin.h"
#include "broker/protocol/quota_messages.h"

namespace broker {
namespace {

using QuotaMatch = DescribeClientQuotasRequest::Match;

Answer<> check_quota_filter(const DescribeClientQuotasRequest& request) {
  std::set<std::string_view> types;
  for (const auto& [type, match, name] : request.components) {
    if (type.empty() || !types.insert(type).second)
      return reject(ErrorCode::kInvalidRequest, "Name each type of entity once.");
    if (type != kUserEntity && type != "client-id" && type != "ip")
      return reject(ErrorCode::kUnsupportedVersion, "'{}' is no type of entity.", base::abbreviate(type, 100));
    if (match < QuotaMatch::kExact || match > QuotaMatch::kAny || name.has_value() != (match == QuotaMatch::kExact))
      return reject(ErrorCode::kInvalidRequest, "Match an entity by its name, or else the default or any, with none.");
  }
  return {};
}

bool selects_entity(const DescribeClientQuotasRequest& request, const QuotaEntity& entity) {
  if (request.components.empty()) return !request.strict;
  return std::ranges::all_of(request.components, [&](const auto& component) {
    return component.type == entity.type && (component.match == QuotaMatch::kAny || component.name == entity.name);
  });
}

void handle(Services& services, const Call& call, DescribeClientQuotasRequest& request) {
  DescribeClientQuotasResponse response;
  set_error(response, check_quota_filter(request));
  set_error(response, call.check_cluster(Operation::kDescribeConfigs));
  if (response.error != ErrorCode::kNone) return call.reply(response);
  response.entries.emplace();
  for (const auto& [user, quota] : services.metadata.quotas().by_user) {
    const QuotaEntity entity = QuotaEntity::of_user(user);
    if (!selects_entity(request, entity)) continue;
    auto& entry = response.entries->emplace_back(std::vector{entity});
    for (const controller::Direction direction : controller::kDirections) {
      if (const std::optional<int64_t> rate = quota[direction])
        entry.values.push_back({std::string(quota_key(direction)), static_cast<double>(*rate)});
    }
  }
  call.reply(response);
}

}  // namespace

const Api kDescribeClientQuotasApi = api_of<DescribeClientQuotasRequest, handle>();

}  // namespace broker
