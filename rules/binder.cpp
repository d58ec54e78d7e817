#include "rules/binder.h"

#include <algorithm>

#include "base/text/json.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "rules/column_type.h"
#include "rules/json_value.h"
#include "rules/letter_case.h"
#include "rules/like.h"

namespace rules {
namespace {

using base::Result;

bool comparable(Type left, Type right) {
  return left == right || (is_number(left) && is_number(right)) || (is_time(left) && is_time(right)) ||
         (is_text(left) && is_text(right));
}

bool castable(Type from, Type to) {
  if (from == to || is_text(from) || (is_time(from) && is_time(to))) return true;
  // PostgreSQL prints floats and times, and rounds floats, in ways of its own.
  if (is_float(from) || is_time(from)) return is_float(from) && to == Type::kDouble;
  return to == Type::kText || (is_number(from) && is_number(to));
}

bool is_bare_null(const Node* node) {
  return node->type == Type::kUntyped && std::holds_alternative<Null>(node->constant);
}

/// A column of a lookup whose columns are not known.
bool is_untyped_lookup(const Node* node) { return node->kind == Kind::kLookup && node->type == Type::kUntyped; }

class Binder {
 public:
  Binder(std::string_view source, const schemas::TableSchema& table, const LookupShapes& lookups)
      : source_(source), table_(table), lookups_(lookups) {}

  Result<> bind(Node& node) const {
    for (Node& operand : node.operands) WT_TRY(bind(operand));
    switch (node.kind) {
      case Kind::kConstant:
        return {};
      case Kind::kColumn:
      case Kind::kOldColumn:
        return column(node);
      case Kind::kEventField:
        return event_field(node);
      case Kind::kArithmetic:
      case Kind::kNegate:
        return arithmetic(node);
      case Kind::kJsonPart:
        return json_part(node);
      case Kind::kCast:
        return cast(node);
      case Kind::kRow:
        return row(node);
      case Kind::kLookup:
        return lookup(node);
      case Kind::kLetterCase:
        return letter_case(node);
      case Kind::kCoalesce:
      case Kind::kCase:
        return choice(node);
      default:
        node.type = Type::kBool;
        return test(node);
    }
  }

  Result<> require_condition(Node& node) const {
    WT_TRY(assign_type(node, Type::kBool));
    if (node.type == Type::kBool) return {};
    return error_at(source_, node.at, fmt::format("expected a condition, but this is {}", describe(node)))
        .fix("compare it with something");
  }

  /// Gives an untyped constant its type.
  Result<> assign_type(Node& node, Type type, const std::vector<std::string>& labels = {}) const {
    if (node.type != Type::kUntyped) return {};
    node.type = type == Type::kUntyped ? Type::kText : type;
    node.labels = labels;
    auto* text = std::get_if<std::string>(&node.constant);
    if (text == nullptr) return {};
    if (type == Type::kEnum) follow_label(*text, labels);
    if (type == Type::kEnum && std::ranges::count(labels, *text) == 0) {
      return error_at(source_, node.at, "the enum has no such label").fix("{}", base::spelling_advice(*text, labels));
    }
    std::optional<Value> value = parse_value(node.type, *text);
    if (!value || (type == Type::kJson && !base::Json::parse(*text))) {
      base::Failure invalid = error_at(source_, node.at, fmt::format("this is not a valid {}", type_name(type)));
      if (is_time(type)) return std::move(invalid).fix("write it like '2030-01-31' or '2030-01-31 18:00:00+01'");
      if (type == Type::kJson) return std::move(invalid).fix("use ->> to compare a part of JSON as text");
      return invalid;
    }
    node.constant = *std::move(value);
    return {};
  }

 private:
  /// Gives an enum's label the name that it has in this version of the table.
  void follow_label(std::string& label, const std::vector<std::string>& labels) const {
    for (const schemas::UserType& type : table_.types) {
      const auto renamed = type.renamed_labels.find(label);
      if (renamed != type.renamed_labels.end() && type.parts == labels) return void(label = renamed->second);
    }
  }

