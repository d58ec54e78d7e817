#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "base/clock.h"

namespace broker {

/// Slows the guessing of passwords. Each user has a few wrong ones in hand at each client address, and gains one a
/// second. So those who guess lock nobody out at another address. Thread-safe.
class LoginThrottle {
 public:
  static constexpr int kSpareFailures = 10;
  static constexpr base::Seconds kPerFailure{1};

  /// How many of those have been used up. At kSpareFailures or more, a login is refused unchecked.
  [[nodiscard]] int64_t failures(const std::string& host, std::string_view user, base::Instant now) const;
  void note_failure(const std::string& host, std::string_view user, base::Instant now);

 private:
  mutable std::mutex mutex_;
  /// When all failures will have been made up for, by a hash of the address and the user.
  std::unordered_map<std::string, base::Instant> clear_at_;
  size_t sweep_at_ = 0;
};

}  // namespace broker
