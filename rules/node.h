#pragma once

#include <memory>
#include <vector>

#include "rules/value.h"
#include "schemas/table.h"

namespace rules {

/// IN, BETWEEN and the negated forms have no kind of their own: the parser rewrites them in terms of these.
enum class Kind {
  kConstant,
  kColumn,      ///< Of the row that is being tested.
  kOldColumn,   ///< Of the row before the change.
  kEventField,  ///< event.id and the like.
  kChanged,     ///< Its operands are columns.
  kRow,         ///< event.row, event.new or event.old. Once it is bound, its operands are the columns.
  kLookup,      ///< lookup.NAME, or with a `member` one of its columns.
  kNot,
  kAnd,  ///< Of any number of operands, as is kOr.
  kOr,
  kCompare,
  kDistinct,
  kIsNull,
  kLike,  ///< LIKE and ILIKE.
  kArithmetic,
  kNegate,
  kJsonPart,  ///< -> and ->>
  kCast,
  kLetterCase,  ///< lower() and upper().
  kCoalesce,
  kCase,  ///< Its operands are each condition and its result, and then the result of ELSE.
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
  std::vector<std::string> labels;                ///< An enum's, in order.
  std::shared_ptr<const schemas::Column> origin;  ///< The column whose JSON form its values have, if any.
  size_t height = 1;
  size_t node_count = 1;         ///< How many nodes it is made of.
  std::string member;            ///< A lookup's column. `quoted` and `column` are then about that.
  std::optional<size_t> lookup;  ///< The place of that lookup among the shapes. Nothing while its columns are unknown.
};

/// Whether that operand of a CASE or a coalesce() can be its value, and is no condition.
inline bool is_result(const Node& choice, size_t operand) {
  return choice.kind == Kind::kCoalesce || operand % 2 == 1 || operand + 1 == choice.operands.size();
}

/// A kUsage error that quotes `source` from byte `at` on.
base::Failure error_at(std::string_view source, size_t at, std::string_view what);
/// Cuts such an error off before it quotes the rule, in which variables have been filled in.
base::Error without_excerpt(base::Error error);

/// The character that such an error points at, counting from 1. Nothing if it points at the end, or is another error.
std::optional<size_t> character_of(const base::Error& error);
/// Corrects that number, for a source that was made from another text.
void set_character(base::Error& error, size_t character);

}  // namespace rules
