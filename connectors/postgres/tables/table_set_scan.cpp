#include <algorithm>

#include "base/logging/log.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/slot/continuity.h"
#include "connectors/postgres/tables/name_store.h"
#include "connectors/postgres/tables/table_set.h"

/// The part of TableSet that reads the catalog and follows its changes.
namespace connectors::postgres {
namespace {

using base::Result;
using schemas::TableName;
using schemas::TableSchema;

/// What could not be read of a table that DDL has locked is taken to be as it was.
void carry_over(TableSchema& schema, const TableSchema* earlier) {
  if (!schema.objects && earlier != nullptr) schema.objects = earlier->objects;
  if (std::ranges::count(schema.generated, "", &schemas::GeneratedColumn::expression) == 0) return;
  const bool same_columns = earlier != nullptr && earlier->columns == schema.columns;
  schema.generated = same_columns ? earlier->generated : std::vector<schemas::GeneratedColumn>();
}

}  // namespace

Result<> TableSet::rescan_catalog() {
  const int64_t began_ms = base::unix_ms();
  WT_ASSIGN(CatalogDigest digest, database_.catalog_digest());
  if (digest.text != digest_) {
    digest_ = std::move(digest.text);
    Result<CatalogScan> found = read_catalog();
    if (!found) {
      force_rescan();
      // DDL locked a table just now, and the stream need not wait for that.
      const bool locked = database_.failed_on_lock() && found.error().kind == base::ErrorKind::kTransient;
      return scan_snapshot_ && locked && !is_history_lost(found.error()) ? Result<>() : base::Failure(found.error());
    }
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
  WT_ASSIGN(CatalogScan found, read_tables(publication));
  if (!managed_) return found;
  std::vector<const TableFacts*> wanted;
  for (const TableFacts& facts : found.tables) {
    if (!facts.problem || goes_on_despite_problem(facts)) wanted.push_back(&facts);
  }
  WT_ASSIGN(const bool changed, database_.sync_publication(wanted));
  if (!changed) return found;
  force_rescan();
  return read_tables(publication);
}

Result<CatalogScan> TableSet::read_tables(const PublicationState& publication) {
  names_.forget_dropped(writer_.durable_lsn());
  WT_ASSIGN(CatalogScan found, database_.scan_catalog(names_));
  if (const auto unmatched = found.names.unmatched_rules(options_.spec); !unmatched.empty())
    return base::Failure(unmatched.front());
  names_ = found.names;
  WT_TRY(store_names(setting_.client, writer_.control(), options_.spec.name, names_));
  if (managed_) WT_TRY(database_.record_names(publication, names_.to_json(&options_.spec)));
  return found;
}

bool TableSet::goes_on_despite_problem(const TableFacts& facts) const {
  const auto table = tables_.find(facts.schema.name);
  if (table == tables_.end() || !facts.published || facts.problem->kind >= TableProblem::Kind::kUnpublishable)
    return false;
  const std::optional<Fingerprint>& known = table->second.progress.fingerprint;
  return known && known->oid == facts.relation.oid && !known->membership.empty();
}

Result<> TableSet::apply_scan(CatalogScan found) {
  ++revision_;
  std::map<TableName, std::string> known_problems;
  for (auto& [name, table] : tables_) {
    if (table.facts && table.facts->problem) known_problems[name] = table.facts->problem->error.message;
    if (table.later_problem) known_problems[name] = table.later_problem->error.message;
    table.facts.reset();
    table.later_problem.reset();
    table.withheld.reset();
  }
  for (TableFacts& facts : found.tables) {
    const std::string known_problem = known_problems[facts.schema.name];
    adopt(std::move(facts), known_problem);
  }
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
    if (table.capturable() && table.log == nullptr) capturable.push_back(name);
  }
  WT_TRY(open_logs(capturable));
  WT_TRY(inventory_.take(database_, tables_, managed_, setting_.complete_until_ms));
  for (auto& [name, table] : tables_) WT_TRY(table.capturable() ? follow(table) : let_go(table));
  return write_gaps();
}

void TableSet::adopt(TableFacts facts, const std::string& known_problem) {
  Table& table = tables_[facts.schema.name];
  table.name = facts.schema.name;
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
  const Table* earlier = own && own->oid == now.oid ? &table : former_self(table, tables_);
  const TableSchema* logged = earlier == nullptr ? nullptr : writer_.schemas().latest(earlier->log->topic);
  if (logged == nullptr) return {};
  return follow_renames(logged->renamed_columns, *earlier->progress.fingerprint, now);
}

void TableSet::carry_renames(Table& table) {
  TableSchema& schema = table.facts->logged;
  schema.renamed_columns = renames_in(table);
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
  return change.needs_copy ? apply(table, {Repair::kReplace, "", true}) : Result<>();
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

Result<> TableSet::follow(Table& table) {
  carry_renames(table);
  const TableFacts& facts = *table.facts;
  TableProgress& progress = table.progress;
  WT_ASSIGN(const TableSchema* logged, writer_.publish(facts.logged));
  const bool is_news = std::exchange(table.catalog_schema, logged) != logged;
  if (!progress.fingerprint) {
    const bool skip = first_start_ && !options_.spec.copy_at_first_start;
    if (skip) progress.copy.reset();
    if (const Table* former = former_self(table, tables_)) progress.copied_before = former->progress.copied_before;
    WT_TRY(apply(table, {skip ? Repair::kReshape : Repair::kRefill}));
    progress.skipped_copy = skip;
  } else {
    const Drift drift = compare(*progress.fingerprint, facts.fingerprint, progress.dropped);
    WT_TRY(apply(table, drift));
    if (!drift.missed_changes && !history_lost_ && progress.fingerprint->oid == facts.fingerprint.oid)
      WT_TRY(follow_storage(table));
    const bool is_behind = table.schema() == nullptr || !same_shape(*table.schema(), facts.logged);
    if (is_behind && (is_news || !progress.copy)) WT_TRY(apply(table, {Repair::kReshape}));
  }
  if (progress.fingerprint != facts.fingerprint) {
    progress.take_fingerprint(facts.fingerprint);
    mark_changed(table);
  }
  return follow_store(table);
}

Result<> TableSet::follow_store(Table& table) {
  // At replica identity FULL, which every keyless table has, the stream itself brings the old rows.
  const std::string wanted = table.capturable() && !table.facts->schema.has_old_rows ? setting_.store : "";
  RowStoreState& row_store = table.progress.row_store;
  if (row_store.store == wanted) return {};
  if (row_store.store.empty() || wanted.empty()) {
    // While a table is not stored, nothing tracks what makes its stored rows stale, so they all count as stale.
    WT_ASSIGN(row_store.floor, position_after_scan());
    row_store.purge = row_store.purge || wanted.empty();
  } else {
    base::log_info("source {}: reading table {} into the row store, which is missing or out of date here",
                   options_.spec.name, table.name.text());
  }
  row_store.store = wanted;
  table.progress.set_rows_in_store(!wanted.empty());
  ++table.repairs;
  mark_changed(table);
  return {};
}

}  // namespace connectors::postgres
