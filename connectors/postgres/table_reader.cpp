#include "connectors/postgres/table_reader.h"

#include "base/text.h"
#include "schemas/sql.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Rows;

constexpr base::Millis kRowWait{50};

/// A table that others inherit from is captured apart from them, and a partitioned one with all its partitions.
std::string own_rows(const TableFacts& table) {
  return (table.partitioned ? "" : "only ") + schemas::quoted_table(table.schema.name);
}

std::string copy_query(const TableFacts& table, std::string_view rest) {
  return fmt::format("copy (select {} from {} {}) to stdout",
                     schemas::column_list(table.schema, table.schema.all_columns()), own_rows(table), rest);
}

std::string key_literal(const schemas::TableSchema& schema, const KeyValues& key) {
  std::vector<std::string> parts(key.size());
  for (size_t i = 0; i < key.size(); ++i) {
    parts[i] = base::pg::quote_text(key[i]) + "::" + schema.columns[schema.key.at(i)].type;
  }
  return "(" + base::join(parts, ", ") + ")";
}

}  // namespace

std::string range_query(const TableFacts& table, const KeyValues& cursor, size_t limit) {
  const std::string key = schemas::column_list(table.schema, table.schema.key);
  const std::string after =
      cursor.empty() ? "" : fmt::format("where ({}) > {}", key, key_literal(table.schema, cursor));
  return copy_query(table, fmt::format("{} order by {} limit {}", after, key, limit));
}

std::string keys_query(const TableFacts& table, const std::set<KeyValues>& keys) {
  std::vector<std::string> literals;
  literals.reserve(keys.size());
  for (const KeyValues& key : keys) literals.push_back(key_literal(table.schema, key));
  return copy_query(table,
                    fmt::format("where ({}) in (values {})", schemas::column_list(table.schema, table.schema.key),
                                base::join(literals, ", ")));
}

std::string whole_query(const TableFacts& table) { return copy_query(table, ""); }

Result<std::variant<Snapshot, TableReader::Obstacle>> TableReader::begin(const TableFacts& table,
                                                                         const Options& options) {
  // The lock comes before the snapshot, because a table that is rewritten after a snapshot reads as empty under it.
  const Result<Rows> locked = connection_.run(
      fmt::format("begin isolation level repeatable read read only; lock table {} in access share mode nowait; "
                  "select pg_current_snapshot()",
                  own_rows(table)));
  if (!locked) {
    const std::string sqlstate = connection_.sqlstate();
    const bool gone = sqlstate == "42P01" || sqlstate == "3F000" || sqlstate == "42501";
    if (!gone && sqlstate != "55P03") return base::Failure(locked.error());
    WT_TRY(end());
    return gone ? Obstacle::kChanged : Obstacle::kLocked;
  }
  WT_ASSIGN(const std::vector<TableFacts> found, describe_tables(connection_, options, table.relation.oid));
  if (found.empty() || found[0].fingerprint != table.fingerprint || found[0].schema != table.schema) {
    WT_TRY(end());
    return Obstacle::kChanged;
  }
  if (const std::string path = schemas::operator_path_sql(table.schema); !path.empty()) WT_TRY(connection_.run(path));
  WT_ASSIGN(Snapshot snapshot, Snapshot::parse(locked->view(0, 0)));
  return snapshot;
}

Result<> TableReader::end() {
  WT_TRY(connection_.run("rollback"));
  return {};
}

Result<std::optional<schemas::Row>> TableReader::next_row(size_t columns) {
  for (;;) {
    WT_ASSIGN(const auto line, connection_.get_copy());
    if (line.ended) return std::nullopt;
    if (!line.data.empty()) {
      WT_ASSIGN(const schemas::Row row, parser_.parse(line.data, columns));
      return row;
    }
    WT_TRY(connection_.wait_readable(kRowWait));
  }
}

}  // namespace connectors::postgres
