#include "connectors/postgres/tables/table_set.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "connectors/log/gaps.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/tables/name_store.h"
#include "stream/backfills.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Position;
using schemas::TableName;
using schemas::TableSchema;

}  // namespace

namespace {

/// Whether the row store has all of the table's rows as readers have them.
bool can_compare(const Table& table) {
  const TableProgress& progress = table.progress;
  return table.stored() && !progress.row_store.partial && !progress.is_running(CopyProgress::Kind::kLog) &&
         !progress.is_running(CopyProgress::Kind::kPartitions);
}

/// For a repair that will not compare the presumed values: they count as stale.
void give_up_presumption(TableProgress& progress, Drift& drift) {
  drift.presumed_columns.merge(std::exchange(progress.row_store.presumption, {}).columns);
  const std::vector<int32_t> key = progress.fingerprint ? progress.fingerprint->key : std::vector<int32_t>();
  if (std::ranges::find_first_of(key, drift.presumed_columns) != key.end()) {
    drift.repair = Repair::kReplace;
    drift.stale_rows = true;
  }
  drift.stale_columns.merge(std::exchange(drift.presumed_columns, {}));
}

}  // namespace

Result<> TableSet::restore(const std::string& loss) {
  for (const ColumnRule& rule : options_.spec.column_rules) {
    if (rule.action == ColumnRule::Action::kHash) secrets_.push_back(rule.argument);
  }
  first_start_ = !writer_.recovered().origin();
  history_lost_ = !loss.empty();
  xmin_horizon_ = static_cast<Xid>(writer_.recovered().total().source_state["horizon"].integer());
  WT_ASSIGN(const PublicationState publication, database_.read_publication());
  names_ = recover_names(writer_, options_.spec.name, publication.names);
  const auto& marked = writer_.recovered().total().tables;
  for (const TableSchema* latest : writer_.schemas().tables()) {
    WT_ASSIGN(Table* const table, open(latest->name));
    const auto mark = marked.find(latest->topic);
    WT_TRY(restore_table(*table, mark != marked.end() ? mark->second : stream::TableMark(), loss));
  }
  for (const auto& [topic, mark] : marked) {
    if (!mark.side_of.empty()) WT_TRY(restore_side(mark));
  }
  WT_TRY(rescan_catalog());
  for (const auto& [name, table] : tables_) {
    if (table.capturable() && table.schema() != nullptr) WT_TRY(writer_.register_again(*table.schema()));
  }
  if (first_start_ && options_.spec.copy_at_first_start && !to_copy_.empty())
    base::log_info("source {}: copying every table, because this is its first start", options_.spec.name);
  first_start_ = history_lost_ = false;
  for (const base::Error& warning : names_.lapsed_rules(options_.spec))
    base::log_warn("source {}: {}", options_.spec.name, warning.text());
  return take_requests();
}

Result<> TableSet::restore_table(Table& table, const stream::TableMark& mark, const std::string& loss) {
  TableProgress& progress = table.progress;
  TableLog& log = *table.log;
  progress = TableProgress::from_json(mark.parsed_progress(), secrets_);
  table.store_id = progress.row_store.id_for(log.topic);
  table.continues = mark.continues;
  order_after_former_topics(table, log);
  LogWriter::order_after(log, log.topic, progress.keys_respelled_at);
  if (mark.schema_version > 0) {
    WT_ASSIGN(const TableSchema* schema, writer_.schemas().get(log.topic, mark.schema_version));
    set_shape(table, *schema);
  }
  // Without a fingerprint, nothing records which catalog state the topic's rows were written under.
  if (history_lost_ || (!progress.fingerprint && log.has_records)) {
    // A loss has been logged once, for all tables.
    WT_TRY(apply(table, {Repair::kReplace, history_lost_ ? "" : "its topic has events that no mark accounts for"}));
    if (history_lost_) progress.repair_reason = loss;
    progress.row_store.floor = std::max(progress.row_store.floor, writer_.position({}, 0));
    progress.row_store.partial = true;
  }
  return resume_store(table);
}

void TableSet::order_after_former_topics(const Table& table, TableLog& log) {
  for (const auto& [topic, ends] : table.continues) LogWriter::order_after(log, topic, ends);
}

