#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/clock.h"

namespace broker {

/// A token bucket that can go into debt: the bytes that a user has moved, against those that its rate has allowed. Both
/// are running totals, so that each connection can wait for its own turn while others add to the debt. No I/O.
class ByteAccount {
 public:
  /// How much unused time is kept for a burst.
  static constexpr base::Seconds kBurst{1};

  /// `rate` is in bytes a second, from 1 up.
  ByteAccount(int64_t rate, base::Instant now)
      : rate_(static_cast<double>(rate)), allowed_(burst()), updated_at_(now) {}

  /// Credits the time up to `now` at the rate so far, and then takes the new one.
  void advance(int64_t rate, base::Instant now) {
    allowed_ += rate_ * seconds(now - updated_at_);
    rate_ = static_cast<double>(rate);
    allowed_ = std::min(allowed_, charged_ + burst());
    updated_at_ = now;
  }

  void charge(uint64_t bytes) { charged_ += static_cast<double>(bytes); }
  [[nodiscard]] double charged() const { return charged_; }

  /// How long it takes until the rate has allowed what charged() once was. It fits a response's throttle time.
  [[nodiscard]] base::Millis time_to_allow(double total) const {
    const double wait_ms = std::ceil((std::min(total, charged_) - allowed_) / rate_ * std::milli::den);
    return base::Millis(static_cast<int64_t>(std::clamp<double>(wait_ms, 0, INT32_MAX)));
  }

  /// Whether a new account would be no different.
  [[nodiscard]] bool is_settled(base::Instant now) const {
    return allowed_ + rate_ * seconds(now - updated_at_) >= charged_ + burst();
  }

 private:
  static double seconds(std::chrono::duration<double> time) { return time.count(); }
  [[nodiscard]] double burst() const { return rate_ * seconds(kBurst); }

  double rate_;
  double charged_ = 0;
  double allowed_;
  base::Instant updated_at_;
};

}  // namespace broker
