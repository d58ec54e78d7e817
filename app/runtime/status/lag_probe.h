#pragma once

#include <mutex>

#include "app/pipeline/pipeline.h"
#include "app/runtime/status/retention_monitor.h"
#include "sinks/hook/consume/gaps.h"
#include "stream/rdkafka/group.h"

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
/// runs. Thread-safe.
class LagProbe {
 public:
  explicit LagProbe(stream::Cluster cluster) : cluster_(std::move(cluster)) {}

  base::Result<Lag> measure(const Sink& sink);

 private:
  base::Result<> connect();
  /// Notes in `lag` what it learns on the way.
  base::Result<sinks::hook::SelectedTopics> topics_of(const Sink& sink, Lag& lag);
  base::Result<sinks::hook::Standing> standing_of(const Sink& sink, const sinks::hook::SelectedTopics& topics);
  /// How long ago the oldest of these records was written.
  base::Result<base::Millis> age_of(const Backlogs& backlogs);

  const stream::Cluster cluster_;
  std::mutex mutex_;
  std::optional<stream::Admin> admin_;
  std::optional<stream::Reader> reader_;
  std::optional<stream::ControlLog> control_;
  std::optional<RetentionMonitor> retention_;
  std::map<std::string, stream::SchemaStore> stores_;
  std::map<std::string, std::unique_ptr<stream::Group>> groups_;
};

}  // namespace app
