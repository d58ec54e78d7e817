#pragma once

#include <functional>
#include <stop_token>

#include "base/tasks/task.h"
#include "base/tasks/worker_status.h"

namespace base {

/// A source or a sink.
class Worker {
 public:
  virtual ~Worker() = default;

  /// A step of its Task. It works, and recovers from its own failures, until a stop is requested.
  virtual std::optional<Wait> step(const Task::Context& context) = 0;

  /// Called from any thread.
  [[nodiscard]] virtual WorkerStatus status() const = 0;
};

/// A worker that keeps its thread from start to stop.
class BlockingWorker : public Worker {
 public:
  std::optional<Wait> step(const Task::Context& context) final {
    run(context.stop);
    return std::nullopt;
  }

  virtual void run(std::stop_token stop) = 0;
};

/// How long to wait before the next attempt. A transient error gets a short pause that grows, and any other a few
/// seconds, so that work goes on by itself once someone has fixed the cause.
class RetryBackoff {
 public:
  /// The attempt that failed began at `started`.
  Millis after(const Error& error, Instant started);

 private:
  Millis last_{};
};

/// Sleeps, and returns false early if `stop` is requested.
bool sleep_for(const std::stop_token& stop, Millis duration);

void sleep_until_stopped(const std::stop_token& stop);

/// Calls `attempt` repeatedly until `stop` is requested. Each error is reported to `board`, and followed by a
/// RetryBackoff.
void supervise(const std::stop_token& stop, StatusBoard& board, const std::function<Result<>()>& attempt);

}  // namespace base