  /// The same for a literal that is compared with an enum as text, or with the name of the event's table or schema.
  void follow_rename(Node& literal, const Node& other) const {
    auto* text = literal.type == Type::kUntyped ? std::get_if<std::string>(&literal.constant) : nullptr;
    if (text == nullptr || !is_text(other.type)) return;
    if (other.kind == Kind::kCast) follow_label(*text, other.operands[0].labels);
    if (other.kind != Kind::kConstant || (other.text != "table" && other.text != "schema")) return;
    const auto part = other.text == "table" ? &schemas::TableName::table : &schemas::TableName::schema;
    if (std::ranges::count(table_.former_names, *text, part) > 0) *text = table_.name.*part;
  }

  [[nodiscard]] std::string_view describe(const Node& node) const {
    return node.origin ? std::string_view(node.origin->type) : type_name(node.type);
  }

  [[nodiscard]] std::optional<size_t> find(const Node& node) const {
    std::optional<size_t> found = table_.find_column(node.text);
    const auto renamed = table_.renamed_columns.find(node.text);
    if (!found && renamed != table_.renamed_columns.end()) found = table_.find_column(renamed->second);
    if (found || node.quoted) return found;
    for (size_t index = 0; index < table_.columns.size(); ++index) {
      if (base::to_lower(table_.columns[index].name) != node.text) continue;
      if (found) return std::nullopt;
      found = index;
    }
    return found;
  }

  [[nodiscard]] base::Failure no_column(const Node& node) const {
    for (const schemas::GeneratedColumn& generated : table_.generated) {
      if (base::to_lower(generated.name) != base::to_lower(node.text)) continue;
      return error_at(source_, node.at,
                      fmt::format("column {} of table {} is generated, so it is in no event", generated.name,
                                  table_.name.text()))
          .fix("use the columns that it is made from: {}", generated.expression);
    }
    std::vector<std::string> names(table_.columns.size());
    std::ranges::transform(table_.columns, names.begin(), &schemas::Column::name);
    const auto meant = base::near_miss(node.text, names);
    return error_at(source_, node.at, fmt::format("table {} has no column {}", table_.name.text(), node.text))
        .fix("{}{}", node.quoted ? "text goes in single quotes; or " : "",
             meant ? fmt::format("did you mean \"{}\"?", *meant) : base::spelling_advice(node.text, names));
  }

  Result<> column(Node& node) const {
    const std::optional<size_t> index = find(node);
    if (!index) return no_column(node);
    if (table_.columns[*index].type == kAbsentType) {
      node = {.at = node.at};
      return {};
    }
    ColumnType found = column_type(table_, table_.columns[*index]);
    node.column = *index;
    node.text = table_.columns[*index].name;
    node.type = found.type;
    node.labels = std::move(found.labels);
    node.origin = std::make_shared<const schemas::Column>(table_.columns[*index]);
    return {};
  }

  Result<> add_every_column(Node& node, Kind kind) const {
    node.operands.reserve(table_.columns.size());
    for (const schemas::Column& each : table_.columns) {
      node.operands.push_back({.kind = kind, .at = node.at, .text = each.name, .quoted = true});
      WT_TRY(column(node.operands.back()));
    }
    return {};
  }

  Result<> row(Node& node) const {
    if (table_.find_column(kWholeRow)) {
      node = {.kind = Kind::kColumn, .at = node.at, .text = std::string(kWholeRow), .quoted = true};
      return column(node);
    }
    node.type = Type::kJson;
    return add_every_column(node, node.text == "old" ? Kind::kOldColumn : Kind::kColumn);
  }

