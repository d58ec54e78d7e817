#include "connectors/postgres/relation_router.h"

#include <algorithm>

#include "base/tasks/worker.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/column_numbers.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/catalog/table_problems.h"
#include "connectors/postgres/tables/presumed_values.h"
#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::TableSchema;

/// A schema change stands between two messages, after all the events of the first.
constexpr uint32_t kSchemaChangeSub = 0xF000;
constexpr Oid kByteaOid = 17;
constexpr Oid kTextOid = 25;
constexpr base::Seconds kVisibilityTimeout{1};
constexpr base::Millis kLockPollInterval{5};

/// The catalog's facts, if they are about this very relation.
const TableFacts* facts_of(const Relation& relation, const Table& table) {
  return table.facts && table.facts->relation.oid == relation.oid ? &*table.facts : nullptr;
}

bool is_as_in_catalog(const Relation& relation, const Table& table) {
  return table.facts && table.facts->relation == relation;
}

/// Gives `sent` the key that `known` has, which the stream names without its order, and under FULL not at all.
void take_key(const Relation& relation, const TableSchema& known, TableSchema& sent) {
  std::vector<size_t> key;
  for (const size_t column : known.key) {
    if (const auto place = sent.find_number(known.identities[column].number)) key.push_back(*place);
  }
  if (key.size() == known.key.size() && (relation.full_identity || std::ranges::is_permutation(key, sent.key)))
    sent.key = std::move(key);
}

const schemas::UserType* enum_at(const Route& route, size_t place) {
  const auto found = std::ranges::find(route.enums, place, &EnumColumn::place);
  return found == route.enums.end() ? nullptr : found->type;
}

std::vector<Xid> find_namers(const Table& table, size_t column, const schemas::UserType& type) {
  std::vector<Xid> namers(type.parts.size());
  const TableSchema& shape = *table.schema();
  const ColumnFingerprint* print = table.facts && shape.has_identities()
                                       ? table.facts->fingerprint.column(shape.identities[column].number)
                                       : nullptr;
  if (print == nullptr) return namers;
  for (const std::string& label : print->labels) {
    const std::vector<std::string_view> parts = base::split(label, ' ');
    const auto name = print->enum_labels.find(std::string(parts[0]));
    if (name == print->enum_labels.end()) continue;
    const size_t at = std::ranges::find(type.parts, name->second) - type.parts.begin();
    if (at < namers.size()) namers[at] = base::parse_number<Xid>(parts.back()).value_or(0);
  }
  return namers;
}

Route make_route(Table& table, TableSchema sent, const Projection& projection, ColumnRules rules) {
  Route route{&table, table.schema(), std::move(sent), projection, projection, std::move(rules)};
  for (size_t place = 0; place < route.sent.columns.size(); ++place) {
    const std::string& name = route.sent.columns[place].name;
    const std::optional<size_t> column = route.rules.contains(name) ? std::nullopt : route.shape->find_column(name);
    if (const auto* type = column ? schemas::enum_of(*route.shape, route.shape->columns[*column]) : nullptr)
      route.enums.push_back({place, type, find_namers(table, *column, *type)});
  }
  return route;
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
  // A column that no catalog scan saw may also have been generated from a hidden one.
  const size_t hidden = tables_.names().hidden_columns(relation.oid).size();
  const bool may_be_generated = table.progress.fingerprint && table.progress.fingerprint->publishes_generated();
  return (rules.size() < hidden || (hidden > 0 && may_be_generated)) &&
         std::ranges::any_of(relation.columns, is_unknown);
}

Result<TableSchema> RelationRouter::describe(const Relation& relation, Table& table) {
  const TableFacts* facts = facts_of(relation, table);
  if (is_as_in_catalog(relation, table)) return facts->schema;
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
  return sent;
}

Result<> RelationRouter::identify_columns(const Relation& relation, Table& table, TableSchema& sent) {
  const TableFacts* facts = facts_of(relation, table);
  const TableSchema* reached = table.schema();
  int32_t& settled = table.progress.settled_number;
  if (facts == nullptr || reached == nullptr || !schemas::share_identities(*reached, facts->schema)) {
    if (!sent.identities.empty()) settled = sent.identities.back().number;
    return {};
  }
  std::vector<ColumnCandidate> candidates = column_candidates(
      *reached, settled, tables_.names().hidden_numbers(relation.oid), facts->schema, facts->fingerprint.numbered);
  std::optional<ColumnNumbers> found = number_columns(sent.columns, candidates);
  if (found && !found->is_certain) {
    WT_ASSIGN(const std::set<int32_t> unaltered, database_.columns_unaltered_within_slot(relation.oid));
    for (ColumnCandidate& candidate : candidates) candidate.is_unaltered = unaltered.contains(candidate.number);
    found = number_columns(sent.columns, candidates);
  }
  if (!found) {
    // With the catalog's columns, it is the stream's last shape that was numbered wrongly.
    return sent.has_identities()
               ? tables_.start_repair(table, {Repair::kReplace, "the catalog does not explain its columns", true})
               : Result<>();
  }
  if (!sent.has_identities()) {
    for (size_t column = 0; column < sent.columns.size(); ++column)
      sent.identities.push_back({found->numbers[column], relation.columns[column].type});
    take_key(relation, *reached, sent);
  }
  if (!found->numbers.empty()) settled = std::max(settled, found->numbers.back());
  if (found->is_certain) return {};
  return tables_.start_repair(
      table, {Repair::kCompare, "a dropped column and a new one cannot be told apart", false, found->doubtful});
}

