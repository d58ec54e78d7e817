#pragma once

#include "schemas/registry/call.h"
#include "schemas/registry/state.h"

namespace schemas::registry {

/// Every node holds the whole registry in memory.
inline constexpr size_t kMaxRegistryBytes = 512 << 20;

/// What to do about a write. It has at least one of its two parts.
struct Decision {
  /// To append to the topic. If it turns out void, decide again.
  std::optional<Change> change;
  /// For once the change has been applied. A registration has none, since only replay tells its id: decide again.
  std::optional<base::Json> answer;
};

Refusable<Decision> decide(const State& state, const Call& call);

}  // namespace schemas::registry