  Result<> lookup(Node& node) const {
    std::vector<std::string> names;
    for (const auto& shape : lookups_) names.push_back(shape->name);
    const size_t place = std::ranges::find(names, node.text) - names.begin();
    if (place == names.size()) {
      return error_at(source_, node.at, fmt::format("there is no lookup {}", node.text))
          .fix("{}", names.empty() ? "only a hook that lists it under `lookups` can use it"
                                   : base::spelling_advice(node.text, names));
    }
    const LookupShape& shape = *lookups_[place];
    if (shape.row) node.lookup = place;
    if (node.member.empty()) {
      node.type = Type::kJson;
      return {};
    }
    if (shape.many) {
      return error_at(source_, node.at,
                      fmt::format("lookup {} gives many rows, so it has no single {}", node.text, node.member))
          .fix("use lookup.{0} for the array, or lookup.{0} -> 0 ->> '{1}'", node.text, node.member);
    }
    return shape.row ? lookup_column(node, *shape.row) : Result<>();
  }

  Result<> lookup_column(Node& node, const schemas::TableSchema& row) const {
    Node found{.kind = Kind::kColumn, .at = node.at, .text = node.member, .quoted = node.quoted};
    if (!Binder(source_, row, lookups_).column(found)) {
      std::vector<std::string> names(row.columns.size());
      std::ranges::transform(row.columns, names.begin(), &schemas::Column::name);
      return error_at(source_, node.at, fmt::format("lookup {} has no column {}", node.text, node.member))
          .fix("{}", base::spelling_advice(node.member, names));
    }
    node.column = found.column;
    node.type = found.type;
    node.labels = std::move(found.labels);
    node.origin = std::move(found.origin);
    return {};
  }

  Result<> require_text(Node& operand, std::string_view user) const {
    WT_TRY(assign_type(operand, Type::kText));
    if (is_text(operand.type)) return {};
    return error_at(source_, operand.at, fmt::format("{} needs text, but this is {}", user, describe(operand)))
        .fix("convert it with ::text");
  }

  Result<> letter_case(Node& node) const {
    node.type = Type::kText;
    WT_TRY(check_letter_case());
    return require_text(node.operands[0], node.text + "()");
  }

  /// The result whose type all of them are converted to, as PostgreSQL picks it. Null if none has a type.
  Result<const Node*> widest_result(const Node& node, std::span<Node* const> results) const {
    const Node* widest = nullptr;
    for (const Node* result : results) {
      if (result->type == Type::kUntyped) continue;
      if (widest == nullptr) widest = result;
      if (!comparable(widest->type, result->type) || widest->labels != result->labels ||
          (result->type == Type::kOther && describe(*widest) != describe(*result))) {
        return error_at(source_, result->at,
                        fmt::format("{} cannot give both {} and {}", node.text, describe(*widest), describe(*result)))
            .fix("convert one of them, as with ::text");
      }
      if (!is_text(result->type) && result->type > widest->type) widest = result;
    }
    return widest;
  }

  /// CASE and coalesce(), whose value is that of one operand.
  Result<> choice(Node& node) const {
    std::vector<Node*> results;
    for (size_t at = 0; at < node.operands.size(); ++at) {
      if (is_result(node, at)) {
        results.push_back(&node.operands[at]);
      } else {
        WT_TRY(require_condition(node.operands[at]));
      }
    }
    // PostgreSQL looks at ELSE first.
    if (node.kind == Kind::kCase) std::ranges::rotate(results, results.end() - 1);
    WT_ASSIGN(const Node* widest, widest_result(node, results));
    if (const auto unknown = std::ranges::find_if(results, is_untyped_lookup); unknown != results.end()) {
      node = Node(**unknown);
      return {};
    }
    // In a JSON record, fields that are all missing are a NULL of any type.
    if (widest == nullptr && std::ranges::all_of(results, is_bare_null)) {
      node = {.at = node.at};
      return {};
    }
    node.type = widest == nullptr ? Type::kText : widest->type;
    if (widest != nullptr) node.labels = widest->labels;
    if (node.type == Type::kOther || node.type == Type::kBytes) node.origin = widest->origin;
    for (Node* result : results) WT_TRY(convert_result(*result, node));
    return {};
  }

