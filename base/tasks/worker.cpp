#include "base/tasks/worker.h"

#include <condition_variable>

namespace base {
namespace {

constexpr Millis kFirstBackoff{100};
constexpr Millis kLongestBackoff{2000};
constexpr Millis kFailedPause{5000};
/// An attempt that lasted this long was working, so the backoff starts over.
constexpr Seconds kHealthyAttempt{5};

}  // namespace

bool sleep_for(const std::stop_token& stop, Millis duration) {
  std::mutex mutex;
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex);
  never_notified.wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

void sleep_until_stopped(const std::stop_token& stop) {
  while (sleep_for(stop, std::chrono::hours(1))) {
  }
}

void supervise(const std::stop_token& stop, StatusBoard& board, const std::function<Result<>()>& attempt) {
  Millis backoff = kFirstBackoff;
  while (!stop.stop_requested()) {
    const Instant started = now();
    const Result<> outcome = attempt();
    if (outcome || stop.stop_requested()) continue;
    board.set_error(outcome.error());
    if (now() - started > kHealthyAttempt) backoff = kFirstBackoff;
    sleep_for(stop, outcome.error().kind == ErrorKind::kTransient ? backoff : kFailedPause);
    backoff = std::min(backoff * 2, kLongestBackoff);
  }
}

}  // namespace base
