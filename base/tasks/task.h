#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "base/clock.h"

namespace base {

/// What a task waits for before its next step. The first to happen ends the wait, as do wake() and stop().
struct Wait {
  Instant until = Instant::max();
  int descriptor = -1;  ///< To become readable. It must stay open until the next step.
};

/// Work that runs in steps on the process's thread pool, and takes no thread while it waits between them. A step may
/// block. The pool has a thread for each core, and one more for each step that has been running for a while, so a task
/// that is stuck holds back no other.
class Task {
 public:
  struct Context {
    std::stop_token stop;
    /// Has the next step run soon. Any thread may call it, even after the task has ended.
    std::function<void()> wake;
  };
  /// Returns what to wait for, or nothing once the task is finished. It should finish soon after a stop is requested.
  using Step = std::function<std::optional<Wait>(const Context&)>;

  /// The first step runs soon. A pool thread is named `name` while it runs a step.
  Task(std::string name, Step step);
  /// Stops it, and waits until it has ended.
  ~Task();
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  /// These are for any thread, and do not wait.
  void wake();
  void stop();
  [[nodiscard]] bool is_stopping() const;
  [[nodiscard]] bool has_ended() const;

 private:
  class Pool;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace base
