#include "connectors/postgres/change_writer.h"

#include <algorithm>

#include "connectors/postgres/partition_move.h"
#include "connectors/postgres/tables/presumed_values.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Cell;
using schemas::Event;
using schemas::Op;
using schemas::Row;

/// The position of a lent row (see Chunk::start_lending()) is between two messages, after all the events of the first.
constexpr uint32_t kLentSub = 0xFFFF;
/// Likewise for the insert of a new table's row that the stream has not had.
constexpr uint32_t kFirstRowSub = 0xFFFE;

/// An event that gives `row` just before `change`.
Event event_before(const Event& change, uint32_t sub, Op op, Row row) {
  const schemas::Position& at = change.stamp.position;
  return {
      {.position = {at.generation, at.lsn, at.ordinal - 1, sub}, .op = op, .copying = true, .resync = op == Op::kRead},
      std::nullopt,
      row,
      change.xid,
      change.commit_ms};
}

std::span<Cell> masked(Projection& projection, std::span<Cell> row) {
  return row.empty() || projection.changes_nothing() ? row : projection.apply(row);
}

bool is_whole(Row row) { return std::ranges::all_of(row, &Cell::known); }

/// Leaves in `before` what the stream says of the old row. False if that is too little to tell which row it was.
bool find_old_row(const RowChange& change, const schemas::TableSchema& sent, bool whole, std::vector<Cell>& before) {
  if (change.old_row && whole) {
    before.assign(change.old_row->begin(), change.old_row->end());
    if (sent.keyless()) return std::ranges::all_of(before, &Cell::known);
  } else {
    // PostgreSQL sends the old key only if it changed or is large.
    before.assign(sent.columns.size(), Cell());
    for (const size_t column : sent.key) before[column] = (change.old_row ? *change.old_row : *change.new_row)[column];
  }
  return !sent.keyless() &&
         std::ranges::all_of(sent.key, [&](size_t column) { return before[column].state == Cell::State::kText; });
}

KeyValues key_of(Row row, const schemas::TableSchema& sent) {
  KeyValues key;
  for (const size_t column : sent.key) key.emplace_back(row[column].text);
  return key;
}

/// A value that is not known counts as unchanged.
bool changes_record_key(const schemas::TableSchema& shape, const Event& update) {
  return update.before && std::ranges::any_of(shape.record_key, [&](size_t column) {
           const Cell& before = (*update.before)[column];
           const Cell& after = (*update.after)[column];
           return before.known() && after.known() && !is_same_value(shape.columns[column], before, after);
         });
}

/// What an update leaves out of the new row is as it was in the old one.
void fill_unchanged(std::span<Cell> after, Row before) {
  for (size_t column = 0; column < std::min(after.size(), before.size()); ++column) {
    if (!after[column].known()) after[column] = before[column];
  }
}

}  // namespace

Result<> ChangeWriter::take(std::string_view message, schemas::Lsn lsn) {
  wal_.lsn = lsn;
  WT_ASSIGN(Message parsed, parser_.parse(message));
  if (auto* change = std::get_if<RowChange>(&parsed)) return take_row(*change);
  // The stream describes the table and the partition again before the first insert into that partition.
  const auto* described = std::get_if<Relation>(&parsed);
  const bool may_be_within_move =
      held_ && (described != nullptr
                    ? described->oid != held_->relation || *described == bindings_.at(held_->relation).relation
                    : std::holds_alternative<Ignored>(parsed) || std::holds_alternative<LogicalMessage>(parsed));
  if (!may_be_within_move) WT_TRY(write_held_delete());
  if (const auto* truncate = std::get_if<Truncate>(&parsed)) return write_truncate(*truncate);
  if (const auto* logical = std::get_if<LogicalMessage>(&parsed)) return take_message(*logical);
  if (const auto* begin = std::get_if<Begin>(&parsed)) {
    if (wal_.previous_commit_end == schemas::Lsn()) wal_.previous_commit_end = stream_position_.reached();
    wal_.commit_us = begin->commit_us;
    wal_.origin.clear();
    begin_lsn_ = lsn;
    messages_ = 0;
    return stream_position_.begin(*begin);
  }
  if (const auto* commit = std::get_if<Commit>(&parsed)) {
    wal_.previous_commit_end = commit->end_lsn;
    if (stream_position_.transaction()) WT_TRY(end_transaction());
    return stream_position_.commit(commit->end_lsn);
  }
  if (auto* origin = std::get_if<ReplicationOrigin>(&parsed)) {
    wal_.origin = std::move(origin->name);
    wal_.origin_lsn = origin->lsn;
  }
  if (auto* relation = std::get_if<Relation>(&parsed)) {
    // Routing waits for the first row, since the stream also describes a partition whose rows it sends under the root
    // table.
    described_ = relation->oid;
    last_described_ = relation->name;
    Binding& binding = bindings_[relation->oid];
    binding.relation = std::move(*relation);
    binding.routed = false;
  }
  return {};
}

