#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace base {

/// Takes the place of the clocks and of threads, so that sources and sinks can run on one thread, in an order that a
/// seed decides. For that they read the time through clock.h, and start threads and wait only through Task, Async,
/// wait_until() and sleep_for(). They hold no mutex while they call their database, the log or an endpoint.
class Simulation {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  /// Null in the product.
  static inline Simulation* current = nullptr;

  virtual ~Simulation() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual int64_t unix_ms() const = 0;
  /// Runs `work` as a new thread of the caller's process.
  virtual void spawn(std::function<void()> work) = 0;
  /// Lets other threads run until the deadline, or until `is_ready` says so. It may be called from any of them.
  virtual void block(Instant deadline, const std::function<bool()>& is_ready) = 0;
};

}  // namespace base
