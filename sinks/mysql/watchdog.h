#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace sinks::mysql {

/// Ends a connection that has gone silent, by the rules of base::StallDetector. The client library blocks, so this
/// takes a thread of its own.
class Watchdog {
 public:
  /// `socket` must outlive it. `is_at_work` asks the server, and is called on the watchdog's thread.
  Watchdog(int socket, std::function<bool()> is_at_work);

  /// Makes a call into the library that may wait for the server.
  auto watch(const auto& call) {
    turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    auto result = call();
    turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return result;
  }

  [[nodiscard]] bool has_ended_it() const { return has_ended_it_; }

 private:
  void run(const std::stop_token& stop);

  const int socket_;
  const std::function<bool()> is_at_work_;
  std::atomic<uint64_t> turn_ = 0;  ///< Odd during a call.
  std::atomic<bool> has_ended_it_ = false;
  std::jthread thread_;
};

}  // namespace sinks::mysql
