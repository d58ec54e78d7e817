#include "sinks/postgres/generated.h"

#include <algorithm>

#include "base/postgres/connection.h"

namespace sinks::postgres {
namespace {

using schemas::TableSchema;

/// PostgreSQL quotes a name that has any other.
bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// The word, quoted name, string or sign that `text` starts with.
std::string_view first_token(std::string_view text) {
  const char first = text.front();
  if (is_in_word(first)) return {text.begin(), std::ranges::find_if_not(text, is_in_word)};
  if (first != '"' && first != '\'') return text.substr(0, text.starts_with("::") ? 2 : 1);
  size_t end = 0;
  // A doubled mark reads as the end of one quotation and the start of another.
  while (end < text.size() && text[end] == first) end = std::min(text.find(first, end + 1), text.size() - 1) + 1;
  return text.substr(0, end);
}

}  // namespace

bool uses(const schemas::GeneratedColumn& generated, std::string_view column) {
  const std::string quoted = base::pg::quote_name(column);
  std::string_view previous;
  for (std::string_view rest = generated.expression; !rest.empty();) {
    const std::string_view token = first_token(rest);
    rest.remove_prefix(token.size());
    // A type, a field, a function or a schema may have the same name.
    const bool is_other = previous == "::" || previous == "." || rest.starts_with('(') || rest.starts_with('.');
    if (!is_other && (token == quoted || (token == column && is_in_word(token.front())))) return true;
    previous = token;
  }
  return false;
}

bool generates_from(const TableSchema& table, std::string_view column) {
  return std::ranges::any_of(table.generated, [&](const auto& generated) { return uses(generated, column); });
}

std::map<std::string, std::string> generating_collations(const TableSchema& table) {
  std::map<std::string, std::string> collations;
  if (!table.objects) return collations;
  for (const schemas::SchemaObject& schema_object : *table.objects) {
    if (schema_object.kind == schemas::SchemaObject::Kind::kCollation && generates_from(table, schema_object.name))
      collations[schema_object.name] = schema_object.definition;
  }
  return collations;
}

std::vector<std::string> recollated(const TableSchema& before, const TableSchema& table) {
  std::vector<std::string> columns;
  if (!table.objects) return columns;
  std::map<std::string, std::string> old = generating_collations(before);
  std::map<std::string, std::string> now = generating_collations(table);
  for (const schemas::Column& column : table.columns) {
    if (old[column.name] != now[column.name] && generates_from(before, column.name) &&
        generates_from(table, column.name))
      columns.push_back(column.name);
  }
  return columns;
}

}  // namespace sinks::postgres
