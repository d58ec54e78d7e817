#include "sinks/database/sql/table.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "schemas/type_name.h"

namespace sinks::database {
namespace {

bool has_one_spelling(const Table& table, const schemas::Column& column) {
  constexpr std::array kTypes = {"smallint",
                                 "integer",
                                 "bigint",
                                 "text",
                                 "character varying",
                                 "uuid",
                                 "bytea",
                                 "boolean",
                                 "date",
                                 "timestamp with time zone",
                                 "timestamp without time zone"};
  const auto type = schemas::TypeName::of(table, column);
  return std::ranges::count(kTypes, type.name) > 0 ||
         ((type.name == "numeric" || type.name == "character") && !type.modifiers.empty());
}

}  // namespace

Table Table::of(schemas::TableSchema schema) {
  Table table;
  table.source_name = schema.name;
  table.source_columns = schema.columns.size();
  static_cast<schemas::TableSchema&>(table) = std::move(schema);
  std::ranges::copy_if(table.key, std::back_inserter(table.fixed_key),
                       [&](size_t column) { return has_one_spelling(table, table.columns[column]); });
  return table;
}

schemas::TableSchema Table::source_shape() const {
  schemas::TableSchema shape = static_cast<const schemas::TableSchema&>(*this);
  shape.columns.resize(source_columns);
  return shape;
}

std::vector<size_t> Table::matched() const {
  if (!keyless()) return key;
  std::vector<size_t> all = all_columns();
  all.resize(source_columns);
  return all;
}

std::vector<size_t> Table::overwritten(std::vector<size_t> indexes) const {
  std::erase_if(indexes, [&](size_t index) { return std::ranges::count(fixed_key, index) > 0; });
  return indexes;
}

std::vector<size_t> Table::primary_key() const {
  std::vector<size_t> indexes = key;
  // Last, so that the index serves lookups by the source's key.
  if (owner_in_key && !keyless()) indexes.push_back(*owner_column);
  return indexes;
}

std::vector<std::string> Table::names_of(std::span<const size_t> indexes) const {
  std::vector<std::string> names(indexes.size());
  std::ranges::transform(indexes, names.begin(), [&](size_t index) { return columns[index].name; });
  return names;
}

std::string Table::describe(schemas::Row row, std::span<const size_t> indexes) const {
  constexpr size_t kValueBytes = 100;
  constexpr size_t kRowBytes = 600;
  std::vector<std::string> parts;
  for (const size_t index : indexes) {
    if (index >= row.size() || !row[index].known()) continue;
    parts.push_back(fmt::format("{}={}", columns[index].name,
                                row[index].is_null() ? "NULL" : base::abbreviate(row[index].text, kValueBytes)));
  }
  return "(" + base::abbreviate(base::join(parts, ", "), kRowBytes) + ")";
}

}  // namespace sinks::database