Result<ChangeWriter::Binding*> ChangeWriter::binding_of(Oid relation) {
  const auto found = bindings_.find(relation);
  if (found == bindings_.end() || !stream_position_.transaction()) {
    return base::fail("PostgreSQL sent a change of relation {} out of order", relation);
  }
  stream_position_.count_change();
  Binding& binding = found->second;
  const Oid partition = std::exchange(described_, 0);
  const bool in_partition = partition != 0 && partition != relation;
  if (in_partition) {
    bindings_.at(partition).relation.full_identity ? void(binding.plain_partitions.erase(partition))
                                                   : void(binding.plain_partitions.insert(partition));
  }
  if (stream_position_.is_retracing()) return nullptr;
  const Begin& transaction = *stream_position_.transaction();
  const bool is_stale =
      binding.route ? binding.route->table->schema() != binding.route->shape : binding.routed_at != tables_.revision();
  const bool has_expired =
      binding.route && binding.route->is_for_replay && writer_.has_replayed(transaction.commit_lsn);
  if (!binding.routed || is_stale || has_expired) {
    WT_ASSIGN(binding.route, router_.route(binding.relation, transaction, position()));
    binding.routed = true;
    binding.routed_at = tables_.revision();
  }
  if (!binding.route) return nullptr;
  Table& table = *binding.route->table;
  if (in_partition) WT_TRY(router_.check_partition(table, partition, transaction));
  return table.is_blocked() || transaction.commit_lsn < table.blocked_until ? nullptr : &binding;
}

schemas::Position ChangeWriter::position() const {
  return writer_.position(stream_position_.transaction()->commit_lsn, stream_position_.ordinal());
}

Event ChangeWriter::start_event(const Table& table, Op op, schemas::Position position) const {
  Event event = start_event(op, position);
  event.stamp.copying = table.progress.incomplete();
  return event;
}

Event ChangeWriter::start_event(Op op, schemas::Position position) const {
  const Begin& transaction = *stream_position_.transaction();
  return {.stamp = {.position = position, .op = op},
          .xid = transaction.xid,
          .commit_ms = transaction.commit_ms,
          .wal = &wal_};
}

Result<> ChangeWriter::write(Table& table, const Event& event, std::string_view key,
                             std::span<const schemas::Header> links) {
  const int32_t partition = schemas::partition_for(key, table.log->partitions());
  return writer_.write(*table.log, partition, *table.schema(), event, key, links);
}

Result<> ChangeWriter::take_row(RowChange& change) {
  // Triggers can write to other tables between the halves of a move.
  const auto follows_held = [&] { return held_ && held_->relation == change.relation; };
  if (follows_held() && change.op != Op::kInsert) WT_TRY(write_held_delete());
  WT_ASSIGN(Binding* const binding, binding_of(change.relation));
  if (binding == nullptr) return follows_held() ? write_held_delete() : Result<>();
  std::optional<Route>& route = binding->route;
  for (const auto& row : {change.old_row, change.new_row}) {
    if (row && row->size() != route->sent.columns.size()) {
      return base::fail("PostgreSQL sent a row that does not have the columns of table {}", route->table->name.text());
    }
  }
  if (!change.binary.empty()) WT_TRY(router_.print_binary(binding->relation, *route, change));
  if (!route->enums.empty())
    WT_TRY(router_.follow_labels(binding->relation, *stream_position_.transaction(), position(), route, change));
  if (!route) return write_held_delete();
  const std::span<Cell> sent_row = change.new_row.value_or(std::span<Cell>());
  if (change.op == Op::kInsert) router_.count_insert(*route->table);
  if (follows_held()) {
    WT_ASSIGN(const bool is_move, completes_move(*route, sent_row));
    if (is_move) {
      const HeldDelete held = *std::exchange(held_, std::nullopt);
      before_.assign(held.before.rows[0].begin(), held.before.rows[0].end());
      wal_.full_identity = held.full_identity;
      return write_row(*route, Op::kUpdate, position(), sent_row);
    }
    WT_TRY(write_held_delete());
  }
  const bool may_move = change.op == Op::kDelete && route->table->facts && route->table->facts->partitioned;
  if (may_move) WT_TRY(write_held_delete());
  WT_ASSIGN(const bool is_identified, take_old_row(*binding, change));
  if (!is_identified) return {};
  if (change.op != Op::kInsert && route->table->unpublished) route->table->unpublished->count_streamed(change.op);
  if (!may_move) return write_row(*route, change.op, position(), sent_row);
  held_.emplace(HeldDelete{change.relation, position(), wal_.lsn, wal_.full_identity}).before.add(before_);
  return {};
}

