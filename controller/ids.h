#pragma once

#include <compare>
#include <cstdint>
#include <random>
#include <string>

#include "base/ids.h"

namespace controller {

using NodeId = base::Id<struct NodeIdTag, int32_t>;
using LeaderEpoch = base::Id<struct LeaderEpochTag, int32_t>;

/// Names a cluster, a topic or a data folder. All zeros stands for none.
struct Uuid {
  uint64_t high = 0;
  uint64_t low = 0;

  static Uuid random(std::mt19937_64& source) { return {source(), source() | 1}; }

  /// The 22 characters of URL-safe base64 by which Kafka shows it.
  [[nodiscard]] std::string text() const;

  auto operator<=>(const Uuid&) const = default;
  void fields(auto& io) { io(high, low); }
};

}  // namespace controller
