#pragma once

#include "rules/change.h"
#include "rules/node.h"

namespace rules {

/// The value of `node` for a change to the table that it was bound to.
Value evaluate(const Node& node, const Change& change);

}  // namespace rules
