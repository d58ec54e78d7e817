#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/clock.h"

namespace base {

/// Time and threads, as the drivers of state machines see them, so that a simulator can take their place. Tasks run
/// one at a time on one thread, and never inside the call that schedules them.
class Scheduler {
 public:
  using Task = std::function<void()>;

  /// Destroying it cancels the task, if that has not begun.
  class Timer {
   public:
    virtual ~Timer() = default;
  };

  /// Work in one queue never waits for work in another.
  enum class WorkQueue {
    kSync,        ///< Short work that clients wait for. Several pieces run at once.
    kBackground,  ///< Long work, one piece at a time and in order.
    kLookup,      ///< Waiting for a name server.
  };

  virtual ~Scheduler() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual int64_t unix_ms() const = 0;

  /// The only call that other threads may make.
  virtual void post(Task task) = 0;
  [[nodiscard]] virtual std::unique_ptr<Timer> at(Instant when, Task task) = 0;
  /// Runs `work`, which may block, on another thread, and then `done` as a task.
  virtual void offload(WorkQueue queue, Task work, Task done) = 0;
};

}  // namespace base
