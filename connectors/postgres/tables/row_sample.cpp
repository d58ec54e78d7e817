#include "connectors/postgres/tables/row_sample.h"

#include <algorithm>

#include "schemas/sql.h"

namespace connectors::postgres {
namespace {

// A table's oldest rows are mostly among its first. They are those of one statement, since a migration's transaction
// may go on to write rows. A row with an xmax may show its updater's command as its cmin. Large values are left out, so
// that this takes little memory.
constexpr std::string_view kSampleQuery = R"(
  set local lock_timeout = '2s';
  select xmin, {horizon} <> 0 and age(xmin) > age('{horizon}'::xid), {columns}
  from (select xmin, cmin, * from only {table} limit 20000) own
  where {is_small} and concat(xmin, ' ', cmin) = (
    select concat(xmin, ' ', cmin) from (select xmin, xmax, cmin from only {table} limit 20000) first
    order by age(xmin) desc, xmax <> '0', cmin::text::bigint limit 1)
  limit 1000)";
constexpr int kLargestValueBytes = 10000;

}  // namespace

std::optional<std::string> RowSample::usual_value(size_t column) const {
  std::map<std::optional<std::string>, size_t> counts;
  for (const Values& row : rows) {
    if (++counts[row[column]] * 2 > rows.size()) return row[column];
  }
  return std::nullopt;
}

base::Result<RowSample> sample_rows(base::pg::Connection& connection, const TableFacts& table, Xid xmin_horizon) {
  const auto is_read = [&](const std::string& column) { return needs_values(table.rules, column); };
  std::string is_small = "true";
  for (const schemas::Column& column : table.schema.columns) {
    is_small +=
        fmt::format(" and coalesce(pg_column_size({}), 0) < {}", base::pg::quote_name(column.name), kLargestValueBytes);
  }
  const base::Result<base::pg::Rows> rows =
      connection.run(fmt::format(kSampleQuery, fmt::arg("horizon", xmin_horizon), fmt::arg("is_small", is_small),
                                 fmt::arg("columns", schemas::select_list(table.schema, is_read)),
                                 fmt::arg("table", schemas::quoted_table(table.schema.name))));
  if (!rows && connection.sqlstate().empty()) return base::Failure(rows.error());
  RowSample sample{.is_outdated = !rows && connection.sqlstate() != "55P03"};
  WT_ASSIGN(Projection projection, Projection::plan(table.schema, table.rules));
  std::vector<schemas::Cell> cells(table.schema.columns.size());
  for (int row = 0; rows && row < rows->size(); ++row) {
    sample.writer = rows->text(row, 0);
    sample.is_older = rows->flag(row, 1);
    for (int column = 0; column < std::ssize(cells); ++column)
      cells[column] =
          rows->is_null(row, column + 2) ? schemas::Cell::null() : schemas::Cell::of(rows->view(row, column + 2));
    RowSample::Values& values = sample.rows.emplace_back();
    for (const schemas::Cell& cell : projection.apply(cells))
      values.push_back(cell.is_null() ? std::nullopt : std::optional<std::string>(cell.text));
  }
  return sample;
}

}  // namespace connectors::postgres
