#pragma once

#include "sinks/hook/options.h"

namespace sinks {

/// Checks all that can be checked without a table. Its errors are kUsage, and never repeat a secret or a URL.
base::Result<> validate(const HookOptions& options);

/// Checks that valid options make sense for a plain topic, which has neither operations nor old rows.
base::Result<> validate_for_topics(const HookOptions& options);

/// Checks the rules and the templates against a table's columns, and that its events hold the values that they need.
base::Result<> check_hook(const HookOptions& options, const schemas::TableSchema& table);

}  // namespace sinks
