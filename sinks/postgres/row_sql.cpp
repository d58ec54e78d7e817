#include "sinks/postgres/row_sql.h"

#include <algorithm>
#include <functional>

#include "base/encoding.h"
#include "base/text.h"
#include "schemas/sql.h"
#include "sinks/database/batch.h"

namespace sinks::postgres {
namespace {

using base::pg::quote_name;
using base::pg::Statement;
using schemas::column_list;
using schemas::quoted_table;
using schemas::Row;
using schemas::TableSchema;

/// Makes the cell the statement's next parameter, and gives its placeholder.
std::string bind(Statement& statement, const schemas::Cell& cell) {
  statement.parameters.push_back(cell.is_null() ? base::pg::Parameter() : std::string(cell.text));
  return fmt::format("${}", statement.parameters.size());
}

/// `"name" = value(column)` for each column.
std::string pairs(const TableSchema& table, Columns columns, std::string_view prefix, std::string_view separator,
                  const std::function<std::string(size_t)>& value) {
  std::vector<std::string> parts;
  for (const size_t column : columns) {
    parts.push_back(fmt::format("{}{} = {}", prefix, quote_name(table.columns[column].name), value(column)));
  }
  return base::join(parts, separator);
}

/// `"name" = other."name"` for each column.
std::string pairs_with(const TableSchema& table, Columns columns, std::string_view prefix, std::string_view separator,
                       std::string_view other) {
  return pairs(table, columns, prefix, separator,
               [&](size_t column) { return fmt::format("{}.{}", other, quote_name(table.columns[column].name)); });
}

/// An update needs something to set, so a table that has only its key gives that.
std::vector<size_t> outside_key(const TableSchema& table, std::vector<size_t> columns) {
  std::erase_if(columns, [&](size_t column) { return std::ranges::count(table.key, column) > 0; });
  return columns.empty() ? table.key : columns;
}

/// Rows without a key are compared as text, since some types have no equality, and some call different values equal.
std::string row_text(const TableSchema& table, std::string_view prefix) {
  return fmt::format("row({})::text", column_list(table, table.all_columns(), prefix));
}

/// A cast to the column's type, without which a composite parameter has no type. The value came from that type.
std::string typed(const TableSchema& table, size_t column, const std::string& placeholder) {
  return placeholder + "::" + table.columns[column].type;
}

std::string has_key(Statement& statement, const TableSchema& table, Row row) {
  return pairs(table, table.key, "", " and ",
               [&](size_t column) { return typed(table, column, bind(statement, row[column])); });
}

}  // namespace

Statement upsert_row(const TableSchema& table, Row row) {
  Statement statement;
  std::vector<std::string> values;
  for (const schemas::Cell& cell : row) values.push_back(bind(statement, cell));
  statement.sql = row.empty()
                      ? fmt::format("insert into {} default values", quoted_table(table.name))
                      : fmt::format("insert into {} ({}) overriding system value values ({})", quoted_table(table.name),
                                    column_list(table, table.all_columns()), base::join(values, ", "));
  if (table.keyless()) return statement;
  const std::string action =
      table.key.size() == row.size()
          ? "nothing"
          : "update set " + pairs_with(table, outside_key(table, table.all_columns()), "", ", ", "excluded");
  statement.sql += fmt::format(" on conflict ({}) do {}", column_list(table, table.key), action);
  return statement;
}

Statement update_row(const TableSchema& table, Row old_row, Row row) {
  Statement statement;
  const bool moves = std::ranges::any_of(table.key, [&](size_t column) { return old_row[column] != row[column]; });
  const std::vector<size_t> known = database::known_columns(row);
  const std::string assignments = pairs(table, moves ? known : outside_key(table, known), "", ", ",
                                        [&](size_t column) { return bind(statement, row[column]); });
  statement.sql = fmt::format("update {} set {} where {}", quoted_table(table.name), assignments,
                              has_key(statement, table, old_row));
  return statement;
}

Statement make_room(const TableSchema& table, Row old_row, Row row) {
  Statement statement = delete_row(table, row);
  // Two spellings of a key can be equal, as 1.0 and 1.00 are.
  statement.sql += fmt::format(" and not ({})", has_key(statement, table, old_row));
  return statement;
}

Statement delete_row(const TableSchema& table, Row old_row) {
  Statement statement;
  const std::string name = quoted_table(table.name);
  if (!table.keyless()) {
    statement.sql = fmt::format("delete from {} where {}", name, has_key(statement, table, old_row));
    return statement;
  }
  std::vector<std::string> values;
  for (const size_t column : table.all_columns())
    values.push_back(typed(table, column, bind(statement, old_row[column])));
  statement.sql = fmt::format(
      "delete from {0} where (tableoid, ctid) = (select tableoid, ctid from {0} where {1} = row({2})::text limit 1)",
      name, row_text(table, ""), base::join(values, ", "));
  return statement;
}

std::string delete_all_sql(const TableSchema& table) { return "delete from " + quoted_table(table.name); }

std::string copy_in_sql(const TableSchema& table) {
  const std::string columns = column_list(table, table.all_columns());
  return fmt::format("copy {} {} from stdin", quoted_table(table.name), columns.empty() ? "" : "(" + columns + ")");
}

Stage::Stage(const TableSchema& table, std::vector<size_t> columns)
    : table_(table), columns_(std::move(columns)), name_("pg_temp.waltide_") {
  const std::string identity = fmt::format("{} {} {}", table.topic, table.version, column_list(table, columns_));
  base::append_hex(name_, base::sha256(identity).substr(0, 12));
}

std::string Stage::fill_sql() const {
  return fmt::format(
      "create table if not exists {0} as select {1} from {2} with no data; truncate {0}; copy {0} from stdin", name_,
      column_list(table_, columns_), quoted_table(table_.name));
}

std::string Stage::same_key() const { return pairs_with(table_, table_.key, "t.", " and ", "s"); }

std::string Stage::update_sql() const {
  return fmt::format("update {} t set {} from {} s where {}", quoted_table(table_.name),
                     pairs_with(table_, outside_key(table_, columns_), "", ", ", "s"), name_, same_key());
}

std::string Stage::insert_missing_sql() const {
  return fmt::format("insert into {0} ({1}) overriding system value select {1} from {2} on conflict ({3}) do nothing",
                     quoted_table(table_.name), column_list(table_, columns_), name_, column_list(table_, table_.key));
}

std::string Stage::delete_sql() const {
  const std::string name = quoted_table(table_.name);
  if (!table_.keyless()) return fmt::format("delete from {} t using {} s where {}", name, name_, same_key());
  return fmt::format(R"(
    set local enable_hashjoin = on;
    with doomed as materialized (
      select part, place from (
        select t.tableoid part, t.ctid place, g.copies, row_number() over (partition by g.content) nth
        from {0} t join (select {2} content, count(*) copies from {1} s group by 1) g on {3} = g.content) matches
      where nth <= copies)
    delete from {0} t using doomed d where t.tableoid = d.part and t.ctid = d.place;
    set local enable_hashjoin = off)",
                     name, name_, row_text(table_, "s."), row_text(table_, "t."));
}

}  // namespace sinks::postgres
