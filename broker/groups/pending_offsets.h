#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "broker/groups/offsets_topic.h"

namespace broker {

/// The offsets in one partition of the offsets topic that count only once their transaction has committed. Of two
/// records for one group and partition, the later in the log wins, whichever commits first, as it does in compaction.
class PendingOffsets {
 public:
  void add(const GroupRecord& record, Offset at, int64_t producer_id);
  /// Records the marker of the producer's transaction.
  void end(const Marker& marker, Offset at);
  /// Removes the offsets whose markers are below `high_watermark`, and gives those that were committed.
  std::vector<GroupRecord> settle(Offset high_watermark);
  /// Call for a record that is no part of a transaction.
  void supersede(const GroupRecord& record, Offset at);

  [[nodiscard]] std::set<TopicPartition> partitions_of(const std::string& group) const;

 private:
  /// The group, the partition that the offset is for, and where its record lies.
  using Key = std::tuple<std::string, TopicPartition, Offset>;

  struct Entry {
    int64_t producer_id = -1;
    CommittedOffset offset;
    Offset marker = kNoOffset;
    bool commits = false;
  };

  std::map<Key, Entry> entries_;
  std::set<Offset> unsettled_markers_;
};

}  // namespace broker
