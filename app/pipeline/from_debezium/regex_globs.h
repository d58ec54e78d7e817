#pragma once

#include <optional>
#include <string>
#include <vector>

namespace app {

/// The patterns, with * for any run of characters, that match the names that a comma-separated list of regular
/// expressions does. A lone dot is taken for itself. Nothing if the expressions use more than .* and (this|that).
std::optional<std::vector<std::string>> globs_of_regexes(std::string_view list);

}  // namespace app