Result<TableSchema> RelationRouter::shape_of(const Relation& relation, Table& table, const Projection& projection) {
  if (is_as_in_catalog(relation, table)) return table.facts->logged;
  TableSchema shape = logged_schema(projection, options_.spec);
  const TableSchema* reached = table.schema();
  if (!shape.has_identities()) {
    // The catalog no longer has a dropped table's columns.
    const bool is_unchanged = reached != nullptr && reached->oid == shape.oid && reached->columns == shape.columns;
    if (is_unchanged && facts_of(relation, table) == nullptr) shape.identities = reached->identities;
    return shape;
  }
  std::set<int32_t> unseen;
  for (size_t column = 0; column < shape.columns.size(); ++column) {
    const int32_t number = shape.identities[column].number;
    const TableSet::Carried carried = tables_.carry_missing_value(table, shape, column);
    if (carried == TableSet::Carried::kUnknownColumn) unseen.insert(number);
    if (carried != TableSet::Carried::kValueOfOtherType || reached->find_number(number)) continue;
    const std::string reason = fmt::format("column {} was added as another type", shape.columns[column].name);
    WT_TRY(tables_.start_repair(table, {Repair::kRefill, reason, false, {number}}));
  }
  WT_TRY(tables_.distrust(table, unseen, std::nullopt, false));
  shape.renamed_columns.clear();
  schemas::add_names_from(*reached, shape);
  schemas::add_names_from(table.facts->logged, shape);
  return shape;
}

Result<std::optional<Route>> RelationRouter::route(const Relation& described, const Begin& transaction,
                                                   schemas::Position position, std::string_view label) {
  // PostgreSQL sends a new Relation message after any DDL. Scanning the catalog here ensures that no row is completed
  // from stale stored values.
  WT_ASSIGN(const bool scanned, scan_past(described.oid, transaction.xid));
  Table* table = tables_.find_by_oid(described);
  if (Table* const other = tables_.capturable_as(described.oid); other != nullptr && other != table) {
    WT_TRY(tables_.start_repair(
        *other,
        {Repair::kReplace, "some of its changes were made under another name", true, {}, other->progress.copied_before},
        transaction.commit_ms));
  }
  // A name that the table had only between two catalog scans gets no topic.
  Relation relation = described;
  if (table != nullptr && relation.name != table->facts->schema.name) relation.name = table->name;
  const NameHistory& names = tables_.names();
  const SourceSpec& spec = options_.spec;
  if (!names.selects(relation.oid, relation.name, spec) || names.excluded_as(relation.oid, relation.name, spec))
    return std::nullopt;
  if (table == nullptr) {
    WT_ASSIGN(table, tables_.open(relation.name));
  }
  if (table->is_blocked()) return std::nullopt;
  if (!scanned)
    WT_TRY(tables_.start_repair(
        *table, {Repair::kRefill, "it may have been altered by a commit that is not visible yet", true}));

  WT_ASSIGN(TableSchema sent, describe(relation, *table));
  WT_TRY(identify_columns(relation, *table, sent));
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
  WT_ASSIGN(TableSchema shape, shape_of(relation, *table, *projection));
  // The settings may name the table as it is called after a rename that the stream has yet to reach.
  const TableFacts* facts = facts_of(relation, *table);
  const TableSchema& present = facts != nullptr ? facts->logged : shape;
  const OutboxSpec* outbox = spec.outbox_of(present);
  spec.set_routing(shape, present);
  if (spec.writes_avro && outbox == nullptr && !spec.format->avro_schemas(shape, spec.name)) {
    WT_TRY(tables_.start_repair(*table,
                                {Repair::kReplace,
                                 "some of its changes had two columns of one name in Avro, and were left out",
                                 true,
                                 {},
                                 true},
                                transaction.commit_ms));
    return std::nullopt;
  }
  WT_ASSIGN(const bool keeps_earlier_key, tables_.keep_replayed_key(*table, shape, transaction.commit_lsn));
  if (table->schema() != nullptr) hold_back_labels(shape, *table->schema(), label);
  WT_TRY(tables_.reshape(*table, std::move(shape),
                         {position.generation, position.lsn, position.ordinal - 1, kSchemaChangeSub}));
  // Even if no later row shows it, the table has another shape by now.
  if (table->capturable() && !table->progress.copy && !same_shape(*table->schema(), table->facts->logged))
    WT_TRY(tables_.start_repair(*table, {Repair::kReshape}));
  WT_TRY(test_presumed_values(tables_, database_, store_access_, *table, position));
  Route route = make_route(*table, std::move(sent), *projection, std::move(rules));
  route.outbox = outbox;
  route.is_for_replay = keeps_earlier_key;
  return route;
}

