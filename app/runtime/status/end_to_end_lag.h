#pragma once

#include "app/runtime/report/cluster_status.h"

namespace app {

/// Why changes at a sink's source do not reach the log.
struct SourceWait {
  std::string source;
  enum class Cause { kNotHere, kPaused, kNotReady, kFailing, kTableFailing, kLagUnknown } cause = Cause::kNotHere;
  std::string id;     ///< As PIPELINE.NAME. Empty if it is not known here.
  std::string table;  ///< For kTableFailing.
};

/// Of those of the sink's sources that cannot say how far the log is behind them.
std::vector<SourceWait> source_waits(const SinkEntry& sink, const std::vector<SourceEntry>& sources);

/// Turns each sink's lag behind the log into its lag behind its sources' commits, or into nothing where that cannot be
/// known. It also gives the sink the delays of a source that holds it up, and the state `preparing` while that is why
/// it copies no rows.
void add_source_lags(ClusterStatus& status);

/// A lag, as it was at a Unix time.
struct LagSample {
  int64_t time_ms = 0;
  std::optional<double> seconds;
  std::optional<int64_t> events;
  bool is_paused = false;
};

/// Whether the lag has been growing lately, with no end in sight. `earlier` is in order of time.
bool is_losing_ground(const std::vector<LagSample>& earlier, const LagSample& latest);

}  // namespace app
