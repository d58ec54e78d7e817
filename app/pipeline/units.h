#pragma once

#include "base/clock.h"
#include "base/result.h"

namespace app {

/// Reads 500ms, 30s, 5m, 1h30m or 7d. A bare number is refused, since its unit would be a guess.
base::Result<base::Millis> parse_duration(std::string_view text);

/// Reads 512MB or 10GB. As in PostgreSQL, each unit is 1024 of the last.
base::Result<int64_t> parse_size(std::string_view text);

/// Reads a duration before `now_ms`, or a UTC time such as 2025-03-01T12:00:00Z. Gives Unix milliseconds.
base::Result<int64_t> parse_moment(std::string_view text, int64_t now_ms);

std::string size_text(uint64_t bytes);

}  // namespace app
