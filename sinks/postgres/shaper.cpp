#include "sinks/postgres/shaper.h"

#include "schemas/sql.h"
#include "sinks/postgres/row_sql.h"
#include "sinks/postgres/table_sql.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;
using schemas::TableSchema;

constexpr const char* kColumnsQuery = R"(
  select a.attname, format_type(a.atttypid, a.atttypmod),
    (select conname from pg_constraint where conrelid = c.oid and contype = 'p')
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  left join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  where n.nspname = $1 and c.relname = $2)";

constexpr const char* kTypeQuery = R"(
  select e.enumlabel from pg_type t join pg_namespace n on n.oid = t.typnamespace
  left join pg_enum e on e.enumtypid = t.oid where n.nspname = $1 and t.typname = $2 order by e.enumsortorder)";

/// CREATE SCHEMA IF NOT EXISTS needs the right to create one even if it exists.
Result<> create_schema(Connection& connection, const std::string& name) {
  WT_ASSIGN(const Rows found, connection.run("select from pg_namespace where nspname = $1", {name}));
  if (found.empty()) WT_TRY(connection.run("create schema if not exists " + base::pg::quote_name(name)));
  return {};
}

Result<> create_type(Connection& connection, const schemas::UserType& type) {
  WT_ASSIGN(const Rows found, connection.run(kTypeQuery, {type.schema, type.name}));
  if (found.empty()) {
    WT_TRY(create_schema(connection, type.schema));
    WT_TRY(connection.run(create_type_sql(type)));
  } else if (type.kind == schemas::UserType::Kind::kEnum) {
    std::vector<std::string> present;
    for (int row = 0; row < found.size() && !found.is_null(row, 0); ++row) present.push_back(found.text(row, 0));
    for (const std::string& statement : add_labels_sql(type, present)) WT_TRY(connection.run(statement));
  }
  return {};
}

}  // namespace

Result<FoundTable> find_table(Connection& connection, const schemas::TableName& name) {
  WT_ASSIGN(const Rows columns, connection.run(kColumnsQuery, {name.schema, name.table}));
  if (columns.empty()) return FoundTable();
  WT_ASSIGN(const Rows any, connection.run(fmt::format("select from {} limit 1", schemas::quoted_table(name))));
  FoundTable found{.exists = true, .has_rows = !any.empty(), .primary_key = columns.text(0, 2)};
  for (int row = 0; row < columns.size(); ++row) found.column_types[columns.text(row, 0)] = columns.text(row, 1);
  return found;
}

Result<> check_adoptable(const FoundTable& found, const TableSchema& table, database::Existing existing) {
  if (found.has_rows && existing == database::Existing::kRefuse) {
    return base::fail("table {} in the target holds rows that this sink did not write", table.name.text())
        .fix("empty or drop that table, or set `existing: replace` to let the sink delete its rows");
  }
  for (const schemas::Column& column : table.columns) {
    const auto there = found.column_types.find(column.name);
    if (there == found.column_types.end() || can_hold(there->second, column.type)) continue;
    return base::fail("column {} of table {} is {} in the target, which may not hold the source's {} unchanged",
                      column.name, table.name.text(), there->second, column.type)
        .fix("run ALTER TABLE {} ALTER {} TYPE {}; on the target", schemas::quoted_table(table.name),
             base::pg::quote_name(column.name), column.type);
  }
  return {};
}

Result<> create_or_adopt(Connection& connection, const TableSchema& table, database::Existing existing) {
  WT_ASSIGN(const FoundTable found, find_table(connection, table.name));
  if (!found.exists) {
    WT_TRY(create_schema(connection, table.name.schema));
    WT_TRY(connection.run(create_table_sql(table)));
    return {};
  }
  WT_TRY(check_adoptable(found, table, existing));
  if (found.has_rows) WT_TRY(connection.run(delete_all_sql(table)));
  for (const schemas::Column& column : table.columns) {
    if (!found.column_types.contains(column.name)) WT_TRY(connection.run(add_column_sql(table, column)));
  }
  // Changes find their rows through the key, and a copy that meets a row again must not add it twice.
  if (found.primary_key.empty() && !table.keyless()) {
    WT_TRY(connection.run(fmt::format("alter table {} add primary key ({})", schemas::quoted_table(table.name),
                                      schemas::column_list(table, table.key))));
  }
  return {};
}

Result<> alter_table(Connection& connection, const TableSchema& from, const TableSchema& to) {
  WT_ASSIGN(const FoundTable found, find_table(connection, to.name));
  if (!found.exists) {
    return base::fail("the sink's table is gone from the target")
        .fix(
            "to fill the target again from the log, run DROP SCHEMA waltide CASCADE; there, and set `existing: "
            "replace`");
  }
  for (const std::string& statement : alter_table_sql(from, to, found.primary_key)) WT_TRY(connection.run(statement));
  return {};
}

Result<> create_types(Connection& connection, const TableSchema& table) {
  for (const schemas::UserType& type : table.types) {
    const Result<> made = create_type(connection, type);
    if (!made) return base::within(made.error(), "cannot create type {}.{} in the target", type.schema, type.name);
  }
  return {};
}

}  // namespace sinks::postgres
