#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stream/client/types.h"

/// Joins what coordinators and partitions say of Kafka's transactions. No I/O.
namespace stream::native {

struct OpenTransaction {
  enum class State {
    kOngoing,
    kCommitting,
    kAborting,
    kHanging,  ///< It is open in its partitions, and no coordinator knows it. So it will never end by itself.
    kUnknown,  ///< It is open in its partitions, and a coordinator that may know it has not answered.
  };

  std::optional<std::string> id;  ///< Nothing unless its coordinator has told of it, as for `timeout_ms`.
  State state{};
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;
  /// Without an id, the time of a write of its own, before which it has begun.
  int64_t started_at_ms = 0;
  std::optional<int32_t> timeout_ms;
  /// With the offset of its first record, in those where it is known to have one.
  std::map<TopicPartition, std::optional<int64_t>> partitions;
};

/// What a partition's leader says of a producer that has a transaction open there.
struct OpenWrite {
  int16_t producer_epoch = -1;
  int64_t first_offset = 0;
  int64_t last_write_ms = 0;
};

/// By producer id and partition.
using OpenWrites = std::map<std::pair<int64_t, TopicPartition>, OpenWrite>;

/// Gives the coordinators' transactions their first offsets. Returns the writes that belong to none of them.
OpenWrites claim_writes(std::vector<OpenTransaction>& known, OpenWrites writes);

/// A transaction for each producer of the `unclaimed` writes. Those may only have ended before the coordinators were
/// asked, so they count only if they are also among the writes that were seen `afterwards`.
std::vector<OpenTransaction> stray_transactions(const OpenWrites& unclaimed, const OpenWrites& afterwards,
                                                OpenTransaction::State state);

}  // namespace stream::native
