#pragma once

#include <string_view>

namespace rules {

/// False if the pattern ends in a backslash that escapes nothing.
bool is_valid_pattern(std::string_view pattern);

/// SQL's LIKE over UTF-8, for a valid pattern. It takes at most the product of the two lengths in steps.
bool matches_like(std::string_view text, std::string_view pattern);

}  // namespace rules
