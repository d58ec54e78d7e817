#include "rules/evaluate.h"

#include <algorithm>
#include <cmath>

#include "base/text/json.h"
#include "base/text/text.h"
#include "rules/json_text.h"
#include "rules/json_value.h"
#include "rules/letter_case.h"
#include "rules/like.h"

namespace rules {
namespace {

using std::get;
using std::get_if;
using std::holds_alternative;

bool is_null(const Value& value) { return holds_alternative<Null>(value); }
bool is_undecided(const Value& value) { return holds_alternative<Undecided>(value); }

bool is_partial_row(const Value& value) { return is_undecided(value) && !get<Undecided>(value).known_part.empty(); }

Undecided failed_operation(base::Failure why) {
  return {std::move(why).fix("guard that part with AND, so that it does not count for such rows").error()};
}

/// The result of an operation on an undecided value. What was known of that value says nothing of the result.
Undecided propagate_undecided(const Value& value) {
  return {get<Undecided>(value).reason, get<Undecided>(value).missing};
}

Value read(const Node& column, const schemas::Cell& cell) {
  if (!cell.known()) return Undecided{base::fail("the event does not hold column {}", column.text).error(), true};
  if (cell.is_null()) return Null();
  if (std::optional<Value> value = parse_value(column.type, cell.text)) return *std::move(value);
  return failed_operation(base::fail("column {} does not hold a valid {}", column.text, type_name(column.type)));
}

Value event_field(const Node& node, const Change& change) {
  if (node.text == "old_unknown") return change.old_unknown;
  if (node.text == "resolved") return change.resolved;
  if (node.text == "transaction") return change.transaction.empty() ? Value(Null()) : std::string(change.transaction);
  return std::string(node.text == "id" ? change.id : op_name(change.op));
}

Value looked_up(const Node& node, const Change& change) {
  if (change.lookups == nullptr || !node.lookup)
    return Undecided{base::fail("lookup {} has not been run", node.text).error(), true};
  const LookupResult& result = *change.lookups->at(*node.lookup);
  if (node.member.empty()) return result.json == "null" ? Value() : result.json;
  if (result.cells.empty() || !result.cells[node.column]) return Null();
  return read(node, schemas::Cell::of(*result.cells[node.column]));
}

Value negation(Value value) {
  if (auto* truth = get_if<bool>(&value)) *truth = !*truth;
  if (auto* open = get_if<Undecided>(&value)) std::swap(open->may_be_true, open->may_be_false);
  return value;
}

/// Gathers the operands of an OR. An AND uses it too, by De Morgan's law.
class Disjunction {
 public:
  /// True once the result is settled.
  bool add(Value value) {
    if (auto* open = get_if<Undecided>(&value)) {
      all_may_be_false_ &= open->may_be_false;
      if (!open_ || (!open_->may_be_true && open->may_be_true)) open_ = std::move(*open);
    } else if (is_null(value)) {
      all_may_be_false_ = false;
    } else {
      true_ = get<bool>(value);
    }
    return true_;
  }

  Value result() && {
    if (true_) return true;
    if (!open_) return all_may_be_false_ ? Value(false) : Null();
    open_->may_be_false = all_may_be_false_;
    return *std::move(open_);
  }

