#include "connectors/postgres/relation_router.h"

#include <algorithm>

#include "base/tasks/worker.h"
#include "base/text/encoding.h"
#include "connectors/postgres/catalog/table_problems.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::TableSchema;

constexpr Oid kByteaOid = 17;
constexpr Oid kTextOid = 25;
constexpr base::Seconds kVisibilityTimeout{1};
constexpr base::Millis kLockPollInterval{5};

/// The catalog's facts, if they are about this very relation.
const TableFacts* facts_of(const Relation& relation, const Table& table) {
  return table.facts && table.facts->relation.oid == relation.oid ? &*table.facts : nullptr;
}

std::vector<OwnedCell> missing_values_of(const Relation& relation, const TableFacts* facts, Projection& projection) {
  std::vector<schemas::Cell> cells(relation.columns.size());
  for (size_t place = 0; facts != nullptr && place < std::min(cells.size(), facts->missing_values.size()); ++place) {
    if (facts->relation.columns[place].name == relation.columns[place].name)
      cells[place] = facts->missing_values[place].cell();
  }
  std::vector<OwnedCell> missing_values;
  for (const schemas::Cell& cell : projection.apply(cells))
    missing_values.push_back({cell.state, std::string(cell.text)});
  return missing_values;
}

}  // namespace

Result<bool> RelationRouter::scan_past(Oid relation, Xid xid) {
  if (!tables_.has_scanned_past(xid)) WT_TRY(tables_.rescan_catalog());
  if (tables_.has_scanned_past(xid)) return true;
  // A commit is decoded before it is visible, and keeps its locks until then. That is a moment, unless it waits for a
  // synchronous standby.
  const base::Instant deadline = base::now() + kVisibilityTimeout;
  bool is_altering = true;
  while (is_altering && base::now() < deadline) {
    WT_ASSIGN(is_altering, database_.is_being_altered(relation));
    if (is_altering) base::sleep_for({}, kLockPollInterval);
  }
  const int64_t scans = tables_.scans();
  WT_TRY(tables_.rescan_catalog());
  return tables_.has_scanned_past(xid) || (!is_altering && tables_.scans() > scans);
}

bool RelationRouter::may_expose(const Relation& relation, const Table& table, const ColumnRules& rules) const {
  const SourceSpec& spec = options_.spec;
  // A table that came and went between two catalog scans may have been a child or a partition of one that a rule
  // covers.
  if (!tables_.names().knows(relation.oid)) return !spec.column_rules.empty() || !spec.exclude_tables.empty();
  // A hidden column may have had a name that no catalog scan saw.
  const TableFacts* facts = facts_of(relation, table);
  const auto is_unknown = [&](const RelationColumn& column) {
    return !rules.contains(column.name) && (facts == nullptr || facts->fingerprint.column(column.name) == nullptr) &&
           (table.schema() == nullptr || !table.schema()->find_column(column.name));
  };
  return rules.size() < tables_.names().hidden_columns(relation.oid).size() &&
         std::ranges::any_of(relation.columns, is_unknown);
}

Result<TableSchema> RelationRouter::describe(const Relation& relation, Table& table) {
  const TableFacts* facts = facts_of(relation, table);
  if (facts != nullptr && facts->relation == relation) return facts->schema;
  if (facts == nullptr && !table.progress.fingerprint) table.progress.fingerprint.emplace();
  if (facts == nullptr && table.capturable()) {
    WT_TRY(tables_.start_repair(table, {Repair::kReplace, "another table had its name", true}));
  }
  WT_ASSIGN(TableSchema sent,
            database_.describe_relation(relation, table.schema() != nullptr ? table.schema() : table.catalog_schema));
  tables_.names().describe(relation.oid, sent);
  if (facts != nullptr) {
    sent.row_security = facts->schema.row_security;
    sent.renamed_columns = facts->logged.renamed_columns;
  }
  // Even if no later row shows it, the table has another shape by now.
  Drift drift{Repair::kReshape};
  // No catalog scan can tell what was done to a column before it went, or under a name that it has lost.
  for (const RelationColumn& column : relation.columns) {
    if (facts != nullptr && facts->fingerprint.column(column.name) == nullptr)
      drift.stale_columns.push_back(column.name);
  }
  WT_TRY(tables_.start_repair(table, drift));
  return sent;
}

