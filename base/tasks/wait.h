#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/clock.h"

namespace base {

/// Waits on a condition variable until `is_ready`, which it then gives, or until the deadline.
bool wait_until(auto& changed, std::unique_lock<std::mutex>& lock, Instant deadline, const auto& is_ready) {
  if (Simulation::current == nullptr) return changed.wait_until(lock, deadline, is_ready);
  if (is_ready()) return true;
  lock.unlock();
  Simulation::current->block(deadline, is_ready);
  lock.lock();
  return is_ready();
}

/// The same, and it also gives up once `stop` is requested.
bool wait_until(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock, const std::stop_token& stop,
                Instant deadline, const auto& is_ready) {
  if (Simulation::current == nullptr) return changed.wait_until(lock, stop, deadline, is_ready);
  wait_until(changed, lock, deadline, [&] { return stop.stop_requested() || is_ready(); });
  return is_ready();
}

}  // namespace base
