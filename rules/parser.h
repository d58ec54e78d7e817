#pragma once

#include <span>

#include "rules/lexer.h"
#include "rules/node.h"

namespace rules {

/// Parses all that tokenize() made of `source` as one expression, with PostgreSQL's precedence. The tree's height and
/// size are bounded, so it is safe to walk by recursion.
base::Result<Node> parse_expression(std::string_view source, std::span<const Token> tokens);

}  // namespace rules
