#include "sinks/hook/deliver/circuit_breaker.h"

#include <algorithm>

namespace sinks::hook {
namespace {

constexpr int64_t kFailureThreshold = 5;
constexpr base::Seconds kLongestProbePause{1};
/// A start that comes up to this late does not delay the next, or coarse timers would hold a high rate below its limit.
constexpr base::Millis kTimerTolerance{3};

void postpone(std::atomic<base::Instant>& turn, base::Instant until) {
  for (base::Instant seen = turn.load(); seen < until && !turn.compare_exchange_weak(seen, until);) {
  }
}

}  // namespace

void CircuitBreaker::set_rate_share(double share) {
  spacing_ = std::chrono::ceil<std::chrono::nanoseconds>(pacing_.spacing / share);
}

bool CircuitBreaker::endpoint_down() const { return consecutive_failures_ >= kFailureThreshold; }

std::optional<base::Instant> CircuitBreaker::next_start_at() const {
  if (running_ >= (endpoint_down() ? 1 : pacing_.concurrency)) return std::nullopt;
  const base::Instant earliest_start = endpoint_down() ? std::max(blocked_until_, next_probe_) : blocked_until_;
  return pacing_.shared_next_start ? std::max(earliest_start, pacing_.shared_next_start->load()) : earliest_start;
}

bool CircuitBreaker::start(base::Instant now) {
  if (next_start_at().value_or(base::Instant::max()) > now) return false;
  if (pacing_.shared_next_start) {
    base::Instant turn = pacing_.shared_next_start->load();
    if (turn > now || !pacing_.shared_next_start->compare_exchange_strong(turn, now + pacing_.spacing)) return false;
  }
  ++running_;
  blocked_until_ = std::max(blocked_until_, now - kTimerTolerance) + spacing_;
  return true;
}

void CircuitBreaker::replied(base::Instant now) {
  --running_;
  if (pacing_.shared_next_start) postpone(*pacing_.shared_next_start, now + pacing_.spacing);
}

void CircuitBreaker::succeeded(base::Instant now) {
  replied(now);
  consecutive_failures_ = 0;
  failed_probes_ = 0;
}

void CircuitBreaker::failed(const FailedAttempt& failed_attempt, bool counts_against_endpoint, base::Instant now) {
  replied(now);
  if (counts_against_endpoint) ++consecutive_failures_;
  if (failed_attempt.whole_endpoint) blocked_until_ = std::max(blocked_until_, now + failed_attempt.wait);
  if (failed_attempt.whole_endpoint && pacing_.shared_next_start)
    postpone(*pacing_.shared_next_start, now + failed_attempt.wait);
  if (endpoint_down() && running_ == 0) next_probe_ = now + backoff(++failed_probes_, kLongestProbePause, 0);
}

}  // namespace sinks::hook
