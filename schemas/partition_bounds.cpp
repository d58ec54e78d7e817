#include "schemas/partition_bounds.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/date_time.h"
#include "schemas/evolution.h"
#include "schemas/type_name.h"

namespace schemas {
namespace {

using base::Json;
using Literal = std::optional<std::string>;

/// Sorts as the values do: a number, or a day and the time in it. Nothing for a kind of value that has no such order.
std::optional<std::pair<int64_t, int64_t>> rank_of(ValueKind kind, std::string_view text) {
  if (kind == ValueKind::kBool) return std::pair<int64_t, int64_t>(text.starts_with('t'), 0);
  if (kind == ValueKind::kInteger) {
    const std::optional<int64_t> number = base::parse_number<int64_t>(text);
    return number ? std::optional(std::pair(*number, int64_t{0})) : std::nullopt;
  }
  if (kind != ValueKind::kDate && kind != ValueKind::kTimestamp && kind != ValueKind::kTimestampTz) return std::nullopt;
  if (text.ends_with("infinity")) return std::pair(text.starts_with('-') ? INT64_MIN : INT64_MAX, int64_t{0});
  const std::optional<DateTime> moment = DateTime::parse(text);
  return moment ? std::optional(std::pair(moment->date.epoch_days(), moment->time.micros)) : std::nullopt;
}

/// Takes `lead` and a list of constants in parentheses. NULL, MINVALUE and MAXVALUE are nothing.
std::optional<std::vector<Literal>> take_literals(std::string_view& text, std::string_view lead) {
  if (!text.starts_with(lead)) return std::nullopt;
  text.remove_prefix(lead.size());
  std::vector<Literal> literals;
  for (std::string_view start = "("; text.starts_with(start); start = ", ") {
    text.remove_prefix(start.size());
    Literal& literal = literals.emplace_back();
    // A doubled quote reads as the end of one quotation and the start of another.
    while (text.starts_with('\'')) {
      const size_t end = text.find('\'', 1);
      if (end == std::string_view::npos) return std::nullopt;
      literal = (literal ? *literal + '\'' : "").append(text.substr(1, end - 1));
      text.remove_prefix(end + 1);
    }
    const std::string_view word = text.substr(0, text.find_first_of(",)"));
    if (literal && !word.empty()) return std::nullopt;
    if (!literal && word != "NULL" && word != "MINVALUE" && word != "MAXVALUE") literal = word;
    text.remove_prefix(word.size());
  }
  if (!text.starts_with(')')) return std::nullopt;
  text.remove_prefix(1);
  return literals;
}

/// Whether its values are equal only if their text is.
bool is_equal_by_text(const TableSchema& table, const Column& column) {
  const std::string name = TypeName::of(table, column).name;
  return name == "text" || name == "character varying" || (name == "character" && column.type.contains('(')) ||
         name == "uuid" || enum_of(table, column) != nullptr;
}

bool are_disjoint(const ColumnBounds& one, const ColumnBounds& other) {
  if (one.number != other.number) return false;
  if (!one.values.empty()) {
    return std::ranges::none_of(one.values, [&](const Literal& value) {
      return value ? other.contains(*value) : std::ranges::count(other.values, value) > 0;
    });
  }
  if (!other.values.empty()) return are_disjoint(other, one);
  const auto ends_before = [](const ColumnBounds& first, const ColumnBounds& second) {
    return first.to && second.from && rank_of(first.kind, *first.to) <= rank_of(second.kind, *second.from);
  };
  return ends_before(one, other) || ends_before(other, one);
}

Json literal_json(const Literal& literal) { return literal ? Json(*literal) : Json(); }
Literal literal_in(const Json& json) { return json.is_null() ? std::nullopt : std::optional(json.text()); }

}  // namespace

std::optional<ColumnBounds> ColumnBounds::parse(std::string_view text, const TableSchema& table, size_t column) {
  const Column& own = table.columns[column];
  if (own.array_delimiter != 0) return std::nullopt;
  ColumnBounds bounds{.number = table.identities.at(column).number, .kind = own.kind};
  const auto has_rank = [&](const Literal& literal) { return !literal || rank_of(own.kind, *literal); };
  if (auto values = take_literals(text, "FOR VALUES IN ")) {
    bounds.values = *std::move(values);
    for (Literal& value : bounds.values) {
      if (value && own.kind == ValueKind::kBool) value->resize(1);
    }
    const bool can_compare = is_equal_by_text(table, own) || std::ranges::all_of(bounds.values, has_rank);
    return can_compare ? std::optional(bounds) : std::nullopt;
  }
  const auto from = take_literals(text, "FOR VALUES FROM ");
  const auto to = take_literals(text, " TO ");
  if (!from || !to || from->size() != 1 || to->size() != 1 || own.kind == ValueKind::kBool) return std::nullopt;
  bounds.from = from->front();
  bounds.to = to->front();
  return has_rank(bounds.from) && has_rank(bounds.to) ? std::optional(bounds) : std::nullopt;
}

bool ColumnBounds::contains(std::string_view text) const {
  const auto rank = rank_of(kind, text);
  if (values.empty()) return (!from || rank_of(kind, *from) <= rank) && (!to || rank < rank_of(kind, *to));
  return std::ranges::any_of(
      values, [&](const Literal& value) { return value && (rank ? rank_of(kind, *value) == rank : *value == text); });
}

bool may_overlap(const PartitionBounds& one, const PartitionBounds& other) {
  return std::ranges::none_of(one, [&](const ColumnBounds& own) {
    return std::ranges::any_of(other, [&](const ColumnBounds& theirs) { return are_disjoint(own, theirs); });
  });
}

std::string bounds_condition(const PartitionBounds& bounds, const std::function<std::string(int32_t)>& column,
                             const std::function<std::string(int32_t, const std::string&)>& value) {
  std::vector<std::string> all;
  for (const ColumnBounds& each : bounds) {
    const std::string name = column(each.number);
    std::vector<std::string> any;
    any.reserve(each.values.size());
    for (const Literal& listed : each.values)
      any.push_back(listed ? name + " = " + value(each.number, *listed) : name + " is null");
    all.push_back(any.empty() ? name + " is not null" : "(" + base::join(any, " or ") + ")");
    if (each.from) all.push_back(name + " >= " + value(each.number, *each.from));
    if (each.to) all.push_back(name + " < " + value(each.number, *each.to));
  }
  return "(" + base::join(all, " and ") + ")";
}

Json encode_bounds(const PartitionBounds& bounds) {
  Json all = Json::array();
  for (const auto& [number, kind, values, from, to] : bounds) {
    Json listed = Json::array();
    for (const Literal& value : values) listed.push(literal_json(value));
    all.push(Json::array({number, static_cast<int>(kind), listed, literal_json(from), literal_json(to)}));
  }
  return all;
}

PartitionBounds decode_bounds(const Json& json) {
  PartitionBounds bounds;
  for (const Json& each : json.items()) {
    std::vector<Json> parts = each.items();
    parts.resize(5);
    bounds.push_back({static_cast<int32_t>(parts[0].integer()),
                      static_cast<ValueKind>(parts[1].integer()),
                      {},
                      literal_in(parts[3]),
                      literal_in(parts[4])});
    std::ranges::transform(parts[2].items(), std::back_inserter(bounds.back().values), literal_in);
  }
  return bounds;
}

}  // namespace schemas
