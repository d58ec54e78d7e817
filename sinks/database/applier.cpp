#include "sinks/database/applier.h"

#include <algorithm>

namespace sinks::database {
namespace {

using base::Result;
using schemas::Op;
using schemas::TableSchema;

constexpr size_t kBatchBytes = 12 << 20;
/// A step without changes is stored only this often. Otherwise a target on the source's own server would keep the
/// source writing marks, and the marks would keep the sink writing.
constexpr std::chrono::minutes kIdleStoreInterval{10};

Change::Kind kind_of(const schemas::Stamp& stamp) {
  if (stamp.key_change) return Change::Kind::kMove;
  switch (stamp.op) {
    case Op::kUpdate:
      return Change::Kind::kUpdate;
    case Op::kDelete:
      return Change::Kind::kDelete;
    case Op::kTruncate:
      return Change::Kind::kTruncate;
    default:
      return Change::Kind::kInsert;
  }
}

}  // namespace

Result<> Applier::apply_step() {
  const auto is_behind = [&](const auto& entry) {
    return entry.second.schema != nullptr && !target_.has_shape(*entry.second.schema);
  };
  if (reader_.step_records() == 0 && base::now() - committed_at_ < kIdleStoreInterval &&
      std::ranges::none_of(reader_.tables(), is_behind)) {
    return {};
  }
  WT_TRY(target_.begin(reader_.position()));
  shapes_.clear();
  for (;;) {
    WT_ASSIGN(const MergedReader::Record* record, reader_.next());
    if (record == nullptr) break;
    WT_TRY(take(*record));
    if (batch_.bytes() >= kBatchBytes) WT_TRY(hand_off());
  }
  WT_TRY(flush());
  for (const auto& entry : reader_.tables()) {
    if (is_behind(entry)) WT_TRY(target_.reshape(*entry.second.schema));
  }
  committed_at_ = base::now();
  return target_.commit();
}

Result<const TableSchema*> Applier::shape_for(const MergedReader::Record& record) {
  if (const auto known = shapes_.find(record.topic);
      known != shapes_.end() && known->second->version == record.stamp.schema_version) {
    return known->second;
  }
  WT_ASSIGN(const TableSchema* schema, reader_.schemas().get(*record.topic, record.stamp.schema_version));
  WT_TRY(await_target());
  if (!target_.has_shape(*schema)) {
    WT_TRY(flush());
    WT_TRY(target_.reshape(*schema));
    shapes_.clear();
  }
  return shapes_[record.topic] = schema;
}

Result<> Applier::take(const MergedReader::Record& record) {
  const schemas::Stamp& stamp = record.stamp;
  // The insert that follows a key change's delete carries both halves.
  if (stamp.repeats_truncate() || (stamp.key_change && stamp.op == Op::kDelete)) return {};
  WT_ASSIGN(const TableSchema* schema, shape_for(record));
  base::Arena& arena = batch_.arena();
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(record.message.value(), *schema, arena));
  Change change{.kind = kind_of(stamp),
                .table = schema,
                .key = arena.copy(record.message.key()),
                .row = event.after.value_or(schemas::Row()),
                .old_row = event.before.value_or(schemas::Row()),
                .copying = stamp.copying,
                .repairs = stamp.resync};
  if (stamp.key_change) {
    change.old_key = arena.copy(record.message.header(schemas::kOldKeyHeader).value_or(""));
    WT_ASSIGN(change.old_row, decoder_.decode_row(change.old_key, *schema, arena));
  }
  const schemas::Row needed = change.kind == Change::Kind::kDelete ? change.old_row : change.row;
  if (change.kind != Change::Kind::kTruncate && needed.size() != schema->columns.size()) {
    return base::fail("event {} in topic {} has no row", event.id, *record.topic);
  }
  batch_.add(change);
  return {};
}

Result<> Applier::await_target() { return applying_.valid() ? applying_.get() : Result<>(); }

Result<> Applier::hand_off() {
  WT_TRY(await_target());
  std::swap(batch_, handed_off_);
  batch_.clear();
  applying_ = std::async(std::launch::async, [this] { return target_.apply(handed_off_); });
  return {};
}

Result<> Applier::flush() {
  WT_TRY(await_target());
  if (!batch_.changes().empty()) WT_TRY(target_.apply(batch_));
  batch_.clear();
  return {};
}

}  // namespace sinks::database