Result<bool> ChangeWriter::take_old_row(Binding& binding, const RowChange& change) {
  const Route& route = *binding.route;
  Table& table = *route.table;
  before_.clear();
  const bool all_full_by_now = !binding.plain_partitions.empty() && table.facts && table.facts->schema.has_old_rows &&
                               !tables_.has_scanned_past(stream_position_.transaction()->xid);
  if (all_full_by_now) binding.plain_partitions.clear();
  // A keyless table with such a partition is unpublished, and copied again later in any case.
  wal_.full_identity = binding.relation.full_identity && (binding.plain_partitions.empty() || route.sent.keyless());
  if (change.op == Op::kInsert || find_old_row(change, route.sent, wal_.full_identity, before_)) return true;
  if (table.progress.is_running(CopyProgress::Kind::kLog) && table.progress.copy->announce) {
    WT_TRY(tables_.start_repair(table, {Repair::kReplace}));
  } else {
    WT_TRY(tables_.start_repair(
        table, {Repair::kReplace, "some of its changes came without the row's identity", true, {}, true},
        stream_position_.transaction()->commit_ms));
  }
  return false;
}

Result<> ChangeWriter::write_held_delete() {
  if (!held_) return {};
  const HeldDelete held = *std::exchange(held_, std::nullopt);
  std::optional<Route>& route = bindings_.at(held.relation).route;
  // Without a route, the table's changes are being left out, and it is copied again.
  if (!route) return {};
  before_.assign(held.before.rows[0].begin(), held.before.rows[0].end());
  const schemas::Lsn next = std::exchange(wal_.lsn, held.lsn);
  wal_.full_identity = held.full_identity;
  WT_TRY(write_row(*route, Op::kDelete, held.position, {}));
  wal_.lsn = next;
  return {};
}

Result<bool> ChangeWriter::completes_move(Route& route, std::span<Cell> sent_row) {
  Table& table = *route.table;
  if (!table.facts) return false;
  before_.assign(held_->before.rows[0].begin(), held_->before.rows[0].end());
  const std::span<Cell> before = masked(route.old_rows, before_);
  old_key_.clear();
  table.encoder->append_key(old_key_, before);
  WT_TRY(store_access_.recall(table, old_key_, held_->position, before));
  const Row after = masked(route.new_rows, sent_row);
  if (route.outbox != nullptr) return is_outbox_move(*table.facts, *route.shape, route.outbox->id, before, after);
  return is_partition_move(*table.facts, *route.shape, before, after);
}

Result<> ChangeWriter::write_row(Route& route, Op op, schemas::Position position, std::span<Cell> sent_row) {
  if (route.outbox != nullptr) return write_outbox(route, op, position, sent_row);
  Table& table = *route.table;
  fill_unchanged(sent_row, before_);
  const std::span<Cell> after = masked(route.new_rows, sent_row);
  WT_TRY(write_change(route, start_event(table, op, position), masked(route.old_rows, before_), after));
  if (op == Op::kUpdate && old_key_ != new_key_ && table.progress.copy && !is_whole(after))
    copier_.on_key_change(table, key_of(before_, route.sent), key_of(sent_row, route.sent));
  return {};
}