  Result<> convert_result(Node& result, const Node& whole) const {
    WT_TRY(assign_type(result, whole.type, whole.labels));
    if (result.type != whole.type)
      result = {.kind = Kind::kCast, .at = result.at, .operands = {result}, .type = whole.type};
    if (whole.type != Type::kOther || !std::holds_alternative<std::string>(result.constant)) return {};
    std::string json;
    append_json(json, whole, result.constant);
    if (base::Json::parse(json)) return {};
    return error_at(source_, result.at, fmt::format("this is not a valid {}", describe(whole)))
        .fix("write it as PostgreSQL prints it");
  }

  Result<> event_field(Node& node) const {
    node.type = node.text == "old_unknown" || node.text == "resolved" ? Type::kBool : Type::kText;
    if (node.text == "schema" || node.text == "table") {
      node.kind = Kind::kConstant;
      node.constant = node.text == "schema" ? table_.name.schema : table_.name.table;
    } else if (node.text == "transaction") {
      node.type = Type::kJson;
    } else if (node.text != "id" && node.text != "op" && node.type != Type::kBool) {
      return error_at(source_, node.at, "an event has no such field")
          .fix("use id, op, schema, table, row, new, old, old_unknown, resolved or transaction");
    }
    return {};
  }

  Result<> test(Node& node) const {
    if (node.kind == Kind::kCompare || node.kind == Kind::kDistinct) return comparison(node);
    if (node.kind == Kind::kLike) return like(node);
    if (node.kind == Kind::kIsNull) return assign_type(node.operands[0], Type::kText);
    if (node.kind == Kind::kChanged) return node.operands.empty() ? add_every_column(node, Kind::kColumn) : Result<>();
    for (Node& operand : node.operands) WT_TRY(require_condition(operand));
    return {};
  }

  Result<> comparison(Node& node) const {
    Node& left = node.operands[0];
    Node& right = node.operands[1];
    follow_rename(left, right);
    follow_rename(right, left);
    WT_TRY(assign_type(left, right.type, right.labels));
    WT_TRY(assign_type(right, left.type, left.labels));
    if (!comparable(left.type, right.type) || left.labels != right.labels) {
      return error_at(source_, node.at, fmt::format("cannot compare {} with {}", describe(left), describe(right)))
          .fix("put text in single quotes, or convert one side, as in (data ->> 'count')::integer");
    }
    if (node.text != "=" && node.text != "<>" && (left.type == Type::kJson || left.type == Type::kOther)) {
      return error_at(source_, node.at, fmt::format("rules cannot put values of type {} in order", describe(left)))
          .fix("use = or <>");
    }
    // PostgreSQL casts an IN list to the type of its left operand, whereas a single comparison widens both sides.
    if (right.listed && left.type == Type::kReal && is_number(right.type) && !is_float(right.type)) {
      right = {.kind = Kind::kCast, .at = right.at, .operands = {right}, .type = Type::kReal};
    }
    return {};
  }

  Result<> like(Node& node) const {
    for (Node& operand : node.operands) WT_TRY(require_text(operand, node.text == "like" ? "LIKE" : "ILIKE"));
    if (node.text == "ilike") WT_TRY(check_letter_case());
    const auto* pattern = std::get_if<std::string>(&node.operands[1].constant);
    if (pattern == nullptr || is_valid_pattern(*pattern)) return {};
    return error_at(source_, node.operands[1].at, "the pattern ends in a lone backslash").fix("double it");
  }

