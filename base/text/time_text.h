#pragma once

#include <cstdint>
#include <string>

namespace base {

/// A moment in Unix milliseconds, to the second, as in 2025-03-01T12:00:00Z.
std::string time_text(int64_t unix_ms);

}  // namespace base
