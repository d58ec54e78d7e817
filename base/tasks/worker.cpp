#include "base/tasks/worker.h"

#include <algorithm>
#include <condition_variable>

#include "base/tasks/wait.h"

namespace base {
namespace {

constexpr Millis kFirstBackoff{100};
constexpr Millis kLongestBackoff{2000};
constexpr Millis kFailedPause{5000};
/// An attempt that lasted this long was working, so the backoff starts over.
constexpr Seconds kHealthyAttempt{5};

}  // namespace

Millis RetryBackoff::after(const Error& error, Instant started) {
  if (now() - started > kHealthyAttempt) last_ = {};
  last_ = std::clamp(2 * last_, kFirstBackoff, kLongestBackoff);
  return error.kind == ErrorKind::kTransient ? last_ : kFailedPause;
}

bool sleep_for(const std::stop_token& stop, Millis duration) {
  std::mutex mutex;
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex);
  wait_until(never_notified, lock, stop, now() + duration, [] { return false; });
  return !stop.stop_requested();
}

void sleep_until_stopped(const std::stop_token& stop) {
  while (sleep_for(stop, std::chrono::hours(1))) {
  }
}

void supervise(const std::stop_token& stop, StatusBoard& board, const std::function<Result<>()>& attempt) {
  RetryBackoff backoff;
  while (!stop.stop_requested()) {
    const Instant started = now();
    const Result<> outcome = attempt();
    if (outcome || stop.stop_requested()) continue;
    board.set_error(outcome.error());
    sleep_for(stop, backoff.after(outcome.error(), started));
  }
}

}  // namespace base
