#pragma once

#include <vector>

#include "sinks/check.h"
#include "sinks/hook/options.h"

namespace sinks::hook {

/// Adds to `findings` what there is to say about a hook on one table.
void check_table(const HookOptions& options, const CheckedTable& table, std::vector<Finding>& findings);

/// Tries the hook's lookups in their databases, and its rules and templates on their columns.
std::vector<Finding> check_lookups(const HookOptions& options, const CheckContext& context);

}  // namespace sinks::hook
