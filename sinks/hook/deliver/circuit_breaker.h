#pragma once

#include "sinks/hook/failed_attempt.h"
#include "sinks/hook/policy.h"

namespace sinks::hook {

/// Decides when an endpoint may get another request. It does no I/O.
///
/// The endpoint counts as down after several failures in a row. A failed retry of a single event does not count,
/// because the event is the more likely cause. While the endpoint is down it gets one probe request at a time, slowing
/// to one a second. Any success ends that.
class CircuitBreaker {
 public:
  explicit CircuitBreaker(Pacing pacing) : pacing_(std::move(pacing)), spacing_(pacing_.spacing) {}

  /// Lets this worker use only that part, above zero and up to one, of the sink's rate.
  void set_rate_share(double share);

  /// The earliest time for the next request. Nothing while a request has to end first.
  [[nodiscard]] std::optional<base::Instant> next_start_at() const;
  [[nodiscard]] bool endpoint_down() const;
  [[nodiscard]] int concurrency() const { return pacing_.concurrency; }

  /// False if no request may start now. After true, the caller must call succeeded(), failed() or cancelled().
  bool start(base::Instant now);
  void succeeded(base::Instant now);
  void failed(const FailedAttempt& failed_attempt, bool counts_against_endpoint, base::Instant now);
  void cancelled() { --running_; }

 private:
  void replied(base::Instant now);

  Pacing pacing_;
  std::chrono::nanoseconds spacing_;
  int running_ = 0;
  int64_t consecutive_failures_ = 0;  ///< This and the next count since the last success.
  int64_t failed_probes_ = 0;
  base::Instant blocked_until_;
  base::Instant next_probe_;
};

}  // namespace sinks::hook