Result<> ChangeWriter::write_change(const Route& route, Event event, std::span<Cell> before, std::span<Cell> after) {
  Table& table = *route.table;
  const Op op = event.stamp.op;
  const schemas::Position position = event.stamp.position;
  old_key_.clear();
  new_key_.clear();
  if (op != Op::kInsert) table.encoder->append_key(old_key_, event.before.emplace(before));
  if (op != Op::kDelete) table.encoder->append_key(new_key_, event.after.emplace(after));
  // The copier gets only the values that the database sent, not those from the row store, since the copy is what
  // corrects the row store.
  if (copier_.observe(table, {event.xid, route.shape, old_key_, new_key_, after}, before)) {
    WT_TRY(writer_.write(table.copy_log(), schemas::partition_for(old_key_, table.log->partitions()), *route.shape,
                         event_before(event, kLentSub, Op::kRead, before), old_key_));
  }
  const schemas::FormatTraits& format = writer_.format_traits();
  if (format.needs_wal_rows) {
    wal_.before.assign(before.begin(), before.end());
    wal_.after.assign(after.begin(), after.end());
  }
  if (table.stored()) {
    if (op != Op::kInsert) WT_TRY(complete_old_row(route, event, before));
    fill_unchanged(after, before);
    if (op != Op::kInsert && old_key_ != new_key_) WT_TRY(store_access_.forget(table, old_key_, position, before));
    if (op == Op::kInsert) WT_TRY(store_access_.remember_new(table, new_key_, position, after));
    if (op == Op::kUpdate) WT_TRY(store_access_.remember(table, new_key_, position, after));
  }
  if (table.progress.first_rows_are_inserts) WT_TRY(insert_first(table, event));
  if (op == Op::kUpdate && !format.splits_key_changes &&
      (old_key_ != new_key_ || changes_record_key(*route.shape, event)))
    return write_key_change(table, event);
  return write(table, event, event.after ? new_key_ : old_key_);
}

Result<> ChangeWriter::complete_old_row(const Route& route, Event& event, std::span<Cell> before) {
  using Recalled = RowStoreAccess::Recalled;
  Table& table = *route.table;
  const bool may_presume =
      table.progress.row_store.presumption.columns.empty() || !old_rows_.can_find(table, event.xid);
  WT_ASSIGN(const Recalled recalled, store_access_.recall(table, old_key_, event.stamp.position, before, may_presume));
  if (recalled == Recalled::kNothing && is_key_presumed(table)) WT_TRY(tables_.start_repair(table, converted_key()));
  if (recalled != Recalled::kRow && old_rows_.can_find(table, event.xid)) {
    old_rows_.find(table, event.xid, key_of(before_, route.sent), before);
  } else if (table.progress.is_early) {
    event.stamp.early = !is_whole(before);
  }
  return {};
}

Result<> ChangeWriter::insert_first(Table& table, Event& event) {
  FirstRows& rows = table.first_rows;
  const bool is_lacking = event.before && !table.schema()->keyless() && rows.is_known_to_lack(old_key_);
  if (event.before) rows.remove(old_key_);
  if (event.after) rows.add(new_key_);
  if (!is_lacking) return {};
  if (is_whole(*event.before))
    return write(table, event_before(event, kFirstRowSub, Op::kInsert, *event.before), old_key_);
  if (old_key_ == new_key_ && is_whole(*event.after)) {
    event.stamp.op = Op::kInsert;
    event.stamp.early = false;
    event.before.reset();
  }
  return {};
}

Result<> ChangeWriter::write_key_change(Table& table, Event event) {
  const Row after = *event.after;
  old_row_.clear();
  table.encoder->append_row(old_row_, *event.before);

  std::string from;
  std::string to;
  table.encoder->append_record_key(from, *event.before);
  table.encoder->append_record_key(to, after);
  std::vector<schemas::Header> to_new;
  std::vector<schemas::Header> to_old;
  // Two halves under one record key are in order as they are, and need not name each other.
  if (from != to) {
    to_new.push_back({schemas::kNewKeyHeader, to});
    to_old.push_back({schemas::kOldKeyHeader, from});
  }
  to_old.push_back({schemas::kOldRowHeader, old_row_});
  if (old_key_ == new_key_) to_old.push_back(to_new.emplace_back(schemas::Header{schemas::kSameRowHeader, ""}));
  event.stamp.key_change = true;
  event.stamp.op = Op::kDelete;
  event.after.reset();
  WT_TRY(write(table, event, old_key_, to_new));
  event.stamp.op = Op::kInsert;
  event.stamp.position.sub = 1;
  event.before.reset();
  event.after = after;
  return write(table, event, new_key_, to_old);
}

Result<> ChangeWriter::write_truncate(const Truncate& truncate) {
  described_ = 0;
  for (const Oid relation : truncate.relations) {
    WT_ASSIGN(Binding* const binding, binding_of(relation));
    if (binding == nullptr) continue;
    Table& table = *binding->route->table;
    tables_.on_truncate(table, stream_position_.transaction()->xid);
    if (table.schema()->is_outbox) continue;
    const Event event = start_event(table, Op::kTruncate, position());
    copier_.observe(table, {event.xid, table.schema()}, {});
    if (table.stored()) table.progress.row_store.floor = std::max(table.progress.row_store.floor, event.stamp.position);
    if (table.progress.first_rows_are_inserts) table.first_rows.begin();
    WT_TRY(writer_.write_to_all(*table.log, *table.schema(), event));
  }
  return {};
}

}  // namespace connectors::postgres
