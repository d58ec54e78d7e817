#include "sinks/database/apply/applier.h"

#include <algorithm>

#include "base/logging/log.h"
#include "schemas/schema_changes.h"
#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::Op;
using schemas::Row;
using Match = RowMapper::Match;
using Need = TableState::Need;

constexpr size_t kBatchBytes = 12 << 20;
constexpr size_t kMaxUnconvertibleRows = 1000;

bool is_first_copied_row(const schemas::Stamp& stamp) {
  return stamp.position.from_copy() && !stamp.resync && (stamp.op == Op::kRead || stamp.op == Op::kInsert);
}

}  // namespace

Result<bool> Applier::apply(const Step& step) {
  step_ = step;
  needs_exclusive_ = batch_in_order_ = false;
  needed_key_.reset();
  failed_table_.reset();
  contexts_.clear();
  routes_.clear();
  batch_.clear();
  change_history_.reset();
  if (step.history != nullptr) change_history_.emplace(*step.history, writer_.source);
  const Result<> applied = apply_records();
  // Wait even after an error: the caller cannot use the connection while the background write runs.
  const Result<> finished = await_target();
  WT_TRY(applied);
  WT_TRY(finished);
  return !needs_exclusive_ && !needed_key_;
}

Result<> Applier::apply_records() {
  while (!needs_exclusive_ && !needed_key_) {
    WT_ASSIGN(const stream::MergedReader::Record* record, reader_.next());
    if (record == nullptr) break;
    WT_TRY(apply_record(*record));
    if (batch_.bytes() >= kBatchBytes) WT_TRY(write_in_background());
  }
  if (needs_exclusive_ || needed_key_) return {};
  for (const auto& [topic, context] : contexts_) {
    if (context.unconvertible_rows.empty()) continue;
    failed_table_ = {topic};
    return base::Failure(context.unconvertible_rows.begin()->second);
  }
  return flush();
}

Result<> Applier::require(ManagedTable& managed, Need need, const std::string& reason) {
  if (managed.state.need >= need) return {};
  if (!step_.exclusive) {
    needs_exclusive_ = true;
    return {};
  }
  WT_TRY(await_target());
  managed.state.require(need, reason, false);
  return managed_tables_.record(managed);
}

Result<> Applier::follow_version(TableContext& context, const std::string& topic, int32_t version) {
  ManagedTable& managed = *context.managed;
  // A batch merges changes by event key, and two schema versions may encode the same key differently.
  if (context.version != nullptr) WT_TRY(flush());
  WT_ASSIGN(context.version, reader_.version(topic, version));
  context.mapper.reset();
  if (!schemas::keeps_rows(*context.version, managed.state.shape)) return {};
  WT_ASSIGN(const std::optional<rules::Rule> filter, writer_.options.filter_for(writer_.source, managed.state.shape));
  Result<RowMapper> mapper = RowMapper::make(*context.version, *managed.table, filter ? &*filter : nullptr);
  // The filter may be about a column that the table did not have yet.
  if (!mapper && !(filter && filter->check(*reader_.schemas().latest(managed.table->topic))))
    return base::Failure(mapper.error());
  if (mapper) context.mapper = *std::move(mapper);
  return {};
}

void Applier::identify_rows(TableContext& context, LoggedChange& change) {
  if (!context.encoder || &context.encoder->schema() != context.version)
    context.encoder.emplace(*context.version, "", "");
  const auto key_of = [&](Row row) {
    std::string key;
    context.encoder->append_key(key, row);
    return batch_.arena().copy(key);
  };
  change.key = key_of(change.after ? *change.after : *change.before);
  if (!change.stamp.key_change || change.stamp.op != Op::kInsert) return;
  change.old_key = key_of(*change.before);
  if (change.old_key != change.key || context.version->keyless()) return;
  // Only the record key has changed.
  change.stamp.key_change = false;
  change.stamp.op = Op::kUpdate;
}

Result<LoggedChange> Applier::decode(TableContext& context, const stream::MergedReader::Record& record) {
  base::Arena& arena = batch_.arena();
  const stream::Message& message = record.message;
  WT_ASSIGN(const std::string_view value, encodings_.json_value(message.value(), *context.version));
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(value, *context.version, arena));
  LoggedChange change{context.version, record.stamp, arena.copy(message.key()), {}, event.before, event.after};
  const Op op = record.stamp.op;
  if (op != Op::kTruncate && !(op == Op::kDelete ? event.before : event.after)) {
    return base::fail("event {} in topic {} has no row", event.id, *record.topic);
  }
  if (record.stamp.key_change && op == Op::kInsert) {
    change.old_key = arena.copy(message.header(schemas::kOldKeyHeader).value_or(""));
    const std::string_view old_row = message.header(schemas::kOldRowHeader).value_or(change.old_key);
    WT_ASSIGN(change.before, decoder_.decode_row(old_row, *context.version, arena));
  }
  const bool has_other_key = !context.version->record_key.empty() || context.version->avro;
  if (has_other_key && op != Op::kTruncate) identify_rows(context, change);
  const bool only_adds = (op == Op::kRead || op == Op::kInsert) && !record.stamp.key_change && !record.stamp.resync;
  if (change_history_ || (context.managed->table->keeps_deleted() && !only_adds)) read_commit(value, change, arena);
  return change;
}

