#include <algorithm>

#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/slot/continuity.h"
#include "connectors/postgres/tables/name_store.h"
#include "connectors/postgres/tables/table_set.h"
#include "schemas/evolution.h"

/// The part of TableSet that reads the catalog and follows its changes.
namespace connectors::postgres {
namespace {

using base::Result;
using schemas::TableName;
using schemas::TableSchema;

constexpr base::Seconds kStatisticsInterval{1};
constexpr base::Seconds kDigestInterval{1};

/// What could not be read of a table that DDL has locked is taken to be as it was.
void carry_over(TableSchema& schema, const TableSchema* earlier) {
  if (!schema.objects && earlier != nullptr) schema.objects = earlier->objects;
  if (std::ranges::count(schema.generated, "", &schemas::GeneratedColumn::expression) == 0) return;
  const bool same_columns = earlier != nullptr && earlier->columns == schema.columns;
  schema.generated = same_columns ? earlier->generated : std::vector<schemas::GeneratedColumn>();
}

/// Whether the columns differ in a way that only their identities could follow.
bool has_other_columns(const Fingerprint& from, const Fingerprint& to) {
  return !std::ranges::equal(from.columns, to.columns,
                             [](const ColumnFingerprint& one, const ColumnFingerprint& other) {
                               return std::tie(one.number, one.name, one.type, one.labels) ==
                                      std::tie(other.number, other.name, other.type, other.labels);
                             });
}

}  // namespace

Result<> TableSet::watch_catalog() {
  const base::Millis interval = base::paced(kDigestInterval, catalog_tables_);
  if (interval >= 2 * kDigestInterval) {
    WT_ASSIGN(std::string activity, database_.catalog_activity());
    const bool is_quiet = std::exchange(activity_, std::move(activity)) == activity_;
    if (is_quiet && !digest_.empty() && base::now() - digested_at_ < interval) return {};
  }
  return rescan_catalog();
}

Result<> TableSet::rescan_catalog() {
  const int64_t began_ms = base::unix_ms();
  WT_ASSIGN(CatalogDigest digest, database_.catalog_digest());
  digested_at_ = base::now();
  catalog_tables_ = digest.tables;
  if (digest.text != digest_) {
    digest_ = std::move(digest.text);
    Result<CatalogScan> found = read_catalog();
    if (!found) {
      force_rescan();
      // DDL locked a table just now, and the stream need not wait for that.
      const bool locked = database_.failed_on_lock() && found.error().kind == base::ErrorKind::kTransient;
      return scan_snapshot_ && locked && !is_history_lost(found.error()) ? Result<>() : base::Failure(found.error());
    }
    // What was created between the digest and the scan could be dropped again, and leave the digest as it was.
    if (found->digest != digest_) force_rescan();
    WT_TRY(apply_scan(*std::move(found)));
  }
  scan_snapshot_ = std::move(digest.snapshot);
  xmin_horizon_ = digest.xmin_horizon;
  ++scans_;
  setting_.complete_until_ms = began_ms;
  return {};
}

Result<CatalogScan> TableSet::read_catalog() {
  WT_ASSIGN(const PublicationState publication, database_.read_publication());
  if (!publication.exists) return history_lost(fmt::format("publication {} was dropped", options_.publication));
  WT_TRY(check_publication(publication, options_));
  managed_ = publication.is_managed();
  oids_.index_fingerprints(tables_);
  WT_ASSIGN(CatalogScan found, read_tables(publication));
  if (!managed_) return found;
  WT_ASSIGN(const bool changed, publish(found));
  if (!changed) return found;
  force_rescan();
  found = {};
  return read_tables(publication);
}

Result<bool> TableSet::publish(const CatalogScan& found) {
  std::vector<const TableFacts*> wanted;
  std::vector<const TableFacts*> new_outboxes;
  for (const TableFacts& facts : found.tables) {
    if (facts.problem && !goes_on_despite_problem(facts)) continue;
    // A table that takes the name of one that was captured may be a copy of it.
    const auto named = tables_.find(facts.schema.name);
    const bool is_new_outbox = facts.logged.is_outbox && !facts.published && facts.owned &&
                               inventory_.is_new(facts.schema) && oids_.captured_as(facts.relation.oid).empty() &&
                               !was_partition(facts, tables_) &&
                               (named == tables_.end() || !named->second.progress.fingerprint);
    (is_new_outbox ? new_outboxes : wanted).push_back(&facts);
  }
  WT_ASSIGN(const bool changed, database_.sync_publication(wanted));
  for (const TableFacts* outbox : new_outboxes) WT_TRY(database_.publish_outbox(*outbox));
  return changed || !new_outboxes.empty();
}

Result<CatalogScan> TableSet::read_tables(const PublicationState& publication) {
  names_.forget_dropped(writer_.durable_lsn());
  WT_ASSIGN(CatalogScan found, database_.scan_catalog(names_));
  if (const auto unmatched = found.names.unmatched_rules(options_.spec); !unmatched.empty())
    return base::Failure(unmatched.front());
  if (first_start_) WT_TRY(check_table_count(found.tables.size()));
  names_ = found.names;
  WT_TRY(store_names(setting_.client, writer_.control(), options_.spec.name, names_));
  if (managed_) WT_TRY(database_.record_names(publication, names_.to_json(&options_.spec)));
  return found;
}

bool TableSet::goes_on_despite_problem(const TableFacts& facts) const {
  if (!facts.published || facts.problem->kind >= TableProblem::Kind::kUnpublishable) return false;
  return std::ranges::any_of(oids_.captured_as(facts.relation.oid),
                             [](const Table* table) { return !table->progress.fingerprint->membership.empty(); });
}

Table& TableSet::holder_of(const TableFacts& facts, const std::set<TableName>& names) {
  const Oid oid = facts.relation.oid;
  const auto has_no_other_shape = [&](const Table& table) {
    return table.schema() == nullptr || table.schema()->oid == oid;
  };
  Table& named = tables_[facts.schema.name];
  named.name = facts.schema.name;
  // Where two tables have had one name, as in a swap, the topic stays with the name.
  if (named.progress.fingerprint || !has_no_other_shape(named)) return named;
  for (Table* table : oids_.captured_as(oid)) {
    if (!table->progress.fingerprint->membership.empty() && !names.contains(table->name) && has_no_other_shape(*table))
      return *table;
  }
  return named;
}

Result<> TableSet::apply_scan(CatalogScan found) {
  ++revision_;
  scan_end_.reset();
  std::map<TableName, std::string> known_problems;
  for (auto& [name, table] : tables_) {
    if (table.facts && table.facts->problem) known_problems[name] = table.facts->problem->error.message;
    if (table.later_problem) known_problems[name] = table.later_problem->error.message;
    table.facts.reset();
    table.later_problem.reset();
    table.withheld.reset();
  }
  std::set<TableName> names;
  for (const TableFacts& facts : found.tables) names.insert(facts.schema.name);
  for (const auto& [name, excluded_as] : found.withheld) names.insert(name);
  for (TableFacts& facts : found.tables) {
    Table& table = holder_of(facts, names);
    adopt(table, std::move(facts), known_problems[table.name]);
  }
  found.tables = {};
  oids_.index_facts(tables_);
  std::erase_if(withheld_, [&](const TableName& name) { return !found.withheld.contains(name); });
  for (const auto& [name, excluded_as] : found.withheld) {
    const base::Error why = withheld_error(name, excluded_as);
    if (withheld_.insert(name).second) base::log_warn("source {}: {}", options_.spec.name, why.text());
    // Sinks have had a table of this name, and must not take silence for a lack of changes.
    if (const auto table = tables_.find(name); table != tables_.end() && table->second.progress.fingerprint)
      table->second.withheld = why;
  }
  std::vector<TableName> capturable;
  for (const auto& [name, table] : tables_) {
    if (table.capturable() && tables_.at(table.facts->schema.name).log == nullptr)
      capturable.push_back(table.facts->schema.name);
  }
  WT_TRY(open_logs(capturable));
  WT_ASSIGN(const std::vector<InventoryWriter::NewTable> created,
            inventory_.take(database_, tables_, oids_, managed_, setting_.complete_until_ms));
  for (const auto& [name, unpublished] : created) {
    Table& table = tables_.at(name);
    table.unpublished = unpublished;
    any_unpublished_ = any_unpublished_ || unpublished;
    if (table.facts->logged.is_outbox) continue;
    table.progress.first_rows_are_inserts = true;
    if (!table.log->has_records || table.schema() != nullptr) table.first_rows.begin();
  }
  WT_TRY(publish_new_tables());
  for (auto& [name, table] : tables_) {
    WT_TRY(table.capturable() ? follow(table) : let_go(table));
    list_to_copy(table);
  }
  return write_gaps();
}

Result<> TableSet::publish_new_tables() {
  std::vector<TableSchema> schemas;
  for (auto& [name, table] : tables_) {
    if (!table.capturable() || table.progress.fingerprint || name != table.facts->schema.name) continue;
    // The others take over names from tables that follow() may have yet to reach.
    const bool stands_alone = table.facts->logged.aliases.empty() && oids_.former_self(table) == nullptr;
    if (stands_alone && writer_.schemas().latest(table.log->topic) == nullptr) schemas.push_back(table.facts->logged);
  }
  return writer_.publish_first(std::move(schemas));
}

Result<> TableSet::find_unpublished_changes(schemas::Lsn reached, base::Instant now) {
  if (!std::exchange(any_unpublished_, false)) return {};
  for (auto& [name, table] : tables_) {
    std::optional<UnpublishedChanges>& changes = table.unpublished;
    if (!table.capturable()) changes.reset();
    if (!changes) continue;
    any_unpublished_ = true;
    if (!changes->reading && now >= changes->next_reading) {
      changes->next_reading = now + kStatisticsInterval;
      WT_ASSIGN(const ChangeCounts counts, database_.count_changes(table.facts->relation.oid));
      WT_ASSIGN(const schemas::Lsn barrier,
                changes->missed_ops(counts).empty() ? schemas::Lsn() : database_.write_barrier());
      changes->reading = {counts, barrier, changes->is_final(now)};
    }
    if (!changes->reading || reached <= changes->reading->barrier) continue;
    const UnpublishedChanges::Reading reading = *std::exchange(changes->reading, std::nullopt);
    const std::string ops = changes->missed_ops(reading.counts);
    if (!ops.empty()) add_gap(table, {ops, UnpublishedChanges::kReason}, changes->since_ms());
    if (!ops.empty() || reading.is_final) changes.reset();
  }
  return write_gaps();
}

void TableSet::adopt(Table& table, TableFacts facts, const std::string& known_problem) {
  if (!facts.problem) facts.problem = publishing_problem(facts, options_, managed_);
  const bool is_news = facts.problem && known_problem != facts.problem->error.message;
  if (facts.problem && goes_on_despite_problem(facts)) {
    table.later_problem = std::exchange(facts.problem, {});
    if (is_news) {
      base::log_warn("source {}: table {} goes on streaming, but cannot be copied: {}", options_.spec.name,
                     table.name.text(), table.later_problem->error.text());
    }
  } else if (is_news) {
    base::log_error("source {}: not capturing {}: {}", options_.spec.name, table.name.text(),
                    facts.problem->error.text());
  }
  const bool locked = !facts.schema.objects ||
                      std::ranges::count(facts.schema.generated, "", &schemas::GeneratedColumn::expression) > 0;
  if (locked) force_rescan();
  carry_over(facts.logged, table.catalog_schema != nullptr ? table.catalog_schema : table.schema());
  table.facts = std::move(facts);
}

std::map<std::string, std::string> TableSet::renames_in(const Table& table) const {
  const Fingerprint& now = table.facts->fingerprint;
  const std::optional<Fingerprint>& own = table.progress.fingerprint;
  const Table* earlier = own && own->oid == now.oid ? &table : oids_.former_self(table);
  const TableSchema* logged = earlier == nullptr ? nullptr : writer_.schemas().latest(earlier->log->topic);
  if (logged == nullptr) return {};
  return follow_renames(logged->renamed_columns, *earlier->progress.fingerprint, now);
}

void TableSet::carry_renames(Table& table) {
  TableSchema& schema = table.facts->logged;
  schema.renamed_columns = renames_in(table);
  const TableSchema* latest = writer_.schemas().latest(options_.spec.topic_of(schema.name));
  for (const TableSchema* earlier : {latest, table.schema()}) {
    if (earlier != nullptr && schemas::share_identities(*earlier, schema)) schemas::add_names_from(*earlier, schema);
  }
  // A child table, or a detached partition, is under the rules that name its parent's columns as they once were.
  for (const TableName& alias : schema.aliases) {
    const auto parent = tables_.find(alias);
    if (parent == tables_.end() || !parent->second.facts) continue;
    for (const auto& [earlier, present] : renames_in(parent->second)) {
      if (schema.find_column(present) && !schema.find_column(earlier)) schema.renamed_columns.emplace(earlier, present);
    }
  }
}

Result<> TableSet::follow_storage(Table& table) {
  WT_ASSIGN(StorageChange change, database_.examine_storage(table, xmin_horizon_));
  for (const MissedEvents& events : change.missed) add_gap(table, events, setting_.complete_until_ms);
  if (change.rewrite) {
    change.rewrite->since_ms = setting_.complete_until_ms;
    table.progress.rewrites.push_back(*change.rewrite);
    any_rewrites_ = true;
  }
  if (!change.needs_copy) return {};
  const bool has_reason = table.progress.is_running(CopyProgress::Kind::kLog) && table.progress.copy->announce;
  const char* reason = "it was rewritten, and its publication would not show if it had been unlogged meanwhile";
  return apply(table, {Repair::kReplace, has_reason ? "" : reason, true});
}

Result<> TableSet::let_go(Table& table) {
  std::optional<Fingerprint>& known = table.progress.fingerprint;
  if (!known || known->membership.empty()) return {};
  // Its changes are not reaching the log, so whatever turns up under this name later must replace what is there.
  known->membership.clear();
  table.progress.out_since_ms = setting_.complete_until_ms;
  mark_changed(table);
  return follow_store(table);
}

void TableSet::carry_missing_values(Table& table, const RowSample& sample) const {
  const Fingerprint& known = *table.progress.fingerprint;
  TableSchema& schema = table.facts->logged;
  for (size_t column = 0; column < schema.identities.size(); ++column) {
    const ColumnFingerprint& now = *table.facts->fingerprint.column(schema.identities[column].number);
    // A rewrite clears the value from the catalog, and readers that are behind still need it.
    if (const ColumnFingerprint* before = known.column(now.number)) {
      if (before->rule == now.rule) carry_missing_value(table, schema, column);
    } else if (!now.has_missing_value) {
      schema.identities[column].missing_value = sample.usual_value(column);
    }
  }
}

Result<> TableSet::follow_outbox(Table& table) {
  TableProgress& progress = table.progress;
  if (progress.is_outbox == table.facts->logged.is_outbox) return {};
  if (std::exchange(progress.is_outbox, false)) return apply(table, {Repair::kReplace, "it is no longer an outbox"});
  progress.become_outbox();
  ++table.repairs;
  mark_changed(table);
  return {};
}

Result<> TableSet::follow_new_table(Table& table) {
  TableProgress& progress = table.progress;
  if (progress.is_outbox) return apply(table, {Repair::kReshape});
  const bool skip = first_start_ && !options_.spec.copy_at_first_start;
  if (skip) progress.copy.reset();
  const Table* former = oids_.former_self(table);
  if (former != nullptr) progress.copied_before = former->progress.copied_before;
  WT_TRY(apply(table, {skip ? Repair::kReshape : Repair::kRefill}));
  if (!first_start_ && progress.repair_reason.empty()) {
    progress.repair_reason =
        former == nullptr ? "it is new to this source" : fmt::format("it was called {} before", former->name.text());
    base::log_info("source {}: copying table {}, because {}", options_.spec.name, table.name.text(),
                   progress.repair_reason);
  }
  progress.skipped_copy = skip;
  progress.is_early = former == nullptr;
  return {};
}

Result<> TableSet::follow_changes(Table& table, const RowSample& sample) {
  TableProgress& progress = table.progress;
  const Fingerprint& known = *progress.fingerprint;
  const Fingerprint& now = table.facts->fingerprint;
  Drift drift = compare(known, now, sample.is_older);
  if (table.schema() != nullptr && !table.schema()->has_identities() && has_other_columns(known, now)) {
    drift.need(Repair::kReplace, "its columns changed in a way that the catalog does not explain");
    drift.stale_rows = true;
  }
  PartitionChanges partitions = progress.partitions;
  if (!merge_partition_changes(partitions, drift.partitions, now)) {
    drift.need(Repair::kReplace, "rows came or went with a partition, and only the database can tell which");
    drift.stale_rows = true;
  }
  WT_TRY(apply(table, drift));
  const bool replaces_all = progress.is_running(CopyProgress::Kind::kLog) && progress.copy->announce;
  if (partitions != progress.partitions && !replaces_all && !progress.is_outbox) {
    if (!drift.partitions.attached_oids.empty()) ++table.invalidations;
    progress.require_partitions(std::move(partitions));
    ++table.repairs;
    mark_changed(table);
  }
  return drift.missed_changes || history_lost_ || known.oid != now.oid ? Result<>() : follow_storage(table);
}

Result<> TableSet::follow(Table& table) {
  const TableFacts& facts = *table.facts;
  TableProgress& progress = table.progress;
  carry_renames(table);
  options_.spec.set_routing(table.facts->logged);
  WT_TRY(follow_outbox(table));
  RowSample sample;
  if (const std::optional<Fingerprint>& known = progress.fingerprint; known && known->oid == facts.fingerprint.oid) {
    if (known->storage != facts.fingerprint.storage && known->columns != facts.fingerprint.columns) {
      WT_ASSIGN(sample, database_.sample_rows(facts, xmin_horizon_));
    }
    carry_missing_values(table, sample);
  }
  WT_ASSIGN(const TableSchema* logged, writer_.describe(facts.logged));
  const bool is_news = std::exchange(table.catalog_schema, logged) != logged;
  WT_TRY(progress.fingerprint ? follow_changes(table, sample) : follow_new_table(table));
  const bool is_behind = table.schema() == nullptr || !same_shape(*table.schema(), facts.logged);
  if (is_behind && (is_news || !progress.copy)) WT_TRY(apply(table, {Repair::kReshape}));
  finish_reshape_without_access(table);
  if (progress.fingerprint != facts.fingerprint) {
    progress.fingerprint = facts.fingerprint;
    progress.out_since_ms = 0;
    mark_changed(table);
  }
  return follow_store(table);
}

Result<> TableSet::follow_store(Table& table) {
  // At replica identity FULL, which every keyless table has, the stream itself brings the old rows.
  const bool is_wanted =
      setting_.store != nullptr && table.capturable() && !table.facts->schema.has_old_rows && !table.progress.is_outbox;
  TableProgress& progress = table.progress;
  RowStoreState& row_store = progress.row_store;
  if (row_store.store == (is_wanted ? setting_.store->id() : "")) return {};
  if (row_store.store.empty() || !is_wanted) {
    // While a table is not stored, nothing tracks what makes its stored rows stale, so they all count as stale.
    if (!scan_end_) {
      WT_ASSIGN(scan_end_, position_after_scan());
    }
    row_store.floor = *scan_end_;
  }
  row_store.store = is_wanted ? setting_.store->id() : "";
  if (is_wanted) {
    WT_TRY(fill_store(table));
    if (progress.is_filling()) ++row_store.fills;
    return {};
  }
  if (progress.is_running(CopyProgress::Kind::kCompare))
    WT_TRY(apply(table, {Repair::kCompare, "its rows have left the row store, which it was being compared with"}));
  row_store.require_purge();
  progress.set_rows_in_store(false);
  ++table.repairs;
  mark_changed(table);
  return {};
}

}  // namespace connectors::postgres
