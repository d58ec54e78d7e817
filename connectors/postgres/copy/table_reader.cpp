#include "connectors/postgres/copy/table_reader.h"

#include "base/text/text.h"
#include "schemas/copy_text.h"
#include "schemas/sql.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Rows;

constexpr base::Millis kRowWait{50};
constexpr int64_t kLeastPartBytes = 4 << 20;
constexpr double kSampleBytes = 2 << 20;

// Without statistics the planner would sort all the rows that are left, in temporary files, for each range. Only the
// sample of keys is sorted, and that fits in memory.
constexpr const char* kReadInKeyOrder =
    "set local enable_seqscan to default; set local enable_sort = off; set local work_mem = '16MB'";

// Planning the catalog's queries takes several times as long as copying a small table, and a plan that is kept must
// suit any table.
constexpr const char* kKeepPlans = "set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off";

constexpr const char* kBytesQuery = R"(
  select sum(pg_relation_size(relid)), sum(pg_table_size(relid))
  from (select relid from pg_partition_tree($1::oid) union select $1::oid) members)";

/// A table that others inherit from is captured apart from them, and a partitioned one with all its partitions.
std::string own_rows(const TableFacts& table) {
  return (table.partitioned ? "" : "only ") + schemas::quoted_table(table.schema.name);
}

std::string copy_query(const TableFacts& table, std::string_view rest) {
  const auto is_read = [&](const std::string& column) { return needs_values(table.rules, column); };
  return fmt::format("copy (select {} from {} {}) to stdout", schemas::select_list(table.schema, is_read),
                     own_rows(table), rest);
}

std::string key_literal(const schemas::TableSchema& schema, const KeyValues& key) {
  std::vector<std::string> parts(key.size());
  for (size_t i = 0; i < key.size(); ++i) {
    parts[i] = base::pg::quote_text(key[i]) + "::" + schema.columns[schema.key.at(i)].type;
  }
  return "(" + base::join(parts, ", ") + ")";
}

std::string range_condition(const schemas::TableSchema& schema, const KeyRange& range) {
  const std::string key = schemas::column_list(schema, schema.key);
  std::string condition = "true";
  if (!range.after.empty()) condition += fmt::format(" and ({}) > {}", key, key_literal(schema, range.after));
  if (!range.through.empty()) condition += fmt::format(" and ({}) <= {}", key, key_literal(schema, range.through));
  return condition;
}

std::string range_query(const TableFacts& table, const KeyRange& range, std::string_view scope, size_t limit) {
  return copy_query(table, fmt::format("where {} and ({}) order by {} limit {}", range_condition(table.schema, range),
                                       scope, schemas::column_list(table.schema, table.schema.key), limit));
}

std::string bounds_sql(const schemas::TableSchema& schema, const schemas::PartitionBounds& bounds) {
  const auto column = [&](int32_t number) { return schema.columns.at(schema.find_number(number).value_or(SIZE_MAX)); };
  return schemas::bounds_condition(
      bounds, [&](int32_t number) { return base::pg::quote_name(column(number).name); },
      [&](int32_t number, const std::string& value) {
        return base::pg::quote_text(value) + "::" + column(number).type;
      });
}

std::string keys_query(const TableFacts& table, const std::set<KeyValues>& keys) {
  std::vector<std::string> literals;
  literals.reserve(keys.size());
  for (const KeyValues& key : keys) literals.push_back(key_literal(table.schema, key));
  return copy_query(table,
                    fmt::format("where ({}) in (values {})", schemas::column_list(table.schema, table.schema.key),
                                base::join(literals, ", ")));
}

class SqlTableReader final : public TableReader {
 public:
  SqlTableReader(base::pg::Connection connection, const Options& options)
      : connection_(std::move(connection)), options_(options) {}

  Result<std::variant<Snapshot, Obstacle>> begin(const TableFacts& table) override;
  Result<> end() override;
  Result<Plan> plan(const TableFacts& table, const KeyValues& after, size_t max_parts) override;

  Result<> query_range(const TableFacts& table, const KeyRange& range, const PartitionChanges& only,
                       size_t limit) override;
  Result<> query_keys(const TableFacts& table, const std::set<KeyValues>& keys) override {
    return connection_.begin_copy(keys_query(table, keys));
  }
  Result<> query_all(const TableFacts& table) override { return connection_.begin_copy(copy_query(table, "")); }
  Result<std::optional<schemas::Row>> next_row(size_t columns) override;

  Result<Snapshot> begin_lookups() override;
  Result<std::optional<Values>> find_row(const TableFacts& table, const KeyValues& key) override;

  [[nodiscard]] int backend_pid() const override { return connection_.backend_pid(); }

 private:
  base::pg::Connection connection_;
  const Options& options_;
  schemas::CopyLineParser parser_;
};