Applier::TableContext* Applier::context_of(const stream::MergedReader::Record& record) {
  auto& [known, topic] = routes_[record.topic];
  if (topic == nullptr) topic = &reader_.topics().at(*record.topic);
  TableContext* context = known;
  if (context == nullptr) {
    const std::string& table = reader_.table_of(*record.topic, record.message.partition(), record.message.offset());
    if (!reader_.tables().contains(table) || managed_tables_.find(table) == nullptr) return nullptr;
    context = &contexts_[table];
    context->managed = managed_tables_.find(table);
    if (topic->left_at.empty()) known = context;
  }
  // Version numbers count from 1 in each topic.
  if (context->topic != nullptr && context->topic != topic && context->topic->table != topic->table)
    context->is_in_version = false;
  context->topic = topic;
  return context;
}

Result<> Applier::apply_record(const stream::MergedReader::Record& record) {
  const schemas::Stamp& stamp = record.stamp;
  TableContext* const found = context_of(record);
  if (found == nullptr) return {};
  TableContext& context = *found;
  if (!is_first_copied_row(stamp)) {
    context.managed->has_only_copied_rows = false;
    if (context.managed->found.has_deferred_key) needed_key_ = context.managed->state.shape.topic;
    if (needed_key_) return {};
  }
  if (!std::exchange(context.is_in_version, true) || context.version->version != stamp.schema_version)
    WT_TRY(follow_version(context, context.topic->table, stamp.schema_version));
  if (context.version->is_outbox) return {};
  if (context.topic->has_removals) return remove_partition(context, record);
  // In a table without a key, the delete and the insert that make up an update are independent.
  const bool moves = stamp.key_change && !context.version->keyless();
  if (!step_.exclusive && (moves || stamp.op == Op::kTruncate)) needs_exclusive_ = true;
  // A key change is a delete and an insert. The insert also carries the old key and row, so the delete is skipped.
  if (needs_exclusive_ || stamp.repeats_truncate() || (moves && stamp.op == Op::kDelete)) return {};

  ManagedTable& managed = *context.managed;
  if (!context.mapper) WT_TRY(require(managed, Need::kAll, "the log has changes of another shape than the table's"));
  if (managed.state.need == Need::kAll && stamp.op != Op::kTruncate && !change_history_) return {};
  WT_ASSIGN(const LoggedChange change, decode(context, record));
  if (stamp.op == Op::kTruncate) return truncate(context, change, record);
  const bool may_be_sentinel =
      writer_.options.shards == 1 || managed.state.single_shard || record.message.partition() == 0;
  return change_row(context, change, may_be_sentinel);
}

Result<> Applier::remove_partition(TableContext& context, const stream::MergedReader::Record& record) {
  ManagedTable& managed = *context.managed;
  WT_ASSIGN(const base::Json json, base::Json::parse(record.message.value()));
  const schemas::PartitionBounds bounds = schemas::decode_bounds(json);
  const std::string_view time = batch_.arena().copy(time_text(record.message.timestamp_ms()));
  if (change_history_) {
    const std::string where = schemas::describe_removal(*context.version, bounds)["where"].dump();
    WT_TRY(change_history_->append_removal(
        {context.version, record.stamp, batch_.arena().copy(where), {}, {}, {}, time}, batch_));
  }
  if (!context.mapper) return require(managed, Need::kAll, "the log has changes of another shape than the table's");
  if (managed.state.need == Need::kAll) return {};
  WT_ASSIGN(const Row row, context.mapper->deletion_row(time, batch_.arena()));
  const std::optional<Statement> removal = RowSql(target_.dialect(), *managed.table).remove_within(bounds, row);
  if (!removal) return require(managed, Need::kRows, "the target cannot tell the rows of a partition that is gone");
  managed.sentinels.clear();
  WT_TRY(flush());
  WT_TRY(target_.run_one(*removal));
  return {};
}

