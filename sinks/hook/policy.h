#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/clock.h"

namespace sinks::hook {

/// How fast requests may come.
struct Pacing {
  int concurrency = 1;
  std::chrono::nanoseconds spacing{};  ///< The least time between two starts, for all of a sink's workers together.
  /// If set, the earliest time of the next request, shared by all sinks that use the endpoint. The spacing then also
  /// applies after each reply.
  std::shared_ptr<std::atomic<base::Instant>> shared_next_start;
};

/// How many events go into one request. One always fits.
struct Batching {
  size_t events = 1;
  size_t bytes = 4 << 20;
  base::Millis wait{};
  size_t singly_up_to = 0;           ///< While no more events than this wait, each goes alone.
  size_t overflow_bytes = SIZE_MAX;  ///< While more than this waits, `bytes` does not count.
  bool splits = true;                ///< A refused batch is halved, to find the event that is to blame.
  bool is_settable = true;           ///< The kind takes the key `batch`.
};

struct Policy {
  Pacing pacing;
  Batching batching;
  base::Millis max_backoff = base::Seconds(30);
  std::optional<base::Millis> give_up_after;
};

}  // namespace sinks::hook
