#pragma once

#include <chrono>
#include <cstdint>

#include "base/simulation.h"

namespace base {

using Millis = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;

/// A time on the monotonic clock. State machines are handed one and never read a clock themselves.
using Instant = std::chrono::steady_clock::time_point;

inline Instant now() {
  return Simulation::current == nullptr ? std::chrono::steady_clock::now() : Simulation::current->now();
}

/// Milliseconds since 1970 on the wall clock, for timestamps only.
inline int64_t unix_ms() {
  if (Simulation::current != nullptr) return Simulation::current->unix_ms();
  return std::chrono::duration_cast<Millis>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace base
