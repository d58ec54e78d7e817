#pragma once

#include <mutex>

#include "base/kafka/group.h"
#include "schemas/schema_store.h"
#include "sinks/sink.h"

namespace app {

struct Lag {
  int64_t events = 0;
  double seconds = 0;  ///< Since the oldest of those events reached the log, to within a twentieth.
};

/// Measures a sink's lag from its group's offsets, so the figure is right however the sink is doing and wherever it
/// runs. Thread-safe.
class LagProbe {
 public:
  explicit LagProbe(base::kafka::Cluster cluster) : cluster_(std::move(cluster)) {}

  base::Result<Lag> measure(const sinks::SinkSpec& sink);

 private:
  base::Result<std::vector<base::kafka::TopicPartition>> partitions_of(const sinks::SinkSpec& sink);
  /// How long ago the oldest of the records at these offsets was written.
  base::Result<base::Millis> age_of(const base::kafka::Offsets& pending);

  const base::kafka::Cluster cluster_;
  std::mutex mutex_;
  std::optional<base::kafka::Admin> admin_;
  std::optional<base::kafka::Reader> reader_;
  std::map<std::string, schemas::SchemaStore> stores_;
  std::map<std::string, std::unique_ptr<base::kafka::Group>> groups_;
};

}  // namespace app
