#pragma once

#include "sinks/hook/state/catalog.h"
#include "stream/client/client.h"

namespace sinks::hook {

/// Brokers forget the offsets of a group that has been empty for a week. So a hook also leaves its commits in the
/// control topic, when it stops and now and then, and goes on from there if its group has none. For one thread.
class OffsetBackup {
 public:
  /// `catalog` must outlive it.
  explicit OffsetBackup(Catalog& catalog) : catalog_(catalog) {}

  void take(const stream::Commits& commits);
  /// Writes what it has taken, if that is due or asked for `at_once`. A failure is only logged.
  void save(base::Instant now, bool at_once);

  /// Nothing if the sink has left none for the partition.
  static std::optional<stream::Committed> find(const stream::ControlLog& control, const SinkSpec& spec,
                                               const stream::TopicPartition& partition);

  /// Adds offset zero to `commits` for each plain partition whose backup is of an earlier topic with that name.
  base::Result<> reset_outdated(std::span<const stream::TopicPartition> partitions, stream::Commits& commits);

 private:
  Catalog& catalog_;
  stream::Commits unsaved_;
  base::Instant due_;
};

}  // namespace sinks::hook
