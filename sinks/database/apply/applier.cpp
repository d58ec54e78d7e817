#include "sinks/database/apply/applier.h"

#include <algorithm>

#include "base/logging/log.h"
#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::Op;
using schemas::Row;
using Match = RowMapper::Match;
using Need = TableState::Need;

constexpr size_t kBatchBytes = 12 << 20;
constexpr size_t kMaxMisfits = 1000;

}  // namespace

Result<bool> Applier::apply(const Step& step) {
  step_ = step;
  needs_alone_ = batch_in_order_ = false;
  culprit_.reset();
  feeds_.clear();
  batch_.clear();
  change_history_.reset();
  if (step.history != nullptr) change_history_.emplace(*step.history, writer_.source);
  const Result<> applied = apply_records();
  // Whatever went wrong, the caller needs the target to itself again.
  const Result<> finished = await_target();
  WT_TRY(applied);
  WT_TRY(finished);
  return !needs_alone_;
}

Result<> Applier::apply_records() {
  while (!needs_alone_) {
    WT_ASSIGN(const MergedReader::Record* record, reader_.next());
    if (record == nullptr) break;
    WT_TRY(take(*record));
    if (batch_.bytes() >= kBatchBytes) WT_TRY(hand_off());
  }
  if (needs_alone_) return {};
  for (const auto& [topic, feed] : feeds_) {
    if (feed.misfits.empty()) continue;
    culprit_ = {*topic};
    return base::Failure(feed.misfits.begin()->second);
  }
  return flush();
}

Result<> Applier::require(ManagedTable& kept, Need need, const std::string& reason) {
  if (kept.state.need >= need) return {};
  if (!step_.alone) {
    needs_alone_ = true;
    return {};
  }
  WT_TRY(await_target());
  kept.state.require(need, reason, false);
  return managed_tables_.record(kept);
}

Result<> Applier::follow_version(Feed& feed, int32_t version) {
  ManagedTable& kept = *feed.kept;
  // Changes fold by their events' keys, which two versions may spell differently.
  if (feed.version != nullptr) WT_TRY(flush());
  WT_ASSIGN(feed.version, reader_.schemas().get(kept.table->topic, version));
  feed.mapper.reset();
  if (!schemas::keeps_rows(*feed.version, kept.state.shape)) return {};
  WT_ASSIGN(const std::optional<rules::Rule> filter, writer_.options.filter_for(writer_.source, *feed.version));
  Result<RowMapper> mapper = RowMapper::make(*feed.version, *kept.table, filter ? &*filter : nullptr);
  // The filter may be about a column that the table did not have yet.
  if (!mapper && !filter->check(*reader_.schemas().latest(kept.table->topic))) return base::Failure(mapper.error());
  if (mapper) feed.mapper = *std::move(mapper);
  return {};
}

Result<LoggedChange> Applier::decode(const Feed& feed, const MergedReader::Record& record) {
  base::Arena& arena = batch_.arena();
  const stream::Message& message = record.message;
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(message.value(), *feed.version, arena));
  LoggedChange change{feed.version, record.stamp, arena.copy(message.key()), {}, event.before, event.after};
  const Op op = record.stamp.op;
  if (op != Op::kTruncate && !(op == Op::kDelete ? event.before : event.after)) {
    return base::fail("event {} in topic {} has no row", event.id, *record.topic);
  }
  if (record.stamp.key_change && op == Op::kInsert) {
    change.old_key = arena.copy(message.header(schemas::kOldKeyHeader).value_or(""));
    const std::string_view old_row = message.header(schemas::kOldRowHeader).value_or(change.old_key);
    WT_ASSIGN(change.before, decoder_.decode_row(old_row, *feed.version, arena));
  }
  const bool only_adds = (op == Op::kRead || op == Op::kInsert) && !record.stamp.key_change && !record.stamp.resync;
  if (change_history_ || (feed.kept->table->keeps_deleted() && !only_adds)) read_commit(message.value(), change, arena);
  return change;
}

Result<> Applier::take(const MergedReader::Record& record) {
  const schemas::Stamp& stamp = record.stamp;
  Feed& feed = feeds_[record.topic];
  if (feed.kept == nullptr) feed.kept = managed_tables_.find(*record.topic);
  if (feed.version == nullptr || feed.version->version != stamp.schema_version)
    WT_TRY(follow_version(feed, stamp.schema_version));
  // The two halves of a keyless row's change have nothing to do with each other.
  const bool moves = stamp.key_change && !feed.version->keyless();
  if (!step_.alone && (moves || stamp.op == Op::kTruncate)) needs_alone_ = true;
  // The insert that follows a key change's delete carries both halves.
  if (needs_alone_ || stamp.repeats_truncate() || (moves && stamp.op == Op::kDelete)) return {};

  ManagedTable& kept = *feed.kept;
  if (!feed.mapper) WT_TRY(require(kept, Need::kAll, "the log has changes of another shape than the table's"));
  if (kept.state.need == Need::kAll && stamp.op != Op::kTruncate && !change_history_) return {};
  WT_ASSIGN(const LoggedChange change, decode(feed, record));
  if (stamp.op == Op::kTruncate) return truncate(feed, change, record.message.offset());
  const bool witnessed = writer_.options.shards == 1 || kept.state.undivided || record.message.partition() == 0;
  return change_row(feed, change, witnessed);
}