Result<std::optional<Route>> RelationRouter::route(const Relation& relation, const Begin& transaction) {
  // PostgreSQL sends a new Relation message after any DDL. Scanning the catalog here ensures that no row is completed
  // from stale stored values.
  WT_ASSIGN(const bool scanned, scan_past(relation.oid, transaction.xid));
  for (auto& [name, other] : tables_.all()) {
    if (!other.capturable() || other.facts->relation.oid != relation.oid || name == relation.name) continue;
    WT_TRY(tables_.start_repair(
        other,
        {Repair::kReplace, "some of its changes were made under another name", true, {}, other.progress.copied_before},
        transaction.commit_ms));
  }
  const NameHistory& names = tables_.names();
  const SourceSpec& spec = options_.spec;
  if (!names.selects(relation.oid, relation.name, spec) || names.excluded_as(relation.oid, relation.name, spec))
    return std::nullopt;
  WT_ASSIGN(Table* const table, tables_.open(relation.name));
  if (table->is_blocked()) return std::nullopt;
  if (!scanned)
    WT_TRY(tables_.start_repair(
        *table, {Repair::kRefill, "it may have been altered by a commit that is not visible yet", true}));

  WT_ASSIGN(TableSchema sent, describe(relation, *table));
  std::vector<std::string> columns(relation.columns.size());
  std::ranges::transform(relation.columns, columns.begin(), &RelationColumn::name);
  ColumnRules rules = names.rules_for(relation.oid, relation.name, columns, spec);
  Result<Projection> projection = Projection::plan(sent, rules);
  if (!projection || may_expose(relation, *table, rules)) {
    WT_TRY(tables_.start_repair(
        *table, {Repair::kReplace, "some of its changes could not be masked, and were left out", true, {}, true},
        transaction.commit_ms));
    return std::nullopt;
  }
  const TableFacts* facts = facts_of(relation, *table);
  const bool is_current = facts != nullptr && facts->relation == relation;
  WT_TRY(tables_.reshape(*table, is_current ? facts->logged : logged_schema(*projection, options_.spec)));
  std::vector<OwnedCell> missing_values = missing_values_of(relation, facts, *projection);
  return Route{table,       table->schema(),           std::move(sent), *projection,
               *projection, std::move(missing_values), std::move(rules)};
}

Result<> RelationRouter::check_partition(Table& table, Oid partition, const Begin& transaction) {
  WT_TRY(scan_past(partition, transaction.xid));
  if (!table.capturable() || !table.facts->partitioned) return {};
  const std::vector<PartitionFingerprint>& partitions = table.facts->fingerprint.partitions;
  const auto found = std::ranges::find(partitions, std::to_string(partition), &PartitionFingerprint::oid);
  if (found != partitions.end()) {
    if (!may_have_created(transaction.xid, *found)) return {};
    Created& created = created_.try_emplace(&table, Created{&table}).first->second;
    if (std::ranges::count(created.partitions, *found) == 0) {
      created.partitions.push_back(*found);
    } else {
      created.described_again = true;
    }
    return {};
  }
  const Drift gone{Repair::kReplace, "rows went into a partition that it no longer has", true};
  if (!hides_more_than(*table.facts, partition, tables_.names(), options_.spec))
    return tables_.start_repair(table, gone);
  // The stream names a partition only before its first row.
  WT_ASSIGN(table.blocked_until, database_.wal_insert_lsn());
  return tables_.start_repair(table, {Repair::kReplace, "it had a partition that a rule hides", true, {}, true},
                              transaction.commit_ms);
}

Result<> RelationRouter::end_transaction(const Begin& transaction) {
  for (const auto& [key, created] : std::exchange(created_, {})) {
    WT_ASSIGN(const NewRows rows, database_.count_new_rows(created.partitions, transaction.xid));
    if (rows.own == created.inserts) continue;
    // Its other rows may have gone to older partitions. But after a TRUNCATE it has none, or is described again.
    const bool was_truncated = rows.ever < created.inserts && (rows.ever == 0 || created.described_again);
    WT_TRY(tables_.start_repair(
        *created.table, {Repair::kReplace, "a partition may have been truncated by the transaction that made it", true},
        transaction.commit_ms, was_truncated ? kRemovalOps : ""));
  }
  return {};
}

Result<> RelationRouter::print_binary(const Relation& relation, const Route& route, RowChange& change) {
  printed_.clear();
  for (const auto& [cell, place] : change.binary) {
    const RelationColumn& column = relation.columns.at(place);
    if (!needs_values(route.rules, column.name)) {
      *cell = schemas::Cell::null();
    } else if (column.type == kByteaOid) {
      base::append_hex(printed_.emplace_back("\\x"), cell->text);
      cell->text = printed_.back();
    } else if (column.type != kTextOid) {
      Result<std::string> text = database_.print_binary(column.type, cell->text);
      if (!text) return base::within(text.error(), "column {} of table {}", column.name, relation.name.text());
      cell->text = printed_.emplace_back(*std::move(text));
    }
  }
  return {};
}

}  // namespace connectors::postgres