Result<std::optional<Route>> RelationRouter::route_first_rows(Oid outbox, const Begin& transaction,
                                                              schemas::Position position) {
  const Table* table = tables_.capturable_as(outbox);
  if (table == nullptr || !table->facts->logged.is_outbox) return std::nullopt;
  WT_ASSIGN(const bool is_ours, database_.is_published_by(outbox, transaction.xid));
  if (!is_ours) return std::nullopt;
  return route(Relation(table->facts->relation), transaction, position);
}

Result<> RelationRouter::follow_labels(const Relation& relation, const Begin& transaction, schemas::Position position,
                                       std::optional<Route>& route, RowChange& change) {
  for (const auto& row : {change.old_row, change.new_row}) {
    for (size_t at = 0; row && route && at < route->enums.size(); ++at) {
      const size_t place = route->enums[at].place;
      schemas::Cell& cell = (*row)[place];
      if (cell.state != schemas::Cell::State::kText) continue;
      if (std::ranges::count(route->enums[at].type->parts, cell.text) > 0) {
        WT_TRY(check_label(*route, place, cell.text, transaction));
        continue;
      }
      const std::pair key(place, std::string(cell.text));
      if (!route->other_labels.contains(key))
        WT_TRY(admit_label(relation, transaction, position, route, place, key.second));
      if (route && route->other_labels.contains(key)) cell.text = route->other_labels.at(key);
      if (route && !route->other_labels.contains(key)) WT_TRY(check_label(*route, place, key.second, transaction));
    }
  }
  return {};
}

Result<> RelationRouter::check_label(const Route& route, size_t place, std::string_view label,
                                     const Begin& transaction) {
  Table& table = *route.table;
  const auto column = std::ranges::find(route.enums, place, &EnumColumn::place);
  if (column == route.enums.end() || transaction.commit_lsn < table.labels_doubted_until) return {};
  const size_t at = std::ranges::find(column->type->parts, label) - column->type->parts.begin();
  const Xid namer = at < column->named_by.size() ? column->named_by[at] : 0;
  if (namer == 0 || static_cast<int32_t>(namer - transaction.xid) <= 0 || !tables_.has_scanned_past(namer)) return {};
  WT_ASSIGN(table.labels_doubted_until, database_.wal_insert_lsn());
  const bool in_key = std::ranges::count(route.sent.key, place) > 0;
  return tables_.start_repair(
      table, {in_key ? Repair::kReplace : Repair::kCompare, "a label's name may have been that of another", in_key});
}

Result<> RelationRouter::admit_label(const Relation& relation, const Begin& transaction, schemas::Position position,
                                     std::optional<Route>& route, size_t place, const std::string& label) {
  auto other_labels = std::move(route->other_labels);
  WT_ASSIGN(route, this->route(relation, transaction, position, label));
  if (!route) return {};
  route->other_labels = std::move(other_labels);
  const schemas::UserType* type = enum_at(*route, place);
  if (type == nullptr || std::ranges::count(type->parts, label) > 0) return {};
  const auto renamed = type->renamed_labels.find(label);
  route->other_labels[{place, label}] = renamed != type->renamed_labels.end() ? renamed->second : label;
  if (renamed != type->renamed_labels.end()) return {};
  return tables_.start_repair(*route->table,
                              {Repair::kReplace, "it had a label that the catalog does not explain", true});
}

Result<> RelationRouter::check_unseen_partition(Table& table, const PartitionFingerprint& partition,
                                                const Begin& transaction) {
  if (!may_have_lost_rows(transaction.xid, partition)) return {};
  const TableProgress& progress = table.progress;
  const Drift lost{Repair::kReplace, "a partition may have lost rows before it was first seen", true};
  if (progress.partitions.attached_oids.contains(partition.oid)) return tables_.start_repair(table, lost);
  // A copy writes no row before the stream has passed the table's first catalog scan.
  if (progress.copied_before || !progress.copy || progress.copy->rows > 0) return {};
  WT_ASSIGN(const bool is_recent, database_.is_altered_within_slot(partition.oid));
  if (!is_recent) return {};
  return tables_.start_repair(table, lost, transaction.commit_ms, partition.file != partition.oid ? kRemovalOps : "");
}

Result<> RelationRouter::check_partition(Table& table, Oid partition, const Begin& transaction) {
  WT_TRY(scan_past(partition, transaction.xid));
  if (!table.capturable() || !table.facts->partitioned) return {};
  const std::vector<PartitionFingerprint>& partitions = table.facts->fingerprint.partitions;
  const auto found = std::ranges::find(partitions, std::to_string(partition), &PartitionFingerprint::oid);
  if (found != partitions.end()) {
    WT_TRY(check_unseen_partition(table, *found, transaction));
    if (!may_have_created(transaction.xid, *found)) return {};
    Created& created = created_.try_emplace(&table, Created{&table}).first->second;
    if (std::ranges::count(created.partitions, *found) == 0) {
      created.partitions.push_back(*found);
    } else {
      created.described_again = true;
    }
    return {};
  }
  if (table.progress.partitions.removed_oids.contains(std::to_string(partition))) return {};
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