Result<> Applier::truncate(Feed& feed, const LoggedChange& change, int64_t offset) {
  ManagedTable& kept = *feed.kept;
  if (change_history_) WT_TRY(change_history_->append(change, false, batch_));
  if (!feed.mapper || (change.stamp.resync ? offset < kept.state.not_before : kept.state.need == Need::kAll)) return {};
  feed.misfits.clear();
  kept.sentinels.clear();
  if (change.stamp.resync) return start_recopy(kept);
  WT_ASSIGN(const Row row, feed.mapper->mark(change.time, batch_.arena()));
  batch_.add({.kind = Change::Kind::kTruncate, .table = &*kept.table, .row = row});
  return {};
}

Result<> Applier::start_recopy(ManagedTable& kept) {
  WT_TRY(flush());
  const Table& table = *kept.table;
  const RowSql sql(target_.dialect(), table);
  WT_TRY(target_.touch(table, Target::Use::kWriteWhileCopying));
  WT_ASSIGN(const bool has_rows, target_.has_rows(sql.any(sql.current())));
  TableState& state = kept.state;
  const bool sweeps = has_rows && !table.keyless();
  if (has_rows && !sweeps) WT_TRY(target_.run_one(sql.discard_all()));
  if (sweeps) WT_TRY(target_.create_ledger(*kept.ledger, table));
  if (!sweeps && state.sweeping) WT_TRY(target_.drop_ledger(kept.ledger->name));
  state.sweeping = sweeps;
  state.need = Need::kNothing;
  state.reason.clear();
  state.urgent = state.requested = false;
  state.repaired_at = {};
  return managed_tables_.record(kept);
}

Result<> Applier::sweep(ManagedTable& kept) {
  const Table& table = *kept.table;
  base::Arena arena;
  const std::string now = time_text(base::unix_ms());
  WT_ASSIGN(const RowMapper mapper, RowMapper::make(kept.state.shape, table, nullptr));
  WT_ASSIGN(const Row row, mapper.mark(now, arena));
  WT_TRY(target_.touch(table, Target::Use::kWriteWhileCopying));
  WT_ASSIGN(const int64_t gone, target_.run_join(RowSql(target_.dialect(), table).sweep(*kept.ledger, row)));
  if (gone > 0) {
    base::log_info("sink {}: removed {} rows of {} that the source no longer has", writer_.spec.name, gone,
                   name_text(table.name));
  }
  kept.state.sweeping = false;
  WT_TRY(target_.drop_ledger(kept.ledger->name));
  return managed_tables_.record(kept);
}

Result<> Applier::change_row(Feed& feed, const LoggedChange& change, bool witnessed) {
  ManagedTable& kept = *feed.kept;
  const schemas::Stamp& stamp = change.stamp;
  const bool filtered = !kept.state.filter.empty();
  Match before = change.before || stamp.op == Op::kUpdate ? Match::kYes : Match::kNo;
  Match after = change.after ? Match::kYes : Match::kNo;
  if (filtered && before == Match::kYes) {
    WT_ASSIGN(before, feed.mapper && change.before ? feed.mapper->test(*change.before) : Match::kUnknown);
  }
  if (filtered && after == Match::kYes) {
    WT_ASSIGN(after, feed.mapper ? feed.mapper->test(*change.after, change.before) : Match::kUnknown);
  }
  if (change_history_ && (before != Match::kNo || after != Match::kNo))
    WT_TRY(change_history_->append(change, after != Match::kYes, batch_));
  if (kept.state.need == Need::kAll || needs_alone_) return {};

  if (after == Match::kUnknown) return require(kept, Need::kRows, "an update left out a value that `where` needs");
  if (after == Match::kYes) return write_row(feed, change, before, witnessed);
  // A copy without a truncate brings values that no change has, so the target may have a row that does not match them.
  const bool may_be_there = before != Match::kNo || (stamp.copying && (stamp.resync || change.before));
  if (!kept.table->keyless() && may_be_there)
    return remove_row(feed, change, stamp.key_change ? change.old_key : change.key);
  if (kept.table->keyless() && stamp.op == Op::kDelete && before == Match::kYes)
    return remove_row(feed, change, change.key);
  return {};
}

