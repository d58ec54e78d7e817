#pragma once

#include <variant>

#include "base/result.h"
#include "rules/decimal.h"
#include "rules/timestamp.h"

namespace rules {

enum class Type {
  kUntyped,  ///< NULL or a quoted constant, which takes the type of what it meets.
  kBool,
  kInteger,
  kNumeric,
  kReal,
  kDouble,
  kDate,
  kTimestamp,
  kTimestampTz,
  kText,
  kPadded,  ///< character(n), whose trailing spaces do not count.
  kEnum,
  kUuid,
  kBytes,
  kJson,
  kOther,  ///< Arrays and the rest. Only their printed form is known.
};

inline bool is_number(Type type) { return type >= Type::kInteger && type <= Type::kDouble; }
inline bool is_float(Type type) { return type == Type::kReal || type == Type::kDouble; }
inline bool is_time(Type type) { return type >= Type::kDate && type <= Type::kTimestampTz; }
inline bool is_text(Type type) { return type == Type::kText || type == Type::kPadded; }
std::string_view type_name(Type type);

using Null = std::monostate;

/// Stands for a value that the event does not hold or that cannot be computed. It spreads through an expression until
/// AND or OR can do without it.
struct Undecided {
  base::Error reason;
  bool missing = false;  ///< The event lacks a value, as opposed to an operation having failed.
  bool may_be_true = true;
  bool may_be_false = true;
  std::string known_part;  ///< Of a row that lacks some of its values: a JSON object of the others.
};

/// Integers and numerics are Decimal, floats are double, times are Timestamp, and all but booleans of the rest are
/// text.
using Value = std::variant<Null, Undecided, bool, Decimal, double, Timestamp, std::string>;

/// Reads PostgreSQL's text for a value of `type`. Nothing if it is not one.
std::optional<Value> parse_value(Type type, std::string_view text);

/// The text of a value that is neither NULL nor undecided.
std::string value_text(Type type, const Value& value);

/// A Decimal or a double, as a double.
double as_double(const Value& number);

}  // namespace rules
