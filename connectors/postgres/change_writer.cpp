#include "connectors/postgres/change_writer.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Cell;
using schemas::Event;
using schemas::Op;
using schemas::Row;

/// The position of a lent row (see Chunk::start_lending()) is between two messages, after all the events of the first.
constexpr uint32_t kLentSub = 0xFFFF;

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
  if (auto* change = std::get_if<RowChange>(&parsed)) return write_row(*change);
  if (const auto* truncate = std::get_if<Truncate>(&parsed)) return write_truncate(*truncate);
  if (const auto* begin = std::get_if<Begin>(&parsed)) {
    if (wal_.previous_commit_end == schemas::Lsn()) wal_.previous_commit_end = stream_position_.reached();
    wal_.commit_us = begin->commit_us;
    wal_.origin.clear();
    return stream_position_.begin(*begin);
  }
  if (const auto* commit = std::get_if<Commit>(&parsed)) {
    wal_.previous_commit_end = commit->end_lsn;
    if (stream_position_.transaction()) WT_TRY(router_.end_transaction(*stream_position_.transaction()));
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
  if (!binding.routed || is_stale) {
    WT_ASSIGN(binding.route, router_.route(binding.relation, transaction));
    binding.routed = true;
    binding.routed_at = tables_.revision();
  }
  if (!binding.route) return nullptr;
  Table& table = *binding.route->table;
  if (in_partition) WT_TRY(router_.check_partition(table, partition, transaction));
  return table.is_blocked() || transaction.commit_lsn < table.blocked_until ? nullptr : &binding;
}

Event ChangeWriter::start_event(const Table& table, Op op) const {
  const Begin& transaction = *stream_position_.transaction();
  return {.stamp = {.position = writer_.position(transaction.commit_lsn, stream_position_.ordinal()),
                    .op = op,
                    .copying = table.progress.incomplete()},
          .xid = transaction.xid,
          .commit_ms = transaction.commit_ms,
          .wal = &wal_};
}

Result<> ChangeWriter::write(Table& table, const Event& event, std::string_view key,
                             std::span<const schemas::Header> links) {
  const int32_t partition = schemas::partition_for(key, table.log->partitions());
  return writer_.write(*table.log, partition, *table.schema(), event, key, links);
}

Result<> ChangeWriter::write_row(RowChange& change) {
  WT_ASSIGN(Binding* const binding, binding_of(change.relation));
  if (binding == nullptr) return {};
  Route& route = *binding->route;
  for (const auto& row : {change.old_row, change.new_row}) {
    if (row && row->size() != route.sent.columns.size()) {
      return base::fail("PostgreSQL sent a row that does not have the columns of table {}", route.table->name.text());
    }
  }
  if (!change.binary.empty()) WT_TRY(router_.print_binary(binding->relation, route, change));
  before_.clear();
  Table& table = *route.table;
  if (change.op == Op::kInsert) router_.count_insert(table);
  const bool all_full_by_now = !binding->plain_partitions.empty() && table.facts && table.facts->schema.has_old_rows &&
                               !tables_.has_scanned_past(stream_position_.transaction()->xid);
  if (all_full_by_now) binding->plain_partitions.clear();
  // A keyless table with such a partition is unpublished, and copied again later in any case.
  const bool whole = binding->relation.full_identity && (binding->plain_partitions.empty() || route.sent.keyless());
  wal_.full_identity = whole;
  if (change.op != Op::kInsert && !find_old_row(change, route.sent, whole, before_)) {
    if (table.progress.copy && table.progress.copy->announce) return tables_.start_repair(table, {Repair::kReplace});
    return tables_.start_repair(
        table, {Repair::kReplace, "some of its changes came without the row's identity", true, {}, true},
        stream_position_.transaction()->commit_ms);
  }
  const std::span<Cell> sent_row = change.new_row.value_or(std::span<Cell>());
  fill_unchanged(sent_row, before_);
  const auto mask = [](Projection& projection, std::span<Cell> row) {
    return row.empty() || projection.changes_nothing() ? row : projection.apply(row);
  };
  const std::span<Cell> after = mask(route.new_rows, sent_row);
  WT_TRY(write_change(route, change.op, mask(route.old_rows, before_), after));
  const bool moved = change.op == Op::kUpdate && old_key_ != new_key_;
  if (moved && table.progress.copy && !std::ranges::all_of(after, &Cell::known)) {
    copier_.on_key_change(table, key_of(before_, route.sent), key_of(sent_row, route.sent));
  }
  return {};
}