Result<> Applier::truncate(TableContext& context, const LoggedChange& change,
                           const stream::MergedReader::Record& record) {
  ManagedTable& managed = *context.managed;
  const TableState& state = managed.state;
  if (change_history_) WT_TRY(change_history_->append(change, false, batch_));
  const bool is_own = context.topic->table == state.shape.topic;
  const bool is_too_early =
      record.message.offset() < (*record.topic == state.shape.topic ? state.not_before : state.backfill_not_before);
  if (!context.mapper || (change.stamp.resync && is_own ? is_too_early : state.need == Need::kAll)) return {};
  context.unconvertible_rows.clear();
  managed.sentinels.clear();
  if (change.stamp.resync) return start_recopy(managed);
  WT_ASSIGN(const Row row, context.mapper->deletion_row(change.time, batch_.arena()));
  batch_.add({.kind = Change::Kind::kTruncate, .table = &*managed.table, .row = row});
  return {};
}

Result<> Applier::start_recopy(ManagedTable& managed) {
  WT_TRY(flush());
  const Table& table = *managed.table;
  const RowSql sql(target_.dialect(), table);
  WT_TRY(target_.prepare_access(table, Target::Use::kWriteWhileCopying));
  WT_ASSIGN(const bool has_rows, target_.has_rows(sql.any(sql.current())));
  TableState& state = managed.state;
  const bool sweeps = has_rows && !table.keyless();
  if (has_rows && !sweeps) WT_TRY(target_.run_one(sql.discard_all()));
  managed.seen_keys = std::make_unique<Table>(seen_keys_table(table, writer_, target_.dialect()));
  if (sweeps) WT_TRY(target_.create_seen_keys(*managed.seen_keys, table));
  if (!sweeps && state.sweeping) WT_TRY(target_.drop_seen_keys(managed.seen_keys->name));
  state.sweeping = sweeps;
  state.need = Need::kNothing;
  state.reason.clear();
  state.urgent = state.requested = false;
  state.repaired_at = {};
  return managed_tables_.record(managed);
}

Result<> Applier::sweep(ManagedTable& managed) {
  const Table& table = *managed.table;
  base::Arena arena;
  const std::string now = time_text(base::unix_ms());
  WT_ASSIGN(const RowMapper mapper, RowMapper::make(managed.state.shape, table, nullptr));
  WT_ASSIGN(const Row row, mapper.deletion_row(now, arena));
  WT_TRY(target_.prepare_access(table, Target::Use::kWriteWhileCopying));
  WT_ASSIGN(const int64_t gone, target_.run_join(RowSql(target_.dialect(), table).sweep(*managed.seen_keys, row)));
  if (gone > 0) {
    base::log_info("sink {}: removed {} rows of {} that the source no longer has", writer_.spec.name, gone,
                   name_text(table.name));
  }
  managed.state.sweeping = false;
  WT_TRY(target_.drop_seen_keys(managed.seen_keys->name));
  return managed_tables_.record(managed);
}

Result<> Applier::change_row(TableContext& context, const LoggedChange& change, bool may_be_sentinel) {
  ManagedTable& managed = *context.managed;
  const schemas::Stamp& stamp = change.stamp;
  const bool filtered = !managed.state.filter.empty();
  Match before = change.before || stamp.op == Op::kUpdate ? Match::kYes : Match::kNo;
  Match after = change.after ? Match::kYes : Match::kNo;
  if (filtered && before == Match::kYes) {
    WT_ASSIGN(before, context.mapper && change.before ? context.mapper->test(*change.before) : Match::kUnknown);
  }
  if (filtered && after == Match::kYes) {
    WT_ASSIGN(after, context.mapper ? context.mapper->test(*change.after, change.before) : Match::kUnknown);
  }
  if (change_history_ && (before != Match::kNo || after != Match::kNo))
    WT_TRY(change_history_->append(change, after != Match::kYes, batch_));
  if (managed.state.need == Need::kAll || needs_exclusive_) return {};

  if (after == Match::kUnknown) return require(managed, Need::kRows, "an update left out a value that `where` needs");
  if (after == Match::kYes) return write_row(context, change, before, may_be_sentinel);
  // A copy that does not start with a truncate can bring values that no change event had. The target may then hold an
  // older version of the row that passed the filter.
  const bool may_be_there = before != Match::kNo || (stamp.copying && (stamp.resync || change.before));
  if (!managed.table->keyless() && may_be_there)
    return remove_row(context, change, stamp.key_change ? change.old_key : change.key);
  if (managed.table->keyless() && stamp.op == Op::kDelete && before == Match::kYes)
    return remove_row(context, change, change.key);
  return {};
}

