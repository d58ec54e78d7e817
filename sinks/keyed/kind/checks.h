#pragma once

#include "sinks/check.h"
#include "sinks/keyed/config.h"

namespace sinks::keyed {

/// Checks a sink's settings against the source's tables, and against its target.
std::vector<Finding> check_sink(const Options& options, const CheckContext& context);

}  // namespace sinks::keyed
