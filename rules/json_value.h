#pragma once

#include <string>

#include "rules/node.h"

namespace rules {

/// Appends a value of the bound `node` as one JSON value. It must not be undecided.
void append_json(std::string& out, const Node& node, const Value& value);

}  // namespace rules
