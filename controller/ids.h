#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace controller {

using NodeId = base::Id<struct NodeIdTag, int32_t>;
using LeaderEpoch = base::Id<struct LeaderEpochTag, int32_t>;

inline constexpr NodeId kNoNode{-1};

/// Names a cluster, a topic or a data folder. All zeros stands for none.
struct Uuid {
  uint64_t high = 0;
  uint64_t low = 0;

  static Uuid random(std::mt19937_64& source) { return {source(), source() | 1}; }

  /// The 22 characters of URL-safe base64 by which Kafka shows it.
  [[nodiscard]] std::string text() const;
  /// The reverse of text().
  static std::optional<Uuid> parse(std::string_view text);

  auto operator<=>(const Uuid&) const = default;
  void fields(auto& io) { io(high, low); }
};

/// Identifies a partition permanently: a later topic of the same name has another id.
struct PartitionKey {
  Uuid topic;
  int32_t index = 0;

  auto operator<=>(const PartitionKey&) const = default;
  void fields(auto& io) { io(topic, index); }
};

inline bool has(const std::vector<NodeId>& nodes, NodeId node) { return std::ranges::find(nodes, node) != nodes.end(); }

}  // namespace controller