  Result<> arithmetic(Node& node) const {
    Node& left = node.operands.front();
    Node& right = node.operands.back();
    WT_TRY(assign_type(left, is_number(right.type) ? right.type : Type::kNumeric));
    WT_TRY(assign_type(right, is_number(left.type) ? left.type : Type::kNumeric));
    for (const Node& operand : node.operands) {
      if (!is_number(operand.type)) {
        return error_at(source_, operand.at,
                        fmt::format("arithmetic needs numbers, but this is {}", describe(operand)));
      }
      if (node.text == "%" && is_float(operand.type)) return error_at(source_, operand.at, "% does not take floats");
    }
    node.type = std::max(left.type, right.type);
    if (is_float(node.type) && left.type != right.type) node.type = Type::kDouble;
    return {};
  }

  Result<> json_part(Node& node) const {
    Node& document = node.operands[0];
    Node& step = node.operands[1];
    WT_TRY(assign_type(document, Type::kJson));
    WT_TRY(assign_type(step, Type::kText));
    if (document.type != Type::kJson) {
      return error_at(source_, node.at, fmt::format("{} needs JSON on its left, not {}", node.text, describe(document)))
          .fix("use -> for every step but the last");
    }
    if (step.type != Type::kText && step.type != Type::kInteger) {
      return error_at(source_, step.at, "expected a member's name in single quotes, or an index");
    }
    node.type = node.text == "->" ? Type::kJson : Type::kText;
    return {};
  }

  Result<> cast(Node& node) const {
    Node& value = node.operands[0];
    WT_TRY(assign_type(value, node.type));
    if (castable(value.type, node.type)) return {};
    base::Failure refusal =
        error_at(source_, node.at, fmt::format("cannot convert {} to {}", describe(value), type_name(node.type)));
    if (value.type == Type::kJson) return std::move(refusal).fix("take the value with ->> first");
    return refusal;
  }

  std::string_view source_;
  const schemas::TableSchema& table_;
  const LookupShapes& lookups_;
};

}  // namespace

Result<Node> bind_value(Node node, std::string_view source, const schemas::TableSchema& table,
                        const LookupShapes& lookups) {
  const Binder binder(source, table, lookups);
  WT_TRY(binder.bind(node));
  WT_TRY(binder.assign_type(node, Type::kText));
  return node;
}

Result<Node> bind_condition(Node node, std::string_view source, const schemas::TableSchema& table,
                            const LookupShapes& lookups) {
  const Binder binder(source, table, lookups);
  WT_TRY(binder.bind(node));
  WT_TRY(binder.require_condition(node));
  return node;
}

bool mentions_old_row(const Node& node) {
  return node.kind == Kind::kOldColumn || node.kind == Kind::kChanged ||
         (node.kind == Kind::kRow && node.text == "old") || std::ranges::any_of(node.operands, mentions_old_row);
}

bool mentions_transaction(const Node& node) {
  return (node.kind == Kind::kEventField && node.text == "transaction") ||
         std::ranges::any_of(node.operands, mentions_transaction);
}

bool mentions_lookup(const Node& node) {
  return node.kind == Kind::kLookup || std::ranges::any_of(node.operands, mentions_lookup);
}

void collect_columns(const Node& node, std::set<ColumnName>& names) {
  if (node.kind == Kind::kColumn || node.kind == Kind::kOldColumn) names.insert({node.text, node.quoted});
  if (node.kind == Kind::kRow) names.insert({std::string(kWholeRow), true});
  for (const Node& operand : node.operands) collect_columns(operand, names);
}

bool reads_only_unchanged(const Node& node, const Change& change) {
  if (node.kind == Kind::kColumn) return change.cell(node.column) == change.old_cell(node.column);
  return std::ranges::all_of(node.operands, [&](const Node& operand) { return reads_only_unchanged(operand, change); });
}

const Node* first_non_key_column(const Node& node, const schemas::TableSchema& table) {
  if (node.kind == Kind::kRow && node.text == "new") return nullptr;
  if (node.kind == Kind::kColumn && std::ranges::count(table.identity(), node.column) == 0) return &node;
  for (const Node& operand : node.operands) {
    if (const Node* found = first_non_key_column(operand, table)) return found;
  }
  return nullptr;
}

}  // namespace rules
