#pragma once

#include <vector>

#include "rules/value.h"

namespace rules {

/// IN, BETWEEN and the negated forms have no kind of their own: the parser rewrites them in terms of these.
enum class Kind {
  kConstant,
  kColumn,      ///< Of the row that is being tested.
  kOldColumn,   ///< Of the row before the change.
  kEventField,  ///< event.id and the like.
  kChanged,     ///< Its operands are columns.
  kNot,
  kAnd,  ///< Of any number of operands, as is kOr.
  kOr,
  kCompare,
  kDistinct,
  kIsNull,
  kLike,
  kArithmetic,
  kNegate,
  kJsonPart,  ///< -> and ->>
  kCast,
};

/// A part of an expression. The parser gives constants and casts their type, and bind() gives the others theirs.
struct Node {
  Kind kind = Kind::kConstant;
  size_t at = 0;     ///< The byte of the source that an error points at.
  std::string text;  ///< A name or an operator.
  std::vector<Node> operands;
  Type type = Type::kUntyped;
  Value constant;
  bool quoted = false;  ///< A name whose case counts.
  bool listed = false;  ///< One of several items after IN.
  size_t column = 0;
  std::vector<std::string> labels;  ///< An enum's, in order.
  size_t height = 1;
  size_t node_count = 1;  ///< How many nodes it is made of.
};

/// A kUsage error that quotes `source` from byte `at` on.
base::Failure error_at(std::string_view source, size_t at, std::string_view what);

}  // namespace rules
