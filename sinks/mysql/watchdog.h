#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace sinks::mysql {

/// Ends a connection that has gone silent, by the rules of base::StallDetector. The client library blocks, so this
/// takes a thread of its own.
class Watchdog {
 public:
  /// `socket` must outlive it. `is_session_active` asks the server, and is called on the watchdog's thread.
  Watchdog(int socket, std::function<bool()> is_session_active);

  /// Makes a call into the library that may wait for the server.
  auto watch(const auto& call) {
    turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    auto result = call();
    turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return result;
  }

  [[nodiscard]] bool closed_connection() const { return closed_connection_; }

 private:
  void run(const std::stop_token& stop);

  const int socket_;
  const std::function<bool()> is_session_active_;
  std::atomic<uint64_t> turn_ = 0;  ///< Odd during a call.
  std::atomic<bool> closed_connection_ = false;
  std::jthread thread_;
};

}  // namespace sinks::mysql