Result<> TableSet::restore_side(const stream::TableMark& mark) {
  const TableSchema* latest = writer_.schemas().latest(mark.side_of);
  return latest == nullptr ? Result<>() : open_side(tables_.at(latest->name), mark.audience);
}

Result<> TableSet::open_side(Table& table, const std::string& audience) {
  if (table.sides.contains(audience)) return {};
  WT_ASSIGN(TableLog* const side, writer_.side_log(*table.log, audience));
  table.sides[audience] = side;
  order_after_former_topics(table, *side);
  if (!audience.empty()) LogWriter::order_after(*table.log, side->topic, side->tail.ends);
  return {};
}

Result<> TableSet::resume_store(Table& table) {
  RowStore* const store = setting_.store;
  TableProgress& progress = table.progress;
  if (store == nullptr || progress.row_store.store != store->id()) return {};
  const bool is_incomplete = store->incomplete().contains(table.store_id);
  if (progress.is_filling() && !store->is_behind()) {
    store->set_incomplete(table.store_id, true);
    return {};
  }
  if (is_incomplete) return fill_store(table);
  if (!progress.is_filling()) return {};
  progress.set_rows_in_store(false);
  progress.row_store.partial = progress.is_running(CopyProgress::Kind::kLog);
  mark_changed(table);
  return {};
}

Result<> TableSet::fill_store(Table& table) {
  TableProgress& progress = table.progress;
  if (progress.copied_before) {
    base::log_info("source {}: reading table {} into the row store, which lacks some of its rows here",
                   options_.spec.name, table.name.text());
  }
  progress.row_store.partial = true;
  if (progress.is_running(CopyProgress::Kind::kCompare))
    WT_TRY(apply(table, {Repair::kCompare, "the row store lacks rows that it was being compared with"}));
  progress.set_rows_in_store(true);
  if (progress.is_filling()) setting_.store->set_incomplete(table.store_id, true);
  ++table.repairs;
  ++table.invalidations;
  mark_changed(table);
  return {};
}

void TableSet::set_shape(Table& table, const TableSchema& logged) {
  table.encoder = std::make_unique<schemas::EventEncoder>(logged, options_.spec.name, setting_.database);
  // A mark under this version takes a sink back to it, and that can drop columns of rows that were copied under
  // another.
  if (logged.version != table.log->tail.copied_version) table.log->tail.copied_keys.clear();
}

Result<Position> TableSet::position_after_scan() {
  WT_ASSIGN(const schemas::Lsn end, database_.wal_insert_lsn());
  return writer_.position(end, 0);
}

Result<> TableSet::invalidate_stored(Table& table, const Drift& drift) {
  RowStoreState& state = table.progress.row_store;
  if (!table.stored()) return {};
  if (!drift.presumed_columns.empty()) {
    if (state.presumption.columns.empty()) state.presumption = {.since_ms = setting_.complete_until_ms};
    state.presumption.columns.insert(drift.presumed_columns.begin(), drift.presumed_columns.end());
    state.presumption.is_tested = false;
    WT_ASSIGN(state.presumption.floor, position_after_scan());
    ++table.invalidations;
  }
  if (!drift.stale_rows && !drift.newly_hidden && drift.stale_columns.empty()) return {};
  // The stream may not have reached the change yet, so what it brings until then is stale too.
  WT_ASSIGN(const Position floor, position_after_scan());
  if (drift.stale_rows || drift.newly_hidden) {
    state.floor = floor;
    state.partial = true;
  }
  if (drift.newly_hidden) state.require_purge();
  for (const int32_t column : drift.stale_columns) state.column_floors[column] = floor;
  ++table.invalidations;
  return {};
}