Result<> Applier::remove_row(TableContext& context, const LoggedChange& change, std::string_view key) {
  if (const auto unconvertible = context.unconvertible_rows.find(key);
      unconvertible != context.unconvertible_rows.end())
    context.unconvertible_rows.erase(unconvertible);
  // Sampled sentinels may belong to any partition, so every shard must learn that they are no longer valid.
  if (!step_.exclusive && context.managed->sentinels.has_sampled()) needs_exclusive_ = true;
  context.managed->sentinels.removed(key);
  WT_ASSIGN(const std::optional<Row> row,
            context.mapper->map_removal(change.before ? *change.before : *change.after, change.time, batch_.arena()));
  if (!row) return {};
  batch_.add({.kind = Change::Kind::kDelete,
              .table = &*context.managed->table,
              .key = key,
              .old_row = *row,
              .copying = change.stamp.copying});
  return {};
}

Result<> Applier::write_row(TableContext& context, const LoggedChange& logged, Match before, bool may_be_sentinel) {
  ManagedTable& managed = *context.managed;
  const Table& table = *managed.table;
  const schemas::Stamp& stamp = logged.stamp;
  if (table.keyless() && stamp.op == Op::kUpdate) return {};
  const bool moves = stamp.key_change && !table.keyless();
  const bool whole = is_whole(*logged.after);
  base::Arena& arena = batch_.arena();
  Result<Row> row = context.mapper->map(*logged.after, arena);
  if (!context.unconvertible_rows.empty() || !row) {
    if (whole && !table.keyless()) context.unconvertible_rows.erase(std::string(logged.key));
    const auto old = moves ? context.unconvertible_rows.find(logged.old_key) : context.unconvertible_rows.end();
    if (row && !whole && old != context.unconvertible_rows.end()) row = base::Failure(old->second);
    if (moves && (!row || old != context.unconvertible_rows.end())) WT_TRY(remove_row(context, logged, logged.old_key));
    if (!row && context.unconvertible_rows.size() == kMaxUnconvertibleRows) {
      failed_table_ = {table.topic};
      return base::Failure(context.unconvertible_rows.begin()->second);
    }
    if (!row && (table.keyless() || !context.unconvertible_rows.contains(logged.key)))
      context.unconvertible_rows.emplace(logged.key, row.error());
    if (context.unconvertible_rows.contains(logged.key)) return {};
  }
  Change change{.kind = stamp.op == Op::kUpdate ? Change::Kind::kUpdate : Change::Kind::kInsert,
                .table = &table,
                .key = logged.key,
                .row = *row,
                .copying = stamp.copying};
  if (moves) {
    managed.sentinels.removed(logged.old_key);
    WT_ASSIGN(const std::optional<Row> old_row, context.mapper->map_removal(*logged.before, logged.time, arena));
    change.kind = old_row ? Change::Kind::kMove : Change::Kind::kUpdate;
    change.old_key = logged.old_key;
    change.old_row = old_row.value_or(Row());
    if (!whole && stamp.position.lsn < managed.state.repaired_at)
      WT_TRY(require(managed, Need::kRows, "a key changed while a repair was ahead of the stream"));
  }
  if (!whole && before != Match::kYes) {
    // If the row has only just started to match the filter, the target lacks its other values, and no copy will bring
    // them.
    change.copying = false;
    batch_in_order_ = true;
  }
  if (managed.state.sweeping) {
    const std::span<schemas::Cell> key = arena.copy(row->first(table.key.size()));
    for (size_t i = 0; i < key.size(); ++i) key[i] = change.row[table.key[i]];
    change.seen_keys = &*managed.seen_keys;
    batch_.add({.table = change.seen_keys, .key = change.key, .row = key});
  }
  if (whole && may_be_sentinel) managed.sentinels.written(change.key, table, change.row);
  batch_.add(change);
  return {};
}

Result<> Applier::handle_write_result(const Result<BatchWriter::Missing>& written) {
  if (!written) {
    if (const auto& rejection = rows_.rejection()) failed_table_ = {rejection->table->topic, rejection->fault};
    return base::Failure(written.error());
  }
  for (const Table* table : *written) {
    WT_TRY(require(*managed_tables_.find(table->topic), Need::kRows,
                   "the target lacks a row that the source has updated"));
  }
  return {};
}

Result<> Applier::await_target() { return applying_.valid() ? handle_write_result(applying_.take()) : Result<>(); }

Result<> Applier::write_in_background() {
  WT_TRY(await_target());
  std::swap(batch_, background_batch_);
  batch_.clear();
  const bool in_order = std::exchange(batch_in_order_, false) || step_.in_order;
  applying_ = decltype(applying_)::start([this, in_order] { return rows_.write(background_batch_, in_order); });
  return {};
}

Result<> Applier::flush() {
  WT_TRY(await_target());
  const bool in_order = std::exchange(batch_in_order_, false) || step_.in_order;
  if (!batch_.changes().empty()) WT_TRY(handle_write_result(rows_.write(batch_, in_order)));
  batch_.clear();
  return {};
}

}  // namespace sinks::database
