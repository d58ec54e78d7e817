#pragma once

#include <vector>

#include "sinks/check.h"
#include "sinks/hook/options.h"

namespace sinks::hook {

/// Adds to `findings` what there is to say about a hook on one table.
void check_table(const HookOptions& options, const CheckedTable& table, std::vector<Finding>& findings);

/// Tries the hook's lookups in their databases, and its rules and templates on their columns.
std::vector<Finding> check_lookups(const HookOptions& options, const CheckContext& context);
/// The same for a hook on plain topics, in a file that has no source.
std::vector<Finding> check_lookups_alone(const HookOptions& options);

}  // namespace sinks::hook
