#include "sinks/redis/uniqueness.h"

#include <fmt/core.h>

#include <algorithm>

namespace sinks::redis {
namespace {

using schemas::SchemaObject;

/// The texts that PostgreSQL prints for the parts of an index that can be trusted. Any other expression may be NULL
/// for rows that have a name, and any other condition may leave them out.
struct TrustedParts {
  std::vector<std::string> keys;
  std::vector<std::string> condition = {"(", ")", " AND "};

  void add(const schemas::Column& column) {
    std::string quoted = "\"";
    for (const char letter : column.name) quoted.append(letter == '"' ? 2 : 1, letter);
    std::vector<std::string> spellings = {quoted + '"'};
    if (column.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos)
      spellings.push_back(column.name);
    for (const std::string& name : spellings) {
      keys.push_back(name);
      condition.push_back(name + " IS NOT NULL");
      for (const char* function : {"lower", "upper"}) {
        keys.push_back(fmt::format("{}(({})::text)", function, name));
        // Of a range they are its bounds.
        if (column.type == "text") keys.push_back(fmt::format("{}({})", function, name));
      }
    }
  }
};

/// Of the first item of a list, up to the comma or the closing parenthesis. All of it if there is neither.
size_t item_length(std::string_view list) {
  char quote = 0;
  size_t depth = 0;
  for (size_t at = 0; at < list.size(); ++at) {
    const char letter = list[at];
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (depth == 0 && (letter == ',' || letter == ')')) {
      return at;
    } else if (letter == '(' || letter == ')') {
      letter == '(' ? ++depth : --depth;
    }
  }
  return list.size();
}

bool is_made_of(std::string_view text, const std::vector<std::string>& parts) {
  while (!text.empty()) {
    const auto part = std::ranges::find_if(parts, [&](const std::string& each) { return text.starts_with(each); });
    if (part == parts.end()) return false;
    text.remove_prefix(part->size());
  }
  return true;
}

/// The definition is as in `USING btree (a, lower(b) DESC) INCLUDE (c) WHERE (a IS NOT NULL)`.
bool is_trusted_index(std::string_view definition, const TrustedParts& trusted) {
  constexpr std::string_view kWhere = " WHERE ";
  std::string_view rest = definition.substr(std::min(definition.find('('), definition.size()));
  while (!rest.starts_with(')')) {
    if (!rest.starts_with('(') && !rest.starts_with(", ")) return false;
    rest.remove_prefix(rest.starts_with('(') ? 1 : 2);
    const std::string_view item = rest.substr(0, item_length(rest));
    // What follows a space is a collation, an operator class or an order.
    const auto is_item = [&](const std::string& key) { return item == key || item.starts_with(key + ' '); };
    if (std::ranges::none_of(trusted.keys, is_item)) return false;
    rest.remove_prefix(item.size());
  }
  const size_t where = rest.find(kWhere);
  return where == std::string_view::npos || is_made_of(rest.substr(where + kWhere.size()), trusted.condition);
}

}  // namespace

bool has_unique_index(const schemas::TableSchema& table, std::span<const size_t> columns) {
  TrustedParts trusted;
  for (const size_t column : columns) trusted.add(table.columns[column]);
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(columns, [&](size_t column) { return table.columns[column].name == name; });
  };
  return std::ranges::any_of(*table.objects, [&](const SchemaObject& object) {
    if (object.kind == SchemaObject::Kind::kUniqueIndex) return is_trusted_index(object.definition, trusted);
    return object.kind == SchemaObject::Kind::kUnique && !object.columns.empty() &&
           std::ranges::all_of(object.columns, is_named);
  });
}

}  // namespace sinks::redis
