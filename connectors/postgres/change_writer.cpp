#include "connectors/postgres/change_writer.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Cell;
using schemas::Event;
using schemas::Op;
using schemas::Row;

bool knows_all(Row row, std::span<const size_t> columns) {
  return std::ranges::all_of(columns, [&](size_t column) { return row[column].known(); });
}

/// Leaves in `before` what is known of the old row, and gives the new row what it shares with that.
Result<> complete_rows(RowChange& change, const schemas::EventEncoder& encoder, std::vector<Cell>& before) {
  const schemas::TableSchema& schema = encoder.schema();
  for (const auto& row : {change.old_row, change.new_row}) {
    if (row && row->size() != schema.columns.size()) return base::fail("a row does not have its table's columns");
  }
  if (change.op == Op::kInsert) return {};
  if (schema.keyless() && !(change.old_row && schema.has_old_rows)) {
    return base::fail("a change came without the old row, and the table has no key");
  }
  if (change.old_row && schema.has_old_rows) {
    before.assign(change.old_row->begin(), change.old_row->end());
  } else {
    // PostgreSQL sends the old key only if it changed or is large.
    before.assign(schema.columns.size(), Cell());
    for (const size_t column : schema.key)
      before[column] = (change.old_row ? *change.old_row : *change.new_row)[column];
  }
  if (!knows_all(before, encoder.identity())) return base::fail("a change came without its key");
  for (size_t column = 0; change.new_row && column < before.size(); ++column) {
    if (!(*change.new_row)[column].known()) (*change.new_row)[column] = before[column];
  }
  return {};
}

}  // namespace

Result<> write_to_all_partitions(LogWriter& writer, Table& table, Event event) {
  for (int32_t partition = 0; partition < table.log->partitions(); ++partition) {
    event.stamp.position.sub = partition;
    WT_TRY(writer.write(*table.log, partition, *table.encoder, event, {}));
  }
  return {};
}

void ChangeWriter::take_keepalive(schemas::Lsn lsn) {
  if (!in_transaction()) reached_ = std::max(reached_, lsn);
}

Result<> ChangeWriter::take(std::string_view message) {
  WT_ASSIGN(Message parsed, parser_.parse(message));
  if (auto* change = std::get_if<RowChange>(&parsed)) return write_row(*change);
  if (const auto* truncate = std::get_if<Truncate>(&parsed)) return write_truncate(*truncate);
  if (const auto* begin = std::get_if<Begin>(&parsed)) {
    transaction_ = *begin;
    ordinal_ = 0;
  } else if (const auto* commit = std::get_if<Commit>(&parsed)) {
    transaction_.reset();
    reached_ = std::max(reached_, commit->end_lsn);
  } else if (auto* relation = std::get_if<Relation>(&parsed)) {
    // It is bound when a row comes, since a partition is described although its rows come under its root.
    described_ = relation->oid;
    Binding& binding = bindings_[relation->oid];
    if (binding.relation != *relation) binding = {std::move(*relation)};
  }
  return {};
}

Result<Table*> ChangeWriter::table_of(Oid relation) {
  const auto found = bindings_.find(relation);
  if (found == bindings_.end() || !in_transaction()) {
    return base::fail("PostgreSQL sent a change of relation {} out of order", relation);
  }
  Binding& binding = found->second;
  if (!binding.bound || (binding.table != nullptr && binding.table->schema() != binding.schema)) {
    WT_ASSIGN(binding.table, tables_.bind(binding.relation));
    binding.schema = binding.table == nullptr ? nullptr : binding.table->schema();
    binding.bound = true;
  }
  return binding.table;
}

Event ChangeWriter::start_event(const Table& table, Op op) const {
  return {.stamp = {.position = writer_.position(transaction_->commit_lsn, ordinal_),
                    .op = op,
                    .copying = table.progress.incomplete()},
          .xid = transaction_->xid,
          .commit_ms = transaction_->commit_ms};
}

Result<> ChangeWriter::write(Table& table, const Event& event, std::string_view key,
                             std::span<const base::kafka::Header> links) {
  const int32_t partition = base::kafka::partition_for(key, table.log->partitions());
  return writer_.write(*table.log, partition, *table.encoder, event, key, links);
}

Result<> ChangeWriter::write_row(RowChange& change) {
  ++ordinal_;
  WT_ASSIGN(Table* const table, table_of(change.relation));
  const Oid partition = std::exchange(described_, 0);
  if (table == nullptr) return {};
  if (partition != 0 && partition != change.relation) WT_TRY(tables_.check_partition(*table, partition));
  if (const Result<> completed = complete_rows(change, *table->encoder, before_); !completed) {
    return base::within(completed.error(), "table {}", table->name.text());
  }
  Event event = start_event(*table, change.op);
  old_key_.clear();
  new_key_.clear();
  if (change.op != Op::kInsert) table->encoder->append_key(old_key_, event.before.emplace(before_));
  if (change.new_row) table->encoder->append_key(new_key_, event.after.emplace(*change.new_row));
  tell_copy(*table, event.after.value_or(Row()));
  if (change.op == Op::kUpdate && old_key_ != new_key_) return write_key_change(*table, event);
  return write(*table, event, event.after ? new_key_ : old_key_);
}

Result<> ChangeWriter::write_key_change(Table& table, Event event) {
  const Row after = *event.after;
  if (table.progress.copy && !std::ranges::all_of(after, &Cell::known)) {
    KeyValues key;
    for (const size_t column : table.schema()->key) key.emplace_back(after[column].text);
    tables_.repair(table, table.progress.want(std::move(key)), "many of its keys changed during its copy");
    tables_.mark_changed(table);
  }
  old_row_.clear();
  table.encoder->append_row(old_row_, *event.before);

  event.stamp.key_change = true;
  event.stamp.op = Op::kDelete;
  event.after.reset();
  const base::kafka::Header to_new[] = {{schemas::kNewKeyHeader, new_key_}};
  WT_TRY(write(table, event, old_key_, to_new));

  event.stamp.op = Op::kInsert;
  event.stamp.position.sub = 1;
  event.before.reset();
  event.after = after;
  const base::kafka::Header to_old[] = {{schemas::kOldKeyHeader, old_key_}, {schemas::kOldRowHeader, old_row_}};
  return write(table, event, new_key_, to_old);
}

Result<> ChangeWriter::write_truncate(const Truncate& truncate) {
  described_ = 0;
  old_key_.clear();
  new_key_.clear();
  for (const Oid relation : truncate.relations) {
    ++ordinal_;
    WT_ASSIGN(Table* const table, table_of(relation));
    if (table == nullptr) continue;
    tell_copy(*table, {});
    WT_TRY(write_to_all_partitions(writer_, *table, start_event(*table, Op::kTruncate)));
  }
  return {};
}

void ChangeWriter::tell_copy(Table& table, Row new_row) {
  if (!table.streamed) return;
  if (table.streamed->empty() || table.streamed->back() != transaction_->xid)
    table.streamed->push_back(transaction_->xid);
  if (table.chunk != nullptr) table.chunk->observe(transaction_->xid, *table.schema(), old_key_, new_key_, new_row);
}

}  // namespace connectors::postgres