Result<> Applier::remove_row(Feed& feed, const LoggedChange& change, std::string_view key) {
  if (const auto misfit = feed.misfits.find(key); misfit != feed.misfits.end()) feed.misfits.erase(misfit);
  // Those may be of any partition, so all shards must learn that they no longer count.
  if (!step_.alone && feed.kept->sentinels.has_borrowed()) needs_alone_ = true;
  feed.kept->sentinels.removed(key);
  WT_ASSIGN(const std::optional<Row> row,
            feed.mapper->map_removal(change.before ? *change.before : *change.after, change.time, batch_.arena()));
  if (!row) return {};
  batch_.add({.kind = Change::Kind::kDelete,
              .table = &*feed.kept->table,
              .key = key,
              .old_row = *row,
              .copying = change.stamp.copying});
  return {};
}

Result<> Applier::write_row(Feed& feed, const LoggedChange& logged, Match before, bool witnessed) {
  ManagedTable& kept = *feed.kept;
  const Table& table = *kept.table;
  const schemas::Stamp& stamp = logged.stamp;
  if (table.keyless() && stamp.op == Op::kUpdate) return {};
  const bool moves = stamp.key_change && !table.keyless();
  const bool whole = is_whole(*logged.after);
  base::Arena& arena = batch_.arena();
  Result<Row> row = feed.mapper->map(*logged.after, arena);
  if (!feed.misfits.empty() || !row) {
    if (whole && !table.keyless()) feed.misfits.erase(std::string(logged.key));
    const auto old = moves ? feed.misfits.find(logged.old_key) : feed.misfits.end();
    if (row && !whole && old != feed.misfits.end()) row = base::Failure(old->second);
    if (moves && (!row || old != feed.misfits.end())) WT_TRY(remove_row(feed, logged, logged.old_key));
    if (!row && feed.misfits.size() == kMaxMisfits) {
      culprit_ = {table.topic};
      return base::Failure(feed.misfits.begin()->second);
    }
    if (!row && (table.keyless() || !feed.misfits.contains(logged.key))) feed.misfits.emplace(logged.key, row.error());
    if (feed.misfits.contains(logged.key)) return {};
  }
  Change change{.kind = stamp.op == Op::kUpdate ? Change::Kind::kUpdate : Change::Kind::kInsert,
                .table = &table,
                .key = logged.key,
                .row = *row,
                .copying = stamp.copying};
  if (moves) {
    kept.sentinels.removed(logged.old_key);
    WT_ASSIGN(const std::optional<Row> old_row, feed.mapper->map_removal(*logged.before, logged.time, arena));
    change.kind = old_row ? Change::Kind::kMove : Change::Kind::kUpdate;
    change.old_key = logged.old_key;
    change.old_row = old_row.value_or(Row());
    if (!whole && stamp.position.lsn < kept.state.repaired_at)
      WT_TRY(require(kept, Need::kRows, "a key changed while a repair was ahead of the stream"));
  }
  if (!whole && before != Match::kYes) {
    // If the row has only now come to match, the target lacks its other values, and no copy is going to bring them.
    change.copying = false;
    batch_in_order_ = true;
  }
  if (kept.state.sweeping) {
    const std::span<schemas::Cell> key = arena.copy(row->first(table.key.size()));
    for (size_t i = 0; i < key.size(); ++i) key[i] = change.row[table.key[i]];
    change.ledger = &*kept.ledger;
    batch_.add({.table = change.ledger, .key = change.key, .row = key});
  }
  if (whole && witnessed) kept.sentinels.written(change.key, table, change.row);
  batch_.add(change);
  return {};
}

Result<> Applier::settle(const Result<BatchWriter::Missing>& written) {
  if (!written) {
    if (const auto& rejection = rows_.rejection()) culprit_ = {rejection->table->topic, rejection->fault};
    return base::Failure(written.error());
  }
  for (const Table* table : *written) {
    WT_TRY(require(*managed_tables_.find(table->topic), Need::kRows,
                   "the target lacks a row that the source has updated"));
  }
  return {};
}

Result<> Applier::await_target() { return applying_.valid() ? settle(applying_.take()) : Result<>(); }

Result<> Applier::hand_off() {
  WT_TRY(await_target());
  std::swap(batch_, handed_off_);
  batch_.clear();
  const bool in_order = std::exchange(batch_in_order_, false) || step_.in_order;
  applying_ = decltype(applying_)::start([this, in_order] { return rows_.write(handed_off_, in_order); });
  return {};
}

Result<> Applier::flush() {
  WT_TRY(await_target());
  const bool in_order = std::exchange(batch_in_order_, false) || step_.in_order;
  if (!batch_.changes().empty()) WT_TRY(settle(rows_.write(batch_, in_order)));
  batch_.clear();
  return {};
}

}  // namespace sinks::database
