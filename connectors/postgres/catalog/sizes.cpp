#include "connectors/postgres/catalog/sizes.h"

#include "connectors/postgres/catalog/types.h"

namespace connectors::postgres {
namespace {

// Measuring a table opens its files, so among very many, the small ones go by the statistics.
constexpr const char* kSizesQuery = R"(
  with recursive members(root, oid) as (
    select t, t from unnest($1::oid[]) t
    union all
    select m.root, i.inhrelid from members m join pg_inherits i on i.inhparent = m.oid
    join pg_class c on c.oid = i.inhrelid and c.relispartition)
  select root, sum(greatest(reltuples::bigint, pg_stat_get_live_tuples(oid), 0)),
    sum(case when cardinality($1::oid[]) > 1000 and relpages between 1 and 100
          or oid in (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null)
        then relpages::bigint * current_setting('block_size')::int else pg_table_size(oid) end)
  from members join pg_class using (oid) where relkind = 'r' group by root)";

constexpr const char* kBlankQuery = R"(
  select max(pg_relation_size(member)) = 0
  from (select $1::oid::regclass union select relid from pg_partition_tree($1::oid::regclass)) members(member))";

constexpr const char* kChangedQuery = R"(
  select sum(pg_stat_get_tuples_updated(member)), sum(pg_stat_get_tuples_deleted(member))
  from (select $1::oid::regclass union select relid from pg_partition_tree($1::oid::regclass)) members(member))";

/// What the fields of an event add to its row, once compressed.
constexpr uint64_t kEnvelopeBytes = 30;
/// For a table of which the server has no statistics yet.
constexpr uint64_t kTypicalRowBytes = 200;
constexpr uint64_t kEmptyTableBytes = 64 << 10;

/// Gives no rows if a table is locked.
base::Result<base::pg::Rows> ask_briefly(base::pg::Connection& connection, const char* query, std::string parameter) {
  WT_TRY(connection.run("begin; set local lock_timeout = '100ms'"));
  base::Result<base::pg::Rows> rows = connection.run(query, {std::move(parameter)});
  const bool locked = !rows && connection.sqlstate() == "55P03";
  WT_TRY(connection.run("rollback"));
  return locked ? base::pg::Rows() : std::move(rows);
}

}  // namespace

base::Result<std::map<Oid, TableSize>> read_sizes(base::pg::Connection& connection, const std::vector<Oid>& tables) {
  std::map<Oid, TableSize> sizes;
  WT_ASSIGN(const base::pg::Rows rows, ask_briefly(connection, kSizesQuery, oid_array(tables)));
  for (int row = 0; row < rows.size(); ++row) {
    TableSize size{static_cast<uint64_t>(rows.number(row, 1)), static_cast<uint64_t>(rows.number(row, 2))};
    if (size.rows == 0 && size.bytes > kEmptyTableBytes) size.rows = size.bytes / kTypicalRowBytes;
    sizes[static_cast<Oid>(rows.number(row, 0))] = size;
  }
  return sizes;
}

base::Result<bool> is_blank(base::pg::Connection& connection, Oid table) {
  WT_ASSIGN(const base::pg::Rows rows, ask_briefly(connection, kBlankQuery, std::to_string(table)));
  return !rows.empty() && rows.flag(0, 0);
}

base::Result<ChangeCounts> count_changes(base::pg::Connection& connection, Oid table) {
  WT_ASSIGN(const base::pg::Rows rows, ask_briefly(connection, kChangedQuery, std::to_string(table)));
  return rows.empty() ? ChangeCounts() : ChangeCounts{rows.number(0, 0), rows.number(0, 1)};
}

DiskNeed disk_needed(const std::vector<TableFacts>& tables, const std::map<Oid, TableSize>& sizes,
                     const SourceSpec& spec) {
  DiskNeed need;
  for (const TableFacts& table : tables) {
    const auto size = sizes.find(table.relation.oid);
    if (table.problem || size == sizes.end()) continue;
    const auto [rows, bytes] = size->second;
    const uint64_t in_log = spec.copy_at_first_start ? bytes + rows * kEnvelopeBytes : 0;
    need.log_bytes +=
        spec.retention_bytes < 0 ? in_log : std::min<uint64_t>(in_log, spec.retention_bytes * spec.partitions);
    if (spec.complete_rows && !table.schema.has_old_rows) need.store_bytes += bytes;
  }
  return need;
}

}  // namespace connectors::postgres
