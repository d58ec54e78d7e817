#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/runtime/report/health.h"
#include "base/tasks/worker_status.h"
#include "connectors/source_status.h"

/// The body of /v1/status, from which the metrics and `waltide status` are made too.
namespace app {

/// How a source or sink is doing on all nodes together.
struct ComponentStatus {
  std::string pipeline;
  std::string name;
  base::WorkerStatus worker;  ///< Of the least healthy instance, with the events and recent errors of all.
  bool is_paused = false;     ///< Set only once every instance has stopped.
  double rate = 0;            ///< Events a second.
  std::vector<int32_t> nodes;
  std::vector<std::string> warnings;
  std::vector<int32_t> standbys;  ///< Of a source: the other nodes whose row stores are current.
  bool is_losing_ground = false;  ///< Its lag has been growing.
  Health health;

  [[nodiscard]] std::string id() const { return pipeline + "." + name; }
  [[nodiscard]] std::string_view state_name() const { return is_paused ? "paused" : base::state_name(worker.state); }
  /// A table makes no progress while its source or sink is paused or failing, so it then shows that state.
  [[nodiscard]] std::string_view state_name(const base::TableStatus& table) const;
};

struct SourceEntry : ComponentStatus {
  struct TopicStats {
    double rate = 0;
    std::optional<int64_t> lag_events;  ///< Of the sink that is furthest behind. Nothing unless all were measured.
  };

  std::map<std::string, TopicStats> topics;  ///< Under "" for the tables that have no topic yet.

  [[nodiscard]] const connectors::SourceStatus& details() const;
  [[nodiscard]] TopicStats stats_of(const base::TableStatus& table) const;
  static SourceEntry from_json(const base::Json& entry);
};

struct SinkEntry : ComponentStatus {
  std::string target;  ///< The name of its kind.
  int32_t workers = 1;
  std::vector<std::string> topics;  ///< Those that it read when its lag was last measured.
  /// Each of the next three is nothing if the lag could not be measured.
  std::optional<int64_t> lag_events;
  std::optional<double> lag_seconds;  ///< From the source's commit. Also nothing if the source's lag is not known.
  std::optional<double> retention_used;
  std::optional<int64_t> dead_letters;  ///< Nothing if it has no topic for them.
  /// The next two are for judging its health, and are not in the JSON.
  std::vector<std::string> sources;
  std::string why_unmeasured;

  static SinkEntry from_json(const base::Json& entry);
};

struct ClusterStatus {
  std::vector<SourceEntry> sources;
  std::vector<SinkEntry> sinks;
  std::vector<std::string> warnings;
  bool lacks_pipelines = false;  ///< The node cannot read them yet, as its first warning says.
  Health health;                 ///< Of everything. Its problems are only those that no source or sink has.

  [[nodiscard]] base::Json to_json() const;
  static ClusterStatus from_json(const base::Json& json);
};

}  // namespace app
