#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "sinks/database/options.h"
#include "stream/rdkafka/group.h"

namespace sinks::database {

/// Which of a writer's shards this process works on. They go with the partitions that the sink's group deals out: the
/// one of the marks topic, or those of a topic that holds nothing. A frozen holder can lose a shard without knowing, so
/// whatever it writes needs fencing as well. Thread-safe.
class ShardLeases {
 public:
  ShardLeases(stream::Cluster cluster, const Writer& writer);

  /// Stays a member of the group until `stop` is requested.
  void run(const std::stop_token& stop);

  /// Fails while the group cannot be joined.
  [[nodiscard]] base::Result<bool> holds(int32_t shard) const;
  /// Has the offsets committed to the group in the background. They inform others, and nothing depends on them.
  void report(const stream::Offsets& offsets);

 private:
  base::Result<> serve(const std::stop_token& stop);

  stream::Cluster cluster_;
  const std::string group_;
  const std::string source_;
  const std::string topic_;
  const int32_t shards_;

  mutable std::mutex mutex_;
  std::set<int32_t> held_;
  std::optional<base::Error> error_;
  stream::Commits reports_;
};

}  // namespace sinks::database
