#pragma once

#include <set>

#include "app/pipeline/outline.h"
#include "app/runtime/status/retention_monitor.h"
#include "sinks/hook/consume/gaps.h"
#include "stream/client/client.h"

namespace app {

struct Lag {
  int64_t events = 0;
  double seconds = 0;  ///< Since the oldest of those events reached the log, to within a twentieth.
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

  /// Has the next measurement catch up with the control topic and the schemas, for itself and those after it.
  void begin_round();

  base::Result<Lag> measure(const Component& sink);

 private:
  base::Result<> catch_up_control();
  base::Result<> catch_up_schemas(const std::string& source);
  /// Notes in `lag` what it learns on the way.
  base::Result<sinks::hook::SelectedTopics> topics_of(const Component& sink, Lag& lag);
  base::Result<sinks::hook::ProgressByPartition> standing_of(const Component& sink,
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