Result<> TableSet::apply(Table& table, Drift drift) {
  if (drift.repair == Repair::kNone) return {};
  TableProgress& progress = table.progress;
  if (progress.is_outbox) drift.repair = Repair::kReshape;
  if (drift.repair == Repair::kCompare && !can_compare(table)) drift.repair = Repair::kRefill;
  if (drift.repair > Repair::kCompare) give_up_presumption(progress, drift);
  if (drift.repair > Repair::kReshape && !drift.reason.empty()) {
    base::log_info("source {}: {} table {}{}, because {}", options_.spec.name,
                   drift.repair == Repair::kCompare ? "looking for changed rows in" : "copying", table.name.text(),
                   drift.repair == Repair::kCompare ? "" : " again", drift.reason);
    progress.repair_reason = drift.reason;
  }
  if (drift.missed_changes)
    add_gap(table, {"", drift.reason}, progress.out_since_ms > 0 ? progress.out_since_ms : setting_.complete_until_ms);
  WT_TRY(invalidate_stored(table, drift));
  progress.require(drift.repair);
  const bool has_readers = table.log->has_records || progress.backfills_seen > 0;
  if (drift.repair > Repair::kReshape && !progress.copy->announce && has_readers) ++progress.rereads;
  if (drift.repair == Repair::kCompare && !progress.copy->unsure_from)
    progress.copy->unsure_from = writer_.position(writer_.durable_lsn(), 0);
  if (drift.repair > Repair::kReshape) table.log->tail.copied_keys.clear();
  ++table.repairs;
  mark_changed(table);
  return {};
}

Result<> TableSet::distrust(Table& table, const std::set<int32_t>& columns, std::optional<Position> floor,
                            bool were_wrong) {
  RowStoreState& state = table.progress.row_store;
  if (columns.empty()) return {};
  if (!floor) {
    WT_ASSIGN(floor, position_after_scan());
  }
  for (const int32_t column : columns) {
    state.presumption.columns.erase(column);
    state.column_floors[column] = std::max(state.column_floors[column], *floor);
  }
  ++table.invalidations;
  mark_changed(table);
  if (!were_wrong || !state.presumption.is_used) return {};
  stream::Gap gap{.from_ms = state.presumption.since_ms,
                  .to_ms = base::unix_ms(),
                  .reason = "a migration converted values, and their old rows may have had them unconverted",
                  .only_old_rows = true};
  gap.add(*table.schema());
  return stream::write_gap(setting_.client, options_.spec.name, base::random_hex(8), gap);
}

void TableSet::add_gap(const Table& table, const MissedEvents& events, int64_t since_ms) {
  if (history_lost_) return;
  stream::Gap& gap = missed_.try_emplace(events.ops, stream::Gap{.from_ms = since_ms, .ops = events.ops}).first->second;
  gap.from_ms = std::min(gap.from_ms, since_ms);
  gap.reason = events.reason;
  gap.add({.name = table.name});
  if (table.facts) gap.add(table.facts->schema);
}

Result<> TableSet::write_gaps() {
  for (auto& [ops, gap] : std::exchange(missed_, {})) {
    gap.to_ms = base::unix_ms();
    WT_TRY(write_gap(setting_.client, options_.spec, base::random_hex(8), gap));
  }
  return {};
}

Result<> TableSet::start_repair(Table& table, const Drift& drift, int64_t since_ms, const std::string& missed_ops) {
  WT_TRY(apply(table, drift));
  if (drift.missed_changes || !missed_ops.empty()) add_gap(table, {missed_ops, drift.reason}, since_ms);
  return write_gaps();
}

void TableSet::on_truncate(Table& table, Xid transaction) {
  table.progress.truncated_by = transaction;
  for (Rewrite& rewrite : table.progress.rewrites)
    rewrite.truncated = rewrite.truncated || rewrite.writer == transaction;
  mark_changed(table);
}

Result<> TableSet::resolve_rewrites(schemas::Lsn reached) {
  if (!std::exchange(any_rewrites_, false)) return {};
  for (auto& [name, table] : tables_) {
    std::vector<Rewrite>& rewrites = table.progress.rewrites;
    while (!rewrites.empty() && rewrites.front().known_at < reached) {
      const Rewrite rewrite = rewrites.front();
      rewrites.erase(rewrites.begin());
      mark_changed(table);
      WT_TRY(start_repair(table, classify_rewrite(rewrite, table.progress.truncated_by), rewrite.since_ms));
    }
    any_rewrites_ = any_rewrites_ || !rewrites.empty();
  }
  return {};
}

