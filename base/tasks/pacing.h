#pragma once

#include <algorithm>

#include "base/clock.h"

namespace base {

/// The interval for periodic work that looks at each of that many tables. Up to 200 it is `usual`. Beyond that it grows
/// with them, so that the work takes a steady share of the time.
inline Millis paced(Millis usual, size_t tables) {
  constexpr int64_t kTablesAtUsualPace = 200;
  return usual * std::max(static_cast<int64_t>(tables), kTablesAtUsualPace) / kTablesAtUsualPace;
}

}  // namespace base
