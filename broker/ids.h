#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/ids.h"
#include "controller/ids.h"

namespace broker {

using controller::has;
using controller::kNoNode;
using controller::LeaderEpoch;
using controller::NodeId;
using controller::PartitionKey;
using controller::Uuid;

/// A record's place in its partition.
using Offset = base::Id<struct OffsetTag, int64_t>;

inline constexpr Offset kNoOffset{-1};
inline constexpr LeaderEpoch kNoLeaderEpoch{-1};
inline constexpr int64_t kNoTimestamp = -1;

/// Whoever holds an older epoch of a producer id has been replaced.
struct ProducerEpoch {
  int64_t id = -1;
  int16_t epoch = -1;

  auto operator<=>(const ProducerEpoch&) const = default;
  void fields(auto& io) { io(id, epoch); }
};

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
  void fields(auto& io) { io(topic, partition); }
};

}  // namespace broker
