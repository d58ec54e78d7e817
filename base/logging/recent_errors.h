#pragma once

#include "base/text/json.h"

namespace base {

/// The member of a worker's details that lists its last few errors, each with `time_ms`, `message` and `fix`.
inline constexpr const char* kRecentErrors = "recent_errors";

/// The newest of two such lists, newest first. A message that keeps coming back is there once.
Json merge_recent_errors(const Json& first, const Json& second);

}  // namespace base