Result<std::variant<Snapshot, TableReader::Obstacle>> SqlTableReader::begin(const TableFacts& table) {
  // The lock comes before the snapshot, because a table that is rewritten after a snapshot reads as empty under it.
  const Result<Rows> locked = connection_.run(
      fmt::format("begin isolation level repeatable read read only; lock table {} in access share mode nowait; "
                  "{}; select pg_current_snapshot()",
                  own_rows(table), kKeepPlans));
  if (!locked) {
    const std::string sqlstate = connection_.sqlstate();
    const bool gone = sqlstate == "42P01" || sqlstate == "3F000" || sqlstate == "42501";
    if (!gone && sqlstate != "55P03") return base::Failure(locked.error());
    WT_TRY(end());
    return gone ? Obstacle::kChanged : Obstacle::kLocked;
  }
  WT_ASSIGN(const bool unchanged, is_as_scanned(connection_, options_, table));
  if (!unchanged) {
    WT_TRY(end());
    return Obstacle::kChanged;
  }
  WT_TRY(connection_.run(fmt::format("{}; {}", kReadInKeyOrder, schemas::operator_path_sql(table.schema))));
  WT_ASSIGN(Snapshot snapshot, Snapshot::parse(locked->view(0, 0)));
  return snapshot;
}

Result<TableReader::Plan> SqlTableReader::plan(const TableFacts& table, const KeyValues& after, size_t max_parts) {
  Plan plan;
  WT_ASSIGN(const Rows bytes, connection_.run(kBytesQuery, {std::to_string(table.relation.oid)}));
  if (bytes.number(0, 0) == 0) return plan;
  // The server's own count of rows can be missing or far behind.
  const double share = std::min(kSampleBytes / static_cast<double>(bytes.number(0, 0) + 1), 1.0);
  const std::string sample = fmt::format("{} tablesample system ({}) repeatable (1)", own_rows(table), share * 100);
  WT_ASSIGN(const Rows count, connection_.run("select count(*) from " + sample));
  plan.rows = static_cast<uint64_t>(static_cast<double>(count.number(0, 0)) / share);
  const int64_t parts = std::min<int64_t>(bytes.number(0, 1) / kLeastPartBytes, static_cast<int64_t>(max_parts));
  if (parts < 2) return plan;

  const std::string key = schemas::column_list(table.schema, table.schema.key);
  const int64_t step = count.number(0, 0) / parts + 1;
  WT_ASSIGN(
      const Rows keys,
      connection_.run(fmt::format(
          "select * from (select row_number() over (order by {0}), {0} from {1} where {2}) sample(\"waltide place\") "
          "where \"waltide place\" % {3} = 0 order by 1",
          key, sample, range_condition(table.schema, {after}), step)));
  plan.splits.resize(keys.size());
  for (int row = 0; row < keys.size(); ++row) {
    for (int column = 1; column < keys.width(); ++column) plan.splits[row].push_back(keys.text(row, column));
  }
  return plan;
}

Result<> SqlTableReader::query_range(const TableFacts& table, const KeyRange& range, const PartitionChanges& only,
                                     size_t limit) {
  std::string scope = only.needs_rows() ? "false" : "true";
  for (const schemas::PartitionBounds& bounds : only.covered)
    scope += fmt::format(" or ({})", bounds_sql(table.schema, bounds));
  for (const std::string& oid : only.attached_oids) {
    if (table.fingerprint.partition(oid) == nullptr) continue;
    // A lone default partition has no constraint.
    WT_ASSIGN(const Rows rows, connection_.run("select coalesce(pg_get_partition_constraintdef($1), 'true')", {oid}));
    scope += fmt::format(" or ({})", rows.view(0, 0));
  }
  return connection_.begin_copy(range_query(table, range, scope, limit));
}

Result<Snapshot> SqlTableReader::begin_lookups() {
  WT_ASSIGN(const Rows rows, connection_.run("begin isolation level repeatable read read only; "
                                             "set local lock_timeout = '2s'; select pg_current_snapshot()"));
  WT_TRY(connection_.run("savepoint lookup"));
  return Snapshot::parse(rows.view(0, 0));
}

Result<std::optional<TableReader::Values>> SqlTableReader::find_row(const TableFacts& table, const KeyValues& key) {
  const schemas::TableSchema& schema = table.schema;
  const auto is_read = [&](const std::string& column) { return needs_values(table.rules, column); };
  const Result<Rows> rows =
      connection_.run(fmt::format("{}; select {} from {} where ({}) = {}", schemas::operator_path_sql(schema),
                                  schemas::select_list(schema, is_read), own_rows(table),
                                  schemas::column_list(schema, schema.key), key_literal(schema, key)));
  if (!rows && connection_.sqlstate().empty()) return base::Failure(rows.error());
  // This gives up the table's lock, and keeps the snapshot.
  WT_TRY(connection_.run("rollback to lookup"));
  if (!rows || rows->size() != 1) return std::nullopt;
  Values values(rows->width());
  for (int column = 0; column < rows->width(); ++column) {
    if (!rows->is_null(0, column)) values[column] = rows->text(0, column);
  }
  return values;
}

Result<> SqlTableReader::end() {
  WT_TRY(connection_.run("rollback"));
  return {};
}

Result<std::optional<schemas::Row>> SqlTableReader::next_row(size_t columns) {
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

}  // namespace

std::unique_ptr<TableReader> make_table_reader(base::pg::Connection connection, const Options& options) {
  return std::make_unique<SqlTableReader>(std::move(connection), options);
}

}  // namespace connectors::postgres
