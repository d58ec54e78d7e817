#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/quotas/byte_account.h"
#include "controller/metadata/quotas.h"

namespace broker {

using controller::Direction;

/// A broker's accounts of the users that have quotas. All of a user's connections share them. No I/O.
class QuotaAccounts {
 public:
  /// The account, brought up to date. Null if the user has no limit.
  ByteAccount* find(const controller::Quotas& quotas, const std::string& user, Direction direction, base::Instant now);
  /// Frees the accounts that owe nothing and have been idle.
  void forget_settled(base::Instant now);
  /// True at most once a minute for each user.
  bool is_time_to_report(const std::string& user, base::Instant now);

  [[nodiscard]] size_t size() const { return produce_.size() + fetch_.size(); }

 private:
  std::map<std::string, ByteAccount> produce_;
  std::map<std::string, ByteAccount> fetch_;
  std::map<std::string, base::Instant> reported_at_;
};

/// How long one connection must wait, as in KIP-219: a request is served at once, and the next waits until the rate has
/// allowed all that its user had moved by then. So a user's connections take turns. No I/O.
class ClientThrottle {
 public:
  /// Both outlive it. A change to `quotas` takes effect at once, also on a wait that has begun.
  ClientThrottle(QuotaAccounts& accounts, const controller::Quotas& quotas) : accounts_(accounts), quotas_(quotas) {}

  /// Call before each produce or fetch. A connection's first takes over its user's debt, so reconnecting gains nothing.
  void begin(std::string_view user, Direction direction, base::Instant now);
  /// Gives the wait that follows.
  base::Millis charge(Direction direction, uint64_t bytes, base::Instant now);
  /// What is left of the wait.
  base::Millis wait(base::Instant now);

  [[nodiscard]] std::optional<int64_t> limit(Direction direction) const;
  [[nodiscard]] const std::string& user() const { return user_; }

 private:
  ByteAccount* account(Direction direction, base::Instant now);

  QuotaAccounts& accounts_;
  const controller::Quotas& quotas_;
  std::string user_;
  /// For each direction that the connection has used, the total that it waits for. Zero once that is reached.
  std::map<Direction, double> awaited_;
};

}  // namespace broker
