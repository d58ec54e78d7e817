#pragma once

#include "sinks/rules/change.h"
#include "sinks/rules/node.h"

namespace sinks::rules {

/// The value of `node` for a change to the table that it was bound to.
Value evaluate(const Node& node, const Change& change);

}  // namespace sinks::rules