 private:
  bool true_ = false;
  bool all_may_be_false_ = true;
  std::optional<Undecided> open_;
};

Value and_or(const Node& node, const Change& change) {
  const auto oriented = [&](Value value) { return node.kind == Kind::kAnd ? negation(std::move(value)) : value; };
  Disjunction any;
  for (const Node& operand : node.operands) {
    if (any.add(oriented(evaluate(operand, change)))) break;
  }
  return oriented(std::move(any).result());
}

/// For two values of comparable types, neither NULL nor undecided.
std::weak_ordering order(Type left_type, const Value& left, Type right_type, const Value& right) {
  if (is_float(left_type) || is_float(right_type)) return compare_floats(as_double(left), as_double(right));
  if (is_number(left_type)) return get<Decimal>(left).compare(get<Decimal>(right));
  if (is_time(left_type)) return get<Timestamp>(left).compare(get<Timestamp>(right));
  if (left_type == Type::kBool) return get<bool>(left) <=> get<bool>(right);
  return value_text(left_type, left) <=> value_text(right_type, right);
}

bool satisfies(std::weak_ordering ordering, std::string_view op) {
  return op.contains(std::is_lt(ordering) ? '<' : std::is_gt(ordering) ? '>' : '=');
}

Value comparison(const Node& node, const Value& left, const Value& right) {
  const Node& first = node.operands[0];
  if (first.type == Type::kJson) {
    const std::optional<bool> equal = json_equal(get<std::string>(left), get<std::string>(right));
    if (!equal) return failed_operation(base::fail("a JSON value is nested too deeply to compare"));
    return *equal == (node.text == "=");
  }
  if (first.type == Type::kEnum && node.text != "=" && node.text != "<>") {
    const auto left_place = std::ranges::find(first.labels, get<std::string>(left));
    const auto right_place = std::ranges::find(first.labels, get<std::string>(right));
    if (std::max(left_place, right_place) == first.labels.end()) {
      return failed_operation(base::fail("an enum label has no known place in the order"));
    }
    return satisfies(left_place <=> right_place, node.text);
  }
  return satisfies(order(first.type, left, node.operands[1].type, right), node.text);
}

Value column_changed(const Node& column, const Change& change) {
  const schemas::Cell old_cell = change.old_cell(column.column);
  const schemas::Cell new_cell = change.cell(column.column);
  if (old_cell == new_cell) return false;
  const Value before = read(column, old_cell);
  const Value after = read(column, new_cell);
  if (is_undecided(before) || is_undecided(after)) return is_undecided(before) ? before : after;
  if (is_null(before) || is_null(after)) return true;
  if (column.type == Type::kJson) return !json_equal(old_cell.text, new_cell.text).value_or(false);
  return std::is_neq(order(column.type, before, column.type, after));
}

Value changed(const Node& node, const Change& change) {
  if (change.op != schemas::Op::kUpdate) return false;
  if (change.is_under_new_key) return true;
  Disjunction any;
  for (const Node& column : node.operands) {
    if (any.add(column_changed(column, change))) break;
  }
  return std::move(any).result();
}

std::optional<double> float_arithmetic(char op, double left, double right) {
  if (op == '+') return left + right;
  if (op == '-') return left - right;
  if (op == '*') return left * right;
  return right == 0 && !std::isnan(left) ? std::nullopt : std::optional(left / right);
}

std::optional<Decimal> exact_arithmetic(char op, Type type, const Decimal& left, const Decimal& right) {
  if (op == '+') return left.plus(right);
  if (op == '-') return left.plus(right.negated());
  if (op == '*') return left.times(right);
  if (op == '%') return left.remainder(right);
  return type == Type::kInteger ? left.whole_quotient(right) : left.divided_by(right);
}

double narrowed(Type type, double value) { return type == Type::kReal ? static_cast<float>(value) : value; }

Value arithmetic(const Node& node, const Value& left, const Value& right) {
  const char op = node.text[0];
  if (is_float(node.type)) {
    if (const auto result = float_arithmetic(op, as_double(left), as_double(right)))
      return narrowed(node.type, *result);
  } else if (auto result = exact_arithmetic(op, node.type, get<Decimal>(left), get<Decimal>(right))) {
    if (result->overflows()) return failed_operation(base::fail("a result has more digits than a numeric can hold"));
    return *std::move(result);
  }
  return failed_operation(base::fail("division by zero"));
}

Value like(const Node& node, const Value& text, const Value& pattern_value) {
  const std::string pattern = value_text(node.operands[1].type, pattern_value);
  if (!is_valid_pattern(pattern)) return failed_operation(base::fail("a LIKE pattern ends in a lone backslash"));
  if (node.text == "like") return matches_like(get<std::string>(text), pattern);
  return matches_like(lower_case(get<std::string>(text)), lower_case(pattern));
}

Value json_part(const Node& node, const std::string& document, const Value& step) {
  const auto* index = get_if<Decimal>(&step);
  const auto part = index == nullptr
                        ? json_member(document, get<std::string>(step))
                        : json_item(document, base::parse_number<int64_t>(index->text()).value_or(INT64_MAX));
  if (!part) return Null();
  if (node.type == Type::kJson) return std::string(*part);
  std::optional<std::string> text = json_as_text(*part);
  return text ? Value(*std::move(text)) : Null();
}

Value cast(Type from, const Value& value, Type to) {
  if (from == to || (is_time(from) && is_time(to))) return to == Type::kDate ? get<Timestamp>(value).date() : value;
  if (is_number(from) && is_float(to)) return narrowed(to, as_double(value));
  if (from == Type::kNumeric && to == Type::kInteger && get<Decimal>(value).finite()) {
    return get<Decimal>(value).rounded();
  }
  const std::string text = value_text(from, value);
  std::optional<Value> converted = parse_value(to, text);
  if (converted && (to != Type::kJson || base::Json::parse(text))) return *std::move(converted);
  return failed_operation(base::fail("a value is not a valid {}", type_name(to)));
}

Value unary(const Node& node, Value value) {
  if (node.kind == Kind::kNot) return negation(std::move(value));
  if (node.kind == Kind::kIsNull && is_partial_row(value)) return false;
  if (is_undecided(value)) return propagate_undecided(value);
  if (node.kind == Kind::kIsNull) return is_null(value);
  if (is_null(value)) return value;
  if (node.kind == Kind::kLetterCase) {
    const std::string text = value_text(node.operands[0].type, value);
    return node.text == "lower" ? lower_case(text) : upper_case(text);
  }
  if (node.kind == Kind::kCast) return cast(node.operands[0].type, value, node.type);
  return is_float(node.type) ? Value(-get<double>(value)) : get<Decimal>(value).negated();
}

Value binary(const Node& node, const Value& left, const Value& right) {
  const bool any_null = is_null(left) || is_null(right);
  if (any_null && node.kind != Kind::kDistinct) return Null();
  if (node.kind == Kind::kJsonPart && is_partial_row(left) && holds_alternative<std::string>(right)) {
    const std::string& known = get<Undecided>(left).known_part;
    if (json_member(known, get<std::string>(right))) return json_part(node, known, right);
  }
  if (is_undecided(left) || is_undecided(right)) return propagate_undecided(is_undecided(left) ? left : right);
  if (any_null) return is_null(left) != is_null(right);
  if (node.kind == Kind::kArithmetic) return arithmetic(node, left, right);
  if (node.kind == Kind::kLike) return like(node, left, right);
  if (node.kind == Kind::kJsonPart) return json_part(node, get<std::string>(left), right);
  return comparison(node, left, right);
}

bool has_row(const Node& row, schemas::Op op) {
  if (row.text == "old") return op == schemas::Op::kUpdate || op == schemas::Op::kDelete;
  return op != schemas::Op::kTruncate && (row.text == "row" || op != schemas::Op::kDelete);
}

Value whole_row(const Node& row, const Change& change) {
  if (!has_row(row, change.op)) return Null();
  std::string json;
  std::optional<Undecided> lacking;
  for (const Node& column : row.operands) {
    Value value = evaluate(column, change);
    if (auto* open = get_if<Undecided>(&value)) {
      if (!open->missing) return value;
      if (!lacking) lacking = std::move(*open);
      continue;
    }
    json += json.empty() ? '{' : ',';
    base::append_json_string(json, column.text);
    json += ':';
    append_json(json, column, value);
  }
  if (!lacking) return json.empty() ? std::string("{}") : json + '}';
  if (!json.empty()) lacking->known_part = json + '}';
  return *std::move(lacking);
}

Value coalesce(const Node& node, const Change& change) {
  for (const Node& operand : node.operands) {
    Value value = evaluate(operand, change);
    if (is_undecided(value) && !is_partial_row(value)) return propagate_undecided(value);
    if (!is_null(value)) return value;
  }
  return Null();
}

Value case_result(const Node& node, const Change& change) {
  for (size_t at = 0; !is_result(node, at); at += 2) {
    const Value test = evaluate(node.operands[at], change);
    if (is_undecided(test) && get<Undecided>(test).may_be_true) return propagate_undecided(test);
    if (holds_alternative<bool>(test) && get<bool>(test)) return evaluate(node.operands[at + 1], change);
  }
  return evaluate(node.operands.back(), change);
}

}  // namespace

Value evaluate(const Node& node, const Change& change) {
  switch (node.kind) {
    case Kind::kConstant:
      return node.constant;
    case Kind::kColumn:
      return read(node, change.cell(node.column));
    case Kind::kOldColumn:
      return read(node, change.old_cell(node.column));
    case Kind::kEventField:
      return event_field(node, change);
    case Kind::kChanged:
      return changed(node, change);
    case Kind::kRow:
      return whole_row(node, change);
    case Kind::kLookup:
      return looked_up(node, change);
    case Kind::kCoalesce:
      return coalesce(node, change);
    case Kind::kCase:
      return case_result(node, change);
    case Kind::kAnd:
    case Kind::kOr:
      return and_or(node, change);
    default:
      Value first = evaluate(node.operands[0], change);
      if (node.operands.size() == 1) return unary(node, std::move(first));
      return binary(node, first, evaluate(node.operands[1], change));
  }
}

}  // namespace rules
