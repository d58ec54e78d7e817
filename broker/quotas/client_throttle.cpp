#include "broker/quotas/client_throttle.h"

namespace broker {
namespace {

constexpr base::Seconds kThrottleReportInterval{60};

}  // namespace

ByteAccount* QuotaAccounts::find(const controller::Quotas& quotas, const std::string& user, Direction direction,
                                 base::Instant now) {
  auto& accounts = direction == Direction::kProduce ? produce_ : fetch_;
  const std::optional<int64_t> rate = quotas.limit(user, direction);
  if (!rate) {
    accounts.erase(user);
    return nullptr;
  }
  ByteAccount& account = accounts.try_emplace(user, *rate, now).first->second;
  account.advance(*rate, now);
  return &account;
}

void QuotaAccounts::forget_settled(base::Instant now) {
  for (auto* accounts : {&produce_, &fetch_})
    std::erase_if(*accounts, [&](const auto& entry) { return entry.second.is_settled(now); });
  std::erase_if(reported_at_, [&](const auto& entry) { return now - entry.second >= kThrottleReportInterval; });
}

bool QuotaAccounts::is_time_to_report(const std::string& user, base::Instant now) {
  const auto [entry, is_new] = reported_at_.try_emplace(user, now);
  if (!is_new && now - entry->second < kThrottleReportInterval) return false;
  entry->second = now;
  return true;
}

void ClientThrottle::begin(std::string_view user, Direction direction, base::Instant now) {
  if (user != user_) {
    user_ = user;
    awaited_.clear();
  }
  const auto [entry, is_first] = awaited_.try_emplace(direction);
  if (const ByteAccount* owed = is_first ? account(direction, now) : nullptr) entry->second = owed->charged();
}

base::Millis ClientThrottle::charge(Direction direction, uint64_t bytes, base::Instant now) {
  ByteAccount* owed = bytes == 0 ? nullptr : account(direction, now);
  if (owed == nullptr) return base::Millis(0);
  owed->charge(bytes);
  awaited_[direction] = owed->charged();
  return wait(now);
}

base::Millis ClientThrottle::wait(base::Instant now) {
  base::Millis longest{0};
  for (auto& [direction, total] : awaited_) {
    const ByteAccount* owed = total == 0 ? nullptr : account(direction, now);
    const base::Millis left = owed == nullptr ? base::Millis(0) : owed->time_to_allow(total);
    if (left == base::Millis(0)) total = 0;
    longest = std::max(longest, left);
  }
  return longest;
}

std::optional<int64_t> ClientThrottle::limit(Direction direction) const {
  return user_.empty() ? std::nullopt : quotas_.limit(user_, direction);
}

ByteAccount* ClientThrottle::account(Direction direction, base::Instant now) {
  return user_.empty() ? nullptr : accounts_.find(quotas_, user_, direction, now);
}

}  // namespace broker
