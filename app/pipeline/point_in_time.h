#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.h"

namespace app {

/// Reads a time as a user types it, or as the console or the log prints it, and gives Unix milliseconds:
///
///   now, 90s, 1h30m, 5 min ago                        that long before `now_ms`
///   2025-03-01T12:00:00.250Z, 2025-03-01 12:00+01:00  that moment
///   2025-03-01 9:00, 2025-03-01                       that time, or the start of that day
///   18:37, 18:37:43                                   the last time that the clock showed this
///
/// A time that names no zone is in this process's, so this is for commands. One that the zone skips or has twice is
/// refused.
base::Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms);

/// The same for a request, whose sender's `zone` is a name such as Europe/Paris. If that is empty, a time must name its
/// own zone, since the node's says nothing of the sender's.
base::Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms, std::string_view zone);

}  // namespace app
