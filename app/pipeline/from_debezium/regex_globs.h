#pragma once

#include <optional>
#include <string>
#include <vector>

namespace app {

/// Converts a comma-separated list of regular expressions to glob patterns that match the same names. A lone dot is
/// treated as a literal. Returns nothing if the expressions use more than .* and (this|that).
std::optional<std::vector<std::string>> globs_of_regexes(std::string_view list);

}  // namespace app
