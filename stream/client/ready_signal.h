#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>

#include "base/tasks/wait.h"

namespace stream {

/// Tells the owner of a reader, producer or group member that polling it would give something. It runs on a thread of
/// the client's, so it must be quick, and must not call the client. It may be empty.
using OnReady = std::function<void()>;

/// Wakes the one thread that polls a queue. That thread clears the signal, looks into the queue, and waits if it found
/// nothing. Thread-safe.
class ReadySignal {
 public:
  explicit ReadySignal(OnReady on_ready = {}) : on_ready_(std::move(on_ready)) {}

  void raise() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(raised_, true)) return;
    changed_.notify_one();
    if (on_ready_) on_ready_();
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    raised_ = false;
  }

  /// False if the deadline came first.
  bool wait_until(base::Instant deadline) {
    std::unique_lock lock(mutex_);
    return base::now() < deadline && base::wait_until(changed_, lock, deadline, [this] { return raised_; });
  }

  /// After this returns, `on_ready` is not running and is never called again.
  void detach() {
    const std::scoped_lock lock(mutex_);
    on_ready_ = {};
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool raised_ = false;
  OnReady on_ready_;
};

}  // namespace stream
