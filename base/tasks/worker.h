#pragma once

#include <functional>
#include <stop_token>

#include "base/tasks/worker_status.h"

namespace base {

/// A source or a sink.
class Worker {
 public:
  virtual ~Worker() = default;

  /// Works, and recovers from its own failures, until `stop` is requested. Called once, on a thread of its own.
  virtual void run(std::stop_token stop) = 0;

  /// Called from any thread.
  [[nodiscard]] virtual WorkerStatus status() const = 0;
};

/// Sleeps, and returns false early if `stop` is requested.
bool sleep_for(const std::stop_token& stop, Millis duration);

void sleep_until_stopped(const std::stop_token& stop);

/// Calls `attempt` again and again until `stop` is requested, posting its errors. A transient error is retried with a
/// short backoff, and any other every few seconds, so that work goes on by itself once someone has fixed the cause.
void supervise(const std::stop_token& stop, StatusBoard& board, const std::function<Result<>()>& attempt);

}  // namespace base
