#pragma once

#include <set>

#include "stream/marks.h"

namespace sinks::database {

/// The next offset to read in each partition. No I/O.
///
/// Each transaction stores them, which must not cost more as the tables become more. So those of many topics are stored
/// in two parts: a snapshot of them all, which is seldom written, and the topics that have moved since.
class StoredOffsets {
 public:
  StoredOffsets() = default;
  /// `snapshot` is nothing if `moved` has them all.
  StoredOffsets(std::optional<stream::TopicOffsets> snapshot, stream::TopicOffsets moved);

  [[nodiscard]] const stream::TopicOffsets& all() const { return all_; }
  void set(const std::string& topic, std::vector<int64_t> offsets);
  void set_all(const stream::TopicOffsets& offsets);

  /// What to store, as JSON.
  struct Update {
    std::optional<std::string> snapshot;  ///< If it is to be written anew.
    std::string moved;
    bool needs_snapshot = false;  ///< `moved` does not have them all.
  };
  Update take_update();

 private:
  stream::TopicOffsets all_;
  std::set<std::string> moved_;
  bool has_snapshot_ = false;
};

/// How far one shard of a writer has come in the log.
struct ShardPosition {
  int32_t shard = 0;
  int64_t revision = 0;  ///< Each transaction compares and increments it.
  int64_t mark_offset = -1;
  int64_t floor = -1;  ///< Some tables are migrated or written as of this mark, so the next step must reach it.
  schemas::Lsn lsn;
  uint32_t generation = 0;  ///< With `lsn`, it tells the mark from one at that offset in a log that was restored.
  StoredOffsets offsets;    ///< Those of other shards' partitions may be outdated.
};

/// The furthest that any of the shards has come in each partition.
stream::TopicOffsets furthest(std::span<const ShardPosition> positions);

}  // namespace sinks::database
