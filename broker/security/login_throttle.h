#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "base/clock.h"

namespace broker {

/// Slows password guessing with a token bucket for each user and client address: a few failures are allowed at once,
/// and then one a second. So an attacker cannot lock out a user at another address. Thread-safe.
class LoginThrottle {
 public:
  static constexpr int kSpareFailures = 10;
  static constexpr base::Seconds kPerFailure{1};

  /// How many of the allowed failures are used up. At kSpareFailures or more, a login is refused unchecked.
  [[nodiscard]] int64_t failures(const std::string& host, std::string_view user, base::Instant now) const;
  void note_failure(const std::string& host, std::string_view user, base::Instant now);

 private:
  mutable std::mutex mutex_;
  /// When each bucket will be full again, by a hash of the address and the user.
  std::unordered_map<std::string, base::Instant> clear_at_;
  size_t sweep_at_ = 0;
};

}  // namespace broker
