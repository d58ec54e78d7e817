#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "sinks/database/session_wait.h"

namespace sinks::database {

/// Finds out what a shard's session in the target waits for. The shard's own thread is blocked then, so it asks on
/// another, which exists only during a stall. Thread-safe.
class StallProbe {
 public:
  /// `moved_at` is when the shard last made progress, and must outlive the probe.
  explicit StallProbe(const std::atomic<base::Instant>& moved_at) : moved_at_(moved_at) {}

  /// Sets how to ask about the shard's present session. Null while it has none.
  void watch(InspectSession inspect);

  /// The latest answer about the present stall, if there is one. It starts the asking, and never waits.
  std::optional<SessionWait> finding();

 private:
  void inspect_until_moved(const std::stop_token& stop, const InspectSession& inspect, base::Instant stalled_since);

  const std::atomic<base::Instant>& moved_at_;
  std::mutex mutex_;
  InspectSession inspect_;
  bool is_asking_ = false;
  std::optional<SessionWait> finding_;
  base::Instant found_for_;  ///< The start of the stall that the finding is about.
  std::jthread thread_;
};

}  // namespace sinks::database
