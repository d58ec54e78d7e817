#include "sinks/postgres/shaper.h"

#include <algorithm>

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
    (select conname from pg_constraint where conrelid = c.oid and contype = 'p'), a.attidentity = 'a',
    c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid),
    current_setting('session_replication_role') <> 'replica' and exists (
      select from pg_trigger where tgenabled = 'O' and (tgrelid = c.oid or tgrelid in (select relid from pg_partition_tree(c.oid))))
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  left join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  where n.nspname = $1 and c.relname = $2)";

// Gives the parts of a type as UserType has them, or one NULL.
constexpr const char* kTypeQuery = R"(
  select part from pg_type t join pg_namespace n on n.oid = t.typnamespace left join lateral (
    select enumlabel::text part, enumsortorder place from pg_enum where enumtypid = t.oid
    union all select format_type(t.typbasetype, t.typtypmod), 0 where t.typtype = 'd'
    union all select format_type(rngsubtype, null), 0 from pg_range where rngtypid = t.oid
    union all select part, attnum * 2 + half
      from pg_attribute, unnest(array[attname::text, format_type(atttypid, atttypmod)]) with ordinality p(part, half)
      where attrelid = t.typrelid and attnum > 0 and not attisdropped) parts on true
  where n.nspname = $1 and t.typname = $2 order by place)";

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
    return {};
  }
  std::vector<std::string> present;
  for (int row = 0; row < found.size() && !found.is_null(row, 0); ++row) present.push_back(found.text(row, 0));
  WT_ASSIGN(const std::vector<std::string> statements, extend_type_sql(type, present));
  for (const std::string& statement : statements) WT_TRY(connection.run(statement));
  return {};
}

}  // namespace

Result<> silence_triggers(Connection& connection) {
  const Result<Rows> set = connection.run("set session_replication_role = replica");
  if (!set && connection.sqlstate() != "42501") return base::Failure(set.error());
  return {};
}

Result<FoundTable> find_table(Connection& connection, const schemas::TableName& name) {
  WT_ASSIGN(const Rows columns, connection.run(kColumnsQuery, {name.schema, name.table}));
  if (columns.empty()) return FoundTable();
  WT_ASSIGN(const Rows any, connection.run(fmt::format("select from {} limit 1", schemas::quoted_table(name))));
  FoundTable found{.exists = true,
                   .has_rows = !any.empty(),
                   .has_children = columns.flag(0, 4),
                   .has_live_triggers = columns.flag(0, 5),
                   .primary_key = columns.text(0, 2)};
  for (int row = 0; row < columns.size(); ++row) {
    found.column_types[columns.text(row, 0)] = columns.text(row, 1);
    if (columns.flag(row, 3)) found.always_identity.push_back(columns.text(row, 0));
  }
  return found;
}

Result<> check_adoptable(const FoundTable& found, const TableSchema& table, database::Existing existing) {
  if (found.has_rows && existing == database::Existing::kRefuse) {
    return base::fail("table {} in the target holds rows that this sink did not write", table.name.text())
        .fix("empty or drop that table, or set `existing: replace` to let the sink delete its rows");
  }
  if (found.has_children) {
    return base::fail("other tables inherit from table {} in the target, and would share its changes",
                      table.name.text())
        .fix("detach them with ALTER TABLE ... NO INHERIT");
  }
  if (found.has_live_triggers) {
    return base::fail("table {} in the target has triggers or foreign keys, which would change what the sink writes",
                      table.name.text())
        .fix("drop them, or let the sink turn them off: GRANT SET ON PARAMETER session_replication_role TO its role");
  }
  for (const std::string& name : found.always_identity) {
    const std::optional<size_t> column = table.find_column(name);
    if (!column || std::ranges::count(table.key, *column) > 0) continue;
    return base::fail("column {} of table {} in the target cannot be updated", name, table.name.text())
        .fix("run ALTER TABLE {} ALTER {} SET GENERATED BY DEFAULT; on the target", schemas::quoted_table(table.name),
             base::pg::quote_name(name));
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
    if (!made) return base::within(made.error(), "type {}.{} in the target", type.schema, type.name);
  }
  return {};
}

}  // namespace sinks::postgres
