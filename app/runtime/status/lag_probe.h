#pragma once

#include <set>

#include "app/runtime/scheduler/component_spec.h"
#include "app/runtime/status/retention_monitor.h"
#include "sinks/hook/consume/gaps.h"
#include "stream/client/client.h"

namespace app {

struct Lag {
  int64_t events = 0;
  /// Since the oldest of those events was committed, accurate to 5%. Nothing if retention has removed it.
  std::optional<double> seconds = 0;
  std::optional<int64_t> dead_letters;
  double retention_used = 0;  ///< As in RetentionMonitor::Use.
  std::vector<std::string> topics;
  std::map<std::string, int64_t> events_by_topic;  ///< Of those that have any.
  std::vector<std::string> warnings;
  std::vector<sinks::hook::GapStatus> gaps;  ///< A hook has these two also while it does not run.
  std::optional<base::Error> missing_table;
};

/// Measures a sink's lag from its group's offsets, so the figure is right however the sink is doing and wherever it
/// runs. For one thread.
class LagProbe {
 public:
  explicit LagProbe(const stream::Client& client);

  /// Makes the next measurement read the control topic and the schemas to their ends. Later ones in the round reuse
  /// that.
  void begin_round();

  base::Result<Lag> measure(const ComponentSpec& spec);

 private:
  base::Result<> catch_up_control();
  base::Result<> catch_up_schemas(const std::string& source);
  /// The topics that the sink reads. Also fills in the parts of `lag` that it finds out while listing them.
  base::Result<sinks::hook::SelectedTopics> topics_of(const Component& sink, Lag& lag);
  base::Result<sinks::hook::ProgressByPartition> read_progress(const Component& sink,
                                                               const sinks::hook::SelectedTopics& topics);
  struct Oldest {
    base::Millis age;                  ///< In the log.
    stream::TopicPartition partition;  ///< One whose first waiting record is about that old.
  };
  base::Result<Oldest> find_oldest(const Backlogs& backlogs);
  /// When the change at that offset was committed. Nothing for a copied row, or a record that is no change.
  std::optional<int64_t> commit_time_at(const std::string& sink, const stream::TopicPartition& partition,
                                        int64_t offset);

  const stream::Client client_;
  RetentionMonitor retention_;
  std::optional<stream::ControlLog> control_;
  std::map<std::string, stream::SchemaStore> stores_;  ///< By source.
  bool control_is_current_ = false;
  std::set<std::string> current_stores_;
  /// By sink, the last record that was read for its commit time. A stalled sink's stays the same.
  std::map<std::string, std::tuple<stream::TopicPartition, int64_t, std::optional<int64_t>>> commit_times_;
};

}  // namespace app
