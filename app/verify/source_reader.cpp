#include "app/verify/source_reader.h"

#include "base/text/text.h"
#include "schemas/copy_text.h"
#include "schemas/sql.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using schemas::Cell;
using schemas::Row;

constexpr int64_t kRangeRows = 50000;
constexpr int64_t kRangePages = 4096;
constexpr base::Millis kWait{20};
constexpr base::Seconds kCommitVisibleTimeout{5};

constexpr const char* kWritersQuery = R"(
  select array_agg(distinct virtualtransaction) from pg_locks
  where current_setting('synchronous_standby_names') <> '' and locktype = 'relation' and mode = 'RowExclusiveLock'
    and (relation = $1::oid or relation in (select relid from pg_partition_tree($1::oid)))
    and ($2::text[] is null or virtualtransaction = any($2::text[])))";

}  // namespace

std::string join_key(Row row, std::span<const size_t> columns) {
  // No key of PostgreSQL's has a zero byte, or is null.
  std::string key;
  for (const size_t column : columns)
    key.append(row[column].is_null() ? std::string_view("\0", 1) : row[column].text).push_back('\0');
  return key;
}

std::optional<std::vector<Cell>> split_key(std::string_view key, size_t count) {
  std::vector<Cell> cells;
  for (const std::string_view part : base::split(key.substr(0, key.size() - 1), '\0')) cells.push_back(Cell::of(part));
  return cells.size() == count ? std::optional(cells) : std::nullopt;
}

Result<SourceReader> SourceReader::open(Replica& replica, const TablePair& pair) {
  WT_ASSIGN(auto connection, base::pg::Connection::open(replica.connection().url(), replica.stop()));
  if (const std::string path = schemas::operator_path_sql(pair.facts.schema); !path.empty())
    WT_TRY(connection.run("set" + path.substr(path.find(" search_path"))));
  WT_TRY(connection.run("set max_parallel_workers_per_gather = 0; set enable_sort = off"));
  WT_ASSIGN(auto projection, connectors::Projection::plan(pair.facts.schema, pair.facts.rules));
  return SourceReader(pair, std::move(connection), std::move(projection), replica.stop());
}

std::string SourceReader::relation() const {
  return (pair_.facts.partitioned ? "" : "only ") + schemas::quoted_table(pair_.shape.name);
}

std::string SourceReader::key_literal(Row cells) const {
  const schemas::TableSchema& schema = pair_.facts.schema;
  std::vector<std::string> parts(cells.size());
  for (size_t i = 0; i < cells.size(); ++i)
    parts[i] = base::pg::quote_text(cells[i].text) + "::" + schema.columns[schema.key[i]].type;
  return "(" + base::join(parts, ", ") + ")";
}

Result<> SourceReader::for_each_page_range(const OnCondition& visit) {
  WT_ASSIGN(const Rows size,
            connection_.run("select max(pg_relation_size(id)) / current_setting('block_size')::int from "
                            "(select $1::oid id union select relid from pg_partition_tree($1::oid)) tables",
                            {std::to_string(pair_.facts.relation.oid)}));
  int64_t page = 0;
  for (; page + kRangePages < size.number(0, 0); page += kRangePages)
    WT_TRY(visit(fmt::format("ctid >= '({},0)' and ctid < '({},0)'", page, page + kRangePages)));
  return visit(page == 0 ? "true" : fmt::format("ctid >= '({},0)'", page));
}

Result<> SourceReader::for_each_range(const OnCondition& visit) {
  const schemas::TableSchema& schema = pair_.facts.schema;
  if (schema.keyless()) return for_each_page_range(visit);
  const std::string key = schemas::column_list(schema, schema.key);
  for (std::string after = "true";;) {
    WT_ASSIGN(const Rows last,
              connection_.run(fmt::format("select {0} from {1} where {2} order by {0} offset {3} limit 1", key,
                                          relation(), after, kRangeRows - 1)));
    if (last.empty()) return visit(after);
    std::vector<Cell> cells(last.width());
    for (int i = 0; i < last.width(); ++i) cells[i] = Cell::of(last.view(0, i));
    const std::string bound = key_literal(cells);
    WT_TRY(visit(fmt::format("{} and ({}) <= {}", after, key, bound)));
    after = fmt::format("({}) > {}", key, bound);
  }
}

Result<bool> SourceReader::for_each_lookup(std::span<const std::string> keys, const OnCondition& visit) {
  const schemas::TableSchema& schema = pair_.facts.schema;
  for (size_t first = 0; first < keys.size(); first += kKeysPerLookup) {
    std::vector<std::string> literals;
    for (const std::string& key : keys.subspan(first, std::min(kKeysPerLookup, keys.size() - first))) {
      const auto cells = split_key(key, schema.key.size());
      if (!cells) return false;
      literals.push_back(key_literal(*cells));
    }
    const Result<> done =
        visit(fmt::format("({}) in (values {})", schemas::column_list(schema, schema.key), base::join(literals, ", ")));
    if (!done && (connection_.sqlstate().starts_with("22") || connection_.sqlstate() == "23514")) return false;
    WT_TRY(done);
  }
  return true;
}

Result<> SourceReader::scan(const std::string& condition, std::span<const std::string> extras, bool with_versions,
                            const Visitor& visit) {
  const schemas::TableSchema& schema = pair_.facts.schema;
  const auto is_read = [&](const std::string& column) { return connectors::needs_values(pair_.facts.rules, column); };
  std::string columns = schemas::select_list(schema, is_read);
  for (const std::string& extra : extras) columns += ", " + extra;
  if (with_versions) columns += columns.empty() ? "xmin" : ", xmin";
  WT_TRY(connection_.begin_copy(
      fmt::format("copy (select {} from {} where {}) to stdout", columns, relation(), condition)));
  for (schemas::CopyLineParser parser;;) {
    WT_ASSIGN(const auto line, connection_.get_copy());
    if (line.ended) return {};
    if (line.data.empty()) {
      WT_TRY(connection_.wait_readable(kWait));
      continue;
    }
    WT_ASSIGN(const Row read, parser.parse(line.data, schema.columns.size() + extras.size() + (with_versions ? 1 : 0)));
    const Row stored = read.first(schema.columns.size());
    WT_TRY(visit(masks_rows() ? projection_.apply(stored) : stored, read.subspan(stored.size(), extras.size()),
                 with_versions ? read.back().text : ""));
  }
}

Result<bool> SourceReader::await_commits() {
  base::pg::Parameter writers;
  for (const base::Instant deadline = base::now() + kCommitVisibleTimeout; base::now() < deadline;
       base::sleep_for(stop_, kWait)) {
    WT_ASSIGN(const Rows rows, connection_.run(kWritersQuery, {std::to_string(pair_.facts.relation.oid), writers}));
    if (rows.is_null(0, 0)) return true;
    writers = rows.text(0, 0);
  }
  return false;
}

}  // namespace app::verify
