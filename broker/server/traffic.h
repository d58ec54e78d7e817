#pragma once

#include <atomic>
#include <cstdint>

namespace broker {

/// What Kafka clients have asked of this process. Any thread may read it.
struct Traffic {
  std::atomic<int64_t> connections = 0;  ///< Open now.
  std::atomic<uint64_t> requests = 0;
  std::atomic<uint64_t> received_bytes = 0;
  std::atomic<uint64_t> sent_bytes = 0;
  /// These two lag by a few seconds.
  std::atomic<uint64_t> fetch_sessions = 0;
  std::atomic<uint64_t> fetch_session_evictions = 0;

  struct Throttling {
    std::atomic<uint64_t> requests = 0;  ///< Those after which a client had to wait.
    std::atomic<uint64_t> milliseconds = 0;
  };
  Throttling throttled_produces;
  Throttling throttled_fetches;
};

inline Traffic& traffic() {
  static Traffic counts;
  return counts;
}

}  // namespace broker
