#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text/json.h"

/// Read one member of an action's request. Each refuses a member of another type, which could widen the action to all.
namespace app {

/// Empty if it is missing.
base::Result<std::vector<std::string>> texts_field(const base::Json& request, std::string_view key);
/// Empty if it is missing or null.
base::Result<std::string> text_field(const base::Json& request, std::string_view key);
/// A whole number that is not negative.
base::Result<std::optional<int64_t>> count_field(const base::Json& request, std::string_view key);
/// A list of those. Empty if it is missing.
base::Result<std::vector<int64_t>> counts_field(const base::Json& request, std::string_view key);

}  // namespace app
