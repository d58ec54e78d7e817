#include "sinks/hook/deliver/circuit_breaker.h"

#include <algorithm>

namespace sinks::hook {
namespace {

constexpr int64_t kFailuresOfADownEndpoint = 5;
constexpr base::Seconds kLongestProbePause{1};
/// A start that comes up to this late does not delay the next, or coarse timers would hold a high rate below its limit.
constexpr base::Millis kTimerTolerance{3};

void postpone(std::atomic<base::Instant>& turn, base::Instant until) {
  for (base::Instant seen = turn.load(); seen < until && !turn.compare_exchange_weak(seen, until);) {
  }
}

}  // namespace

void CircuitBreaker::set_share(double share) {
  spacing_ = std::chrono::ceil<std::chrono::nanoseconds>(pacing_.spacing / share);
}

bool CircuitBreaker::endpoint_down() const { return telling_failures_ >= kFailuresOfADownEndpoint; }

std::optional<base::Instant> CircuitBreaker::opens_at() const {
  if (running_ >= (endpoint_down() ? 1 : pacing_.concurrency)) return std::nullopt;
  const base::Instant opens = endpoint_down() ? std::max(closed_until_, next_probe_) : closed_until_;
  return pacing_.strict_turn ? std::max(opens, pacing_.strict_turn->load()) : opens;
}

bool CircuitBreaker::start(base::Instant now) {
  if (opens_at().value_or(base::Instant::max()) > now) return false;
  if (pacing_.strict_turn) {
    base::Instant turn = pacing_.strict_turn->load();
    if (turn > now || !pacing_.strict_turn->compare_exchange_strong(turn, now + pacing_.spacing)) return false;
  }
  ++running_;
  closed_until_ = std::max(closed_until_, now - kTimerTolerance) + spacing_;
  return true;
}

void CircuitBreaker::replied(base::Instant now) {
  --running_;
  if (pacing_.strict_turn) postpone(*pacing_.strict_turn, now + pacing_.spacing);
}

void CircuitBreaker::succeeded(base::Instant now) {
  replied(now);
  telling_failures_ = 0;
  failed_probes_ = 0;
}

void CircuitBreaker::failed(const FailedAttempt& failed_attempt, bool is_news, base::Instant now) {
  replied(now);
  if (is_news) ++telling_failures_;
  if (failed_attempt.whole_endpoint) closed_until_ = std::max(closed_until_, now + failed_attempt.wait);
  if (failed_attempt.whole_endpoint && pacing_.strict_turn) postpone(*pacing_.strict_turn, now + failed_attempt.wait);
  if (endpoint_down() && running_ == 0) next_probe_ = now + backoff(++failed_probes_, kLongestProbePause, 0);
}

}  // namespace sinks::hook
