#pragma once

#include <set>

#include "app/pipeline/outline.h"
#include "app/runtime/status/retention_monitor.h"
#include "sinks/hook/consume/gaps.h"
#include "stream/client/client.h"

namespace app {

struct Lag {
  int64_t events = 0;
  double seconds = 0;  ///< The age in the log of the oldest of those events, accurate to 5%.
  std::optional<int64_t> dead_letters;
  double retention_used = 0;  ///< As in RetentionMonitor::Use.
  std::vector<std::string> topics;
  std::map<std::string, int64_t> events_by_topic;  ///< Of those that have any.
  std::vector<std::string> warnings;
};

/// Measures a sink's lag from its group's offsets, so the figure is right however the sink is doing and wherever it
/// runs. For one thread.
class LagProbe {
 public:
  explicit LagProbe(const stream::Client& client);

  /// Makes the next measurement read the control topic and the schemas to their ends. Later ones in the round reuse
  /// that.
  void begin_round();

  base::Result<Lag> measure(const Component& sink);

 private:
  base::Result<> catch_up_control();
  base::Result<> catch_up_schemas(const std::string& source);
  /// The topics that the sink reads. Also fills in the parts of `lag` that it finds out while listing them.
  base::Result<sinks::hook::SelectedTopics> topics_of(const Component& sink, Lag& lag);
  base::Result<sinks::hook::ProgressByPartition> read_progress(const Component& sink,
                                                               const sinks::hook::SelectedTopics& topics);
  /// How long ago the oldest of these records was written.
  base::Result<base::Millis> age_of(const Backlogs& backlogs);

  const stream::Client client_;
  RetentionMonitor retention_;
  std::optional<stream::ControlLog> control_;
  std::map<std::string, stream::SchemaStore> stores_;  ///< By source.
  bool control_is_current_ = false;
  std::set<std::string> current_stores_;
};

}  // namespace app
