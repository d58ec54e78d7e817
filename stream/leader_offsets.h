#pragma once

#include <set>

#include "stream/client/client.h"

namespace stream {

/// What the leaders of some partitions say of their offsets.
struct LeaderOffsets {
  std::map<TopicPartition, OffsetRange> ranges;
  /// The partitions whose leader did not answer, or could not confirm that it leads. The metadata that names it may be
  /// out of date. A partition without a leader is neither here nor in `ranges`.
  std::set<TopicPartition> unanswered;
};

/// Asks about every partition in `metadata`. The leaders are asked at once and apart, so one that is down costs a
/// single timeout, and hides only its own partitions.
base::Result<LeaderOffsets> read_leader_offsets(const Client& client, const Metadata& metadata);

}  // namespace stream