Result<> ChangeWriter::write_change(const Route& route, Op op, std::span<Cell> before, std::span<Cell> after) {
  Table& table = *route.table;
  Event event = start_event(table, op);
  const schemas::Position position = event.stamp.position;
  old_key_.clear();
  new_key_.clear();
  if (op != Op::kInsert) table.encoder->append_key(old_key_, event.before.emplace(before));
  if (op != Op::kDelete) table.encoder->append_key(new_key_, event.after.emplace(after));
  // The copier gets only the values that the database sent, not those from the row store, since the copy is what
  // corrects the row store.
  if (copier_.observe(table, {event.xid, route.shape, old_key_, new_key_, after}, before)) {
    const schemas::Position earlier{position.generation, position.lsn, position.ordinal - 1, kLentSub};
    WT_TRY(write(table,
                 {{.position = earlier, .op = Op::kRead, .copying = true, .resync = true},
                  std::nullopt,
                  before,
                  event.xid,
                  event.commit_ms},
                 old_key_));
  }
  const schemas::FormatTraits& format = writer_.format_traits();
  if (format.needs_wal_rows) {
    wal_.before.assign(before.begin(), before.end());
    wal_.after.assign(after.begin(), after.end());
  }
  if (table.stored()) {
    if (op != Op::kInsert) WT_TRY(store_access_.recall(table, route.missing_values, old_key_, position, before));
    fill_unchanged(after, before);
    if (op != Op::kInsert && old_key_ != new_key_) WT_TRY(store_access_.remember(table, old_key_, position, {}));
    if (op == Op::kInsert) WT_TRY(store_access_.remember_new(table, new_key_, position, after));
    if (op == Op::kUpdate) WT_TRY(store_access_.remember(table, new_key_, position, after));
  }
  if (op == Op::kUpdate && old_key_ != new_key_ && !format.splits_key_changes) return write_key_change(table, event);
  return write(table, event, event.after ? new_key_ : old_key_);
}

Result<> ChangeWriter::write_key_change(Table& table, Event event) {
  const Row after = *event.after;
  old_row_.clear();
  table.encoder->append_row(old_row_, *event.before);

  event.stamp.key_change = true;
  event.stamp.op = Op::kDelete;
  event.after.reset();
  const schemas::Header to_new[] = {{schemas::kNewKeyHeader, new_key_}};
  WT_TRY(write(table, event, old_key_, to_new));

  event.stamp.op = Op::kInsert;
  event.stamp.position.sub = 1;
  event.before.reset();
  event.after = after;
  const schemas::Header to_old[] = {{schemas::kOldKeyHeader, old_key_}, {schemas::kOldRowHeader, old_row_}};
  return write(table, event, new_key_, to_old);
}

Result<> ChangeWriter::write_truncate(const Truncate& truncate) {
  described_ = 0;
  for (const Oid relation : truncate.relations) {
    WT_ASSIGN(Binding* const binding, binding_of(relation));
    if (binding == nullptr) continue;
    Table& table = *binding->route->table;
    const Event event = start_event(table, Op::kTruncate);
    copier_.observe(table, {event.xid, table.schema()}, {});
    if (table.stored()) table.progress.row_store.floor = std::max(table.progress.row_store.floor, event.stamp.position);
    tables_.on_truncate(table, event.xid);
    WT_TRY(writer_.write_to_all(*table.log, *table.schema(), event));
  }
  return {};
}

}  // namespace connectors::postgres
