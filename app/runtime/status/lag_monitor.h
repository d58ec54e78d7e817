#pragma once

#include <condition_variable>
#include <thread>

#include "app/pipeline/outline.h"
#include "app/runtime/status/lag_probe.h"

namespace app {

/// Measures lag on a thread of its own, so that unresponsive brokers cannot block a caller for long, and concurrent
/// callers share one measurement. Thread-safe.
class LagMonitor {
 public:
  explicit LagMonitor(const stream::Client& client);

  /// The lag of these sinks by id, as measured after this call began. It lacks those that could not be measured in
  /// time.
  std::map<std::string, Lag> measure(const Outline& sinks);

 private:
  void run(const std::stop_token& stop);
  void measure_each(Outline sinks, const std::stop_token& stop);

  LagProbe probe_;  ///< For the thread.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Outline> wanted_;
  uint64_t rounds_begun_ = 0;
  uint64_t rounds_ended_ = 0;
  std::map<std::string, std::pair<uint64_t, Lag>> measured_;  ///< Each with its round.
  std::map<std::string, base::Instant> failed_at_;            ///< For the thread.
  std::jthread thread_;
};

}  // namespace app
