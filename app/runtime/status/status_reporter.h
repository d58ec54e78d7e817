#pragma once

#include <deque>
#include <future>

#include "app/runtime/report/cluster_status.h"
#include "app/runtime/status/lag_monitor.h"
#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// Reports the status of every source and sink that a supervisor knows, now and over the last minutes. Thread-safe.
class StatusReporter {
 public:
  /// `supervisor` must outlive it. `describe_cluster` gives the body of /v1/cluster, and is null in a process that is
  /// no node.
  StatusReporter(Supervisor& supervisor, std::function<base::Json()> describe_cluster)
      : supervisor_(supervisor), describe_cluster_(std::move(describe_cluster)), lags_(supervisor.options().client) {}

  /// Starts sampling for history().
  void start();

  /// It waits a few seconds at most for the brokers.
  ClusterStatus status();
  /// The body of /v1/history for the source or sink called NAME or PIPELINE.NAME.
  base::Result<base::Json> history(const std::string& name);

  /// Shows a warning about the process as a whole, or none if it is empty.
  void set_warning(std::string text);

 private:
  struct Point {
    int64_t time_ms = 0;
    double rate = 0;
    std::optional<int64_t> lag_events;
    std::optional<double> lag_seconds;
    std::optional<uint64_t> wal_held_bytes;
    bool is_paused = false;
  };

  /// All of the status but its health.
  ClusterStatus measure();
  /// `lag` is null if there was no time to measure it.
  SinkEntry sink_entry(ComponentStatus status, const Component& sink, const base::Result<Lag>* lag);
  bool has_lost_ground(const std::string& id, std::optional<double> lag_seconds,
                       std::optional<int64_t> lag_events = {});
  std::shared_future<base::Json> ask_about_cluster();
  /// Gives how many tables the sources have.
  size_t sample();

  Supervisor& supervisor_;
  const std::function<base::Json()> describe_cluster_;
  LagMonitor lags_;
  std::mutex mutex_;
  std::map<std::string, Lag> last_lags_;  ///< By sink, for what stays true while the lag cannot be measured.
  std::shared_future<base::Json> cluster_;
  std::map<std::string, std::deque<Point>> points_;
  std::string warning_;
  std::jthread thread_;
};

}  // namespace app
