#pragma once

#include <vector>

#include "sinks/database/kind/kind.h"

namespace sinks::database {

/// Checks a database sink against the tables that it selects from one source, and against its target.
std::vector<Finding> check_sink(const DatabaseKind& kind, const Options& options, const CheckContext& context);

}  // namespace sinks::database
