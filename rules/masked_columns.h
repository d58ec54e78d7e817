#pragma once

#include "rules/node.h"
#include "schemas/table.h"

namespace rules {

/// Fails if a bound condition tests a column that the source masks as if it had its own values. Such a test would pass
/// every row or none, and look as if it worked. `source` is the condition's text.
base::Result<> check_masked_columns(const Node& root, std::string_view source, const schemas::TableSchema& table);

/// The same for the conditions of each CASE in a bound value, which may itself show masked columns.
base::Result<> check_masked_cases(const Node& root, std::string_view source, const schemas::TableSchema& table);

}  // namespace rules
