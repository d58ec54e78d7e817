#include "connectors/postgres/tables/table_set.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/tables/name_store.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Position;
using schemas::TableName;
using schemas::TableSchema;

}  // namespace

Result<> TableSet::restore(bool history_lost) {
  for (const ColumnRule& rule : options_.spec.column_rules) {
    if (rule.action == ColumnRule::Action::kHash) secrets_.push_back(rule.argument);
  }
  first_start_ = !writer_.recovered().origin();
  history_lost_ = history_lost;
  xmin_horizon_ = static_cast<Xid>(writer_.recovered().total().source_state["horizon"].integer());
  WT_ASSIGN(const PublicationState publication, database_.read_publication());
  names_ = recover_names(writer_, options_.spec.name, publication.names);
  const auto& marked = writer_.recovered().total().tables;
  for (const TableSchema* latest : writer_.schemas().tables()) {
    WT_ASSIGN(Table* const table, open(latest->name));
    const auto mark = marked.find(latest->topic);
    if (mark != marked.end()) table->progress = TableProgress::from_json(mark->second.progress, secrets_);
    // Without a fingerprint, nothing records which catalog state the topic's rows were written under.
    if (history_lost || (!table->progress.fingerprint && table->log->has_records)) {
      WT_TRY(apply(*table, {Repair::kReplace}));
      table->progress.row_store.floor = std::max(table->progress.row_store.floor, writer_.position({}, 0));
    }
    if (mark != marked.end() && mark->second.schema_version > 0) {
      WT_ASSIGN(const TableSchema* schema, writer_.schemas().get(latest->topic, mark->second.schema_version));
      set_shape(*table, *schema);
    }
  }
  WT_TRY(rescan_catalog());
  first_start_ = history_lost_ = false;
  for (const base::Error& warning : names_.lapsed_rules(options_.spec))
    base::log_warn("source {}: {}", options_.spec.name, warning.text());
  return take_requests();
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

Result<> TableSet::apply(Table& table, const Drift& drift) {
  if (drift.repair == Repair::kNone) return {};
  TableProgress& progress = table.progress;
  if (drift.repair > Repair::kReshape && !drift.reason.empty()) {
    base::log_info("source {}: copying table {} again, because {}", options_.spec.name, table.name.text(),
                   drift.reason);
  }
  if (drift.missed_changes)
    add_gap(table, {"", drift.reason}, progress.out_since_ms > 0 ? progress.out_since_ms : setting_.complete_until_ms);
  if (table.stored() && (drift.stale_rows || drift.newly_hidden || !drift.stale_columns.empty())) {
    // The stream may not have reached the change yet, so what it brings until then is stale too.
    WT_ASSIGN(const Position floor, position_after_scan());
    if (drift.stale_rows || drift.newly_hidden) progress.row_store.floor = floor;
    progress.row_store.purge = progress.row_store.purge || drift.newly_hidden;
    for (const std::string& column : drift.stale_columns) progress.row_store.column_floors[column] = floor;
  }
  progress.require(drift.repair);
  if (drift.repair > Repair::kReshape) table.log->tail.copied_keys.clear();
  ++table.repairs;
  mark_changed(table);
  return {};
}

void TableSet::add_gap(const Table& table, const MissedEvents& events, int64_t since_ms) {
  if (history_lost_) return;
  stream::Gap& gap = missed_.try_emplace(events.ops, stream::Gap{.from_ms = since_ms, .ops = events.ops}).first->second;
  gap.from_ms = std::min(gap.from_ms, since_ms);
  gap.reason = events.reason;
  gap.add(table.name, table.facts ? table.facts->schema.ancestors : std::vector<TableName>());
}

Result<> TableSet::write_gaps() {
  for (auto& [ops, gap] : std::exchange(missed_, {})) {
    gap.to_ms = base::unix_ms();
    WT_TRY(stream::write_gap(setting_.client, options_.spec.name, base::random_hex(8), gap));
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
  if (std::exchange(requests_seen_, control.end()) == control.end()) return {};
  for (auto& [name, table] : tables_) {
    const stream::ControlRecord* request = stream::find_resync(control, options_.spec.name, name);
    if (request == nullptr || request->offset < table.progress.requests_seen || table.log == nullptr) continue;
    table.progress.requests_seen = request->offset + 1;
    WT_TRY(apply(table, {Repair::kReplace, request->body["reason"].text()}));
  }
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

Result<> TableSet::reshape(Table& table, TableSchema schema) {
  const TableSchema* old = table.schema();
  if (old != nullptr && same_shape(*old, schema)) return {};
  WT_ASSIGN(const TableSchema* logged, writer_.publish(std::move(schema)));
  if (old != nullptr) {
    WT_TRY(apply(table, compare_shapes(*old, *logged, table.facts ? &table.facts->logged : nullptr)));
    for (const schemas::Column& column : old->columns) {
      if (!logged->find_column(column.name)) table.progress.dropped.insert(column.name);
    }
  }
  set_shape(table, *logged);
  mark_changed(table);
  return {};
}

void TableSet::stage_changes() {
  if (!std::exchange(any_changed_, false)) return;
  for (auto& [name, table] : tables_) {
    if (!std::exchange(table.changed, false)) continue;
    writer_.set_table_state(*table.log, {.schema_version = table.encoder ? table.schema()->version : 0,
                                         .copying = table.needs_copy() && table.progress.copies_into_log(),
                                         .progress = table.progress.to_json(secrets_.empty() ? "" : secrets_.front()),
                                         .dormant = !table.capturable()});
  }
}

RowStore::Floors TableSet::floors() const {
  RowStore::Floors all;
  for (const auto& [name, table] : tables_) {
    if (table.log != nullptr) all[table.store_id] = table.progress.row_store.floor;
  }
  return all;
}

}  // namespace connectors::postgres
