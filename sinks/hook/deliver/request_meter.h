#pragma once

#include <array>
#include <deque>
#include <optional>

#include "base/clock.h"
#include "sinks/hook/status.h"

namespace sinks::hook {

/// What keeps a hook's waiting events from being sent.
enum class Bottleneck {
  kNone,
  kReplies,    ///< It may not run more requests at once, or has nothing else to send.
  kKeyOrder,   ///< They wait for earlier events of their keys.
  kRateLimit,  ///< The hook's own, or the one that its kind of endpoint has.
  kBatchWait,
  kBackoff,
};

/// Keeps how long a hook's recent requests took, and what its time went to. It does no I/O.
class RequestMeter {
 public:
  void add_request(std::chrono::microseconds elapsed, bool has_failed, base::Instant now);
  /// From `now` until the next call, the hook waits for this.
  void wait_for(Bottleneck bottleneck, base::Instant now);

  /// Of the last minute. Nothing if no request has ended in it.
  [[nodiscard]] std::optional<RequestTimes> times(base::Instant now) const;
  /// What took more than half of the last seconds. kNone if nothing did.
  [[nodiscard]] Bottleneck bottleneck() const;

 private:
  struct Sample {
    base::Instant ended;
    std::chrono::microseconds elapsed;
    bool has_failed;
  };

  std::deque<Sample> samples_;
  /// By bottleneck, its share of the time. Older time counts for less and less.
  std::array<double, static_cast<size_t>(Bottleneck::kBackoff) + 1> shares_{};
  Bottleneck current_ = Bottleneck::kNone;
  std::optional<base::Instant> since_;
};

}  // namespace sinks::hook
