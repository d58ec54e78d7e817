#pragma once

#include "base/clock.h"
#include "base/result.h"

namespace base {

/// Reads 500ms, 30s, 5m, 1h30m or 7d. A bare number is refused, since its unit would be a guess.
Result<Millis> parse_duration(std::string_view text);

/// Reads 512MB or 10GB. As in PostgreSQL, each unit is 1024 of the last.
Result<int64_t> parse_size(std::string_view text);

std::string size_text(uint64_t bytes);

}  // namespace base
