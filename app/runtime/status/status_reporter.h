#pragma once

#include <deque>

#include "app/runtime/report/cluster_status.h"
#include "app/runtime/status/lag_monitor.h"
#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// Reports the status of every source and sink that a supervisor knows, now and over the last minutes. Thread-safe.
class StatusReporter {
 public:
  /// `supervisor` must outlive it.
  explicit StatusReporter(Supervisor& supervisor) : supervisor_(supervisor), lags_(supervisor.options().client) {}

  /// Starts sampling for history().
  void start();

  ClusterStatus status();
  /// The error of the first source, table or sink that has one.
  std::optional<base::Error> first_error();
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
  };

  /// `lag` is null if it is not known.
  SinkEntry sink_entry(ComponentStatus status, const Component& sink, const Lag* lag);
  /// Gives how many tables the sources have.
  size_t sample();

  Supervisor& supervisor_;
  LagMonitor lags_;
  std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> topics_;  ///< What each sink read when it was last measured.
  std::map<std::string, std::deque<Point>> points_;
  std::string warning_;
  std::jthread thread_;
};

}  // namespace app