Result<> TableSet::take_requests() {
  stream::ControlLog& control = writer_.control();
  WT_TRY(control.refresh());
  const int64_t seen = std::exchange(requests_seen_, control.end());
  if (seen == control.end()) return {};
  for (auto& [name, table] : tables_) {
    for (const TableName& each : {name, table.facts ? table.facts->schema.name : name}) {
      const stream::ControlRecord* request = stream::find_resync(control, options_.spec.name, each);
      if (request == nullptr || request->offset < table.progress.requests_seen || table.log == nullptr) continue;
      table.progress.requests_seen = request->offset + 1;
      WT_TRY(apply(table, {Repair::kReplace, request->body["reason"].text()}));
    }
  }
  for (stream::BackfillRequest& request : stream::find_backfills(control, options_.spec.name)) {
    if (request.offset >= seen) WT_TRY(take_backfill(std::move(request)));
  }
  return {};
}

Result<> TableSet::take_backfill(stream::BackfillRequest request) {
  // The request may name a topic that the table has left, or has not reached yet.
  Table* table = nullptr;
  for (auto& [name, each] : tables_) {
    if (each.log == nullptr || !each.progress.fingerprint) continue;
    const bool is_own = each.log->topic == request.topic;
    const bool is_next = each.facts && each.catalog_schema != nullptr && each.catalog_schema->topic == request.topic;
    if (is_own || (table == nullptr && (is_next || each.continues.contains(request.topic)))) table = &each;
  }
  if (table == nullptr || table->progress.is_outbox || request.offset < table->progress.backfills_seen) return {};
  base::log_info("source {}: backfilling table {}, because {}", options_.spec.name, table->name.text(), request.reason);
  WT_TRY(open_side(*table, request.audience));
  const std::optional<CopyProgress> before = table->progress.copy;
  const bool may_restart = table->backfill() != nullptr && table->backfill()->audience == request.audience;
  table->progress.add_backfill(std::move(request));
  if (may_restart || table->progress.copy != before) ++table->repairs;
  mark_changed(*table);
  return {};
}

Result<> TableSet::open_logs(const std::vector<TableName>& names) {
  WT_TRY(writer_.add_tables(names));
  for (const TableName& name : names) {
    Table& table = tables_[name];
    table.name = name;
    table.log = &writer_.table(name);
    table.store_id = RowStore::id_of(table.log->topic);
  }
  return {};
}

Result<Table*> TableSet::open(const TableName& name) {
  if (tables_[name].log == nullptr) WT_TRY(open_logs({name}));
  return &tables_.at(name);
}

void TableSet::mark_changed(Table& table) {
  if (!std::exchange(table.changed, true)) changed_.push_back(&table);
  list_to_copy(table);
}

void TableSet::list_to_copy(Table& table) {
  if (table.can_copy() && !std::exchange(table.is_listed_to_copy, true)) to_copy_.emplace(table.name, &table);
}

void TableSet::stage_changes() {
  for (Table* const changed : std::exchange(changed_, {})) {
    Table& table = *changed;
    table.changed = false;
    list_to_copy(table);
    if (std::exchange(table.staged_repairs, table.repairs) != table.repairs)
      table.repair_span = writer_.sealed_spans() + 1;
    writer_.set_table_state(*table.log,
                            {.schema_version = table.encoder ? table.schema()->version : 0,
                             .copying = table.needs_copy() && table.progress.copies_into_log(),
                             .progress = table.progress.to_json(secrets_.empty() ? "" : secrets_.front()).dump(),
                             .dormant = !table.capturable() || table.progress.is_outbox,
                             .continues = table.continues});
    for (const auto& [audience, side] : table.sides) {
      const bool is_due =
          std::ranges::count(table.progress.backfills, audience, &stream::BackfillRequest::audience) > 0;
      writer_.set_table_state(*side, {.copying = is_due, .side_of = table.log->topic, .audience = audience});
    }
    if (setting_.store != nullptr && !table.progress.row_store.partial)
      setting_.store->set_incomplete(table.store_id, false);
  }
}

bool TableSet::is_repair_marked(const Table& table) const {
  return (!table.changed || table.staged_repairs == table.repairs) && writer_.durable_spans() >= table.repair_span;
}

RowStore::Floors TableSet::floors() const {
  RowStore::Floors all;
  for (const auto& [name, table] : tables_) {
    if (table.log != nullptr) all[table.store_id] = table.progress.row_store.staleness(table.schema());
  }
  return all;
}

}  // namespace connectors::postgres
