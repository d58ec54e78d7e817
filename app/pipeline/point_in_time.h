#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.h"

namespace app {

/// Reads a duration before `now_ms`, or a UTC time such as 2025-03-01T12:00:00Z. Gives Unix milliseconds.
base::Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms);

}  // namespace app
