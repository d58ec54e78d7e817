#include "controller/metadata/quotas.h"

#include "controller/metadata/proposal.h"

namespace controller {

Quota Quotas::of(std::string_view user) const {
  const auto found = by_user.find(user);
  return found == by_user.end() ? Quota() : found->second;
}

std::optional<int64_t> Quotas::limit(std::string_view user, Direction direction) const {
  if (user == kBuiltInUser) return std::nullopt;
  std::optional<int64_t> rate = of(user)[direction];
  if (!rate) rate = of(kEveryUser)[direction];
  return rate == Quota::kUnlimited ? std::nullopt : rate;
}

Decided<> Proposal::edit_quota(const std::string& user, const QuotaEdit& edit) {
  using enum Refusal::Kind;
  if (user == kBuiltInUser) {
    return refuse(kInvalidRequest, "User {} runs the nodes' own sources and sinks, and is never throttled.", user);
  }
  if (Decided<> valid = validate_user_name(user); !valid && user != kEveryUser) return valid;
  if (!metadata_.is_upgraded()) {
    return refuse(
        kForbidden,
        "Quotas need every node to run this release. Upgrade the others, and start or decommission those that "
        "are down.");
  }
  const Quotas& quotas = metadata_.quotas();
  const Quota before = quotas.of(user);
  Quota quota = before;
  for (const auto& [direction, rate] : edit) {
    if (rate && *rate < 1) return refuse(kInvalidRequest, "A quota is at least one byte a second, not {}.", *rate);
    quota[direction] = rate;
  }
  if (quota == before) return {};
  if (before == Quota() && quotas.by_user.size() + records_.size() >= kMaxQuotas) {
    return refuse(kForbidden, "A cluster has at most {} quotas. Remove some, or set a default.", kMaxQuotas);
  }
  records_.emplace_back(QuotaChanged{user, quota});
  return {};
}

}  // namespace controller
