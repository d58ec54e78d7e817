#pragma once

#include <condition_variable>
#include <thread>

#include "app/runtime/status/lag_probe.h"

namespace app {

/// Measures lag on a thread of its own, so that unresponsive brokers cannot block a caller for long, and concurrent
/// callers share one measurement. Thread-safe.
class LagMonitor {
 public:
  explicit LagMonitor(const stream::Client& client);

  /// Shared, since a measurement may outlast the call that asked for it.
  using Sinks = std::vector<std::shared_ptr<const ComponentSpec>>;

  /// The lag of these sinks by id, as measured after this call began, or why it could not be. It lacks those that had
  /// no turn in time.
  std::map<std::string, base::Result<Lag>> measure(const Sinks& sinks);

 private:
  void run(const std::stop_token& stop);
  void measure_each(Sinks sinks, const std::stop_token& stop);

  LagProbe probe_;  ///< For the thread.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Sinks> wanted_;
  uint64_t rounds_begun_ = 0;
  uint64_t rounds_ended_ = 0;
  std::map<std::string, std::pair<uint64_t, base::Result<Lag>>> measured_;  ///< Each with its round.
  std::map<std::string, base::Instant> failed_at_;                          ///< For the thread.
  std::jthread thread_;
};

}  // namespace app
