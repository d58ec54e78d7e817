#include "schemas/sql.h"

#include "base/postgres/connection.h"

namespace schemas {

using base::pg::quote_name;

std::string quoted_table(const TableName& name) { return quote_name(name.schema, name.table); }

std::string column_list(const TableSchema& schema, std::span<const size_t> columns, std::string_view prefix) {
  std::string list;
  for (const size_t column : columns) {
    list += fmt::format("{}{}{}", list.empty() ? "" : ", ", prefix, quote_name(schema.columns[column].name));
  }
  return list;
}

std::string select_list(const TableSchema& schema, const std::function<bool(const std::string&)>& reads) {
  std::string list;
  for (const Column& column : schema.columns)
    list += fmt::format("{}{}", list.empty() ? "" : ", ", reads(column.name) ? quote_name(column.name) : "null");
  return list;
}

std::string operator_path_sql(const TableSchema& schema) {
  std::string path;
  for (const UserType& type : schema.types) {
    if (type.kind == UserType::Kind::kExtension) path += ", " + quote_name(type.schema);
  }
  return path.empty() ? path : "set local search_path = pg_catalog" + path;
}

}  // namespace schemas
