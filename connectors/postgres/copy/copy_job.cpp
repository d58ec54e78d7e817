#include "connectors/postgres/copy/copy_job.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Lsn;
using schemas::Op;
using schemas::Row;
using Task = CopyRequest::Task;

}  // namespace

Result<bool> CopyWriter::write(CopyJob& job, Lsn lsn) {
  Table& table = job.table;
  const CopyResult result = *std::exchange(job.result, std::nullopt);
  if (!job.chunk.is_lending()) {
    WT_TRY(tables_.reshape(table, job.shape));
    // The new shape can call for a repair of its own, which starts here if nothing has been read for the old one.
    if (table.repairs != job.repairs && (job.task == Task::kRange || job.task == Task::kWanted)) return true;
    job.repairs = table.repairs;
  }
  tables_.mark_changed(table);
  WT_TRY(job.task == Task::kWhole ? write_keyless(job, result, lsn) : write_keyed(job, result, lsn));
  return job.task != Task::kWhole || !result.more;
}

Result<> CopyWriter::write_keyed(CopyJob& job, const CopyResult& result, Lsn lsn) {
  Table& table = job.table;
  CopyProgress& copy = *table.progress.copy;
  if (job.task == Task::kPrepare) {
    return !job.shape.keyless() && std::exchange(copy.announce, false) ? announce(table, lsn) : Result<>();
  }
  for (const Row row : job.chunk.rows()) {
    take_key(table, row);
    // The last epoch may have written this part of the range already.
    const bool written = job.task == Task::kRange && writer_.take_copied(*table.log, *table.schema(), row, key_);
    WT_TRY(write_row(table, row, lsn, !copy.silent && !written));
  }
  if (job.task == Task::kRange) {
    const auto range = std::ranges::find(copy.ranges, job.through, &KeyRange::through);
    result.more ? void(range->after = result.cursor) : void(copy.ranges.erase(range));
  }
  std::erase_if(copy.wanted, [&](const KeyValues& key) { return job.wanted.contains(key); });
  return {};
}

Result<> CopyWriter::write_keyless(CopyJob& job, const CopyResult& result, Lsn lsn) {
  Table& table = job.table;
  if (!job.chunk.is_lending()) {
    table.progress.copy = CopyProgress{.ranges = {KeyRange()}};
    WT_TRY(announce(table, lsn));
    for (const Row gained : job.chunk.rows()) {
      take_key(table, gained);
      WT_TRY(write_row(table, gained, lsn, true));
    }
    job.chunk.start_lending();
  }
  for (const Row row : result.block.rows) {
    take_key(table, row);
    if (job.chunk.survives(key_)) WT_TRY(write_row(table, row, lsn, true));
  }
  if (result.more) return {};
  for (const Row row : job.chunk.unpaid()) {
    take_key(table, row);
    WT_TRY(write_event(
        table,
        {.stamp = {.position = writer_.next_copy_position(lsn), .op = Op::kDelete, .resync = true}, .before = row}));
  }
  table.progress.copy->ranges.clear();
  return {};
}

void CopyWriter::take_key(Table& table, Row row) {
  key_.clear();
  table.encoder->append_key(key_, row);
}

Result<> CopyWriter::announce(Table& table, Lsn lsn) {
  table.log->tail.copied_keys.clear();
  if (!table.log->has_records) return {};
  return writer_.write_to_all(
      *table.log, *table.schema(),
      {.stamp = {.position = writer_.next_copy_position(lsn), .op = Op::kTruncate, .copying = true, .resync = true},
       .commit_ms = base::unix_ms()});
}

Result<> CopyWriter::write_row(Table& table, Row row, Lsn lsn, bool into_log) {
  ++table.progress.copy->rows;
  ++rows_;
  const schemas::Position position = writer_.next_copy_position(lsn);
  WT_TRY(store_access_.remember(table, key_, position, row));
  if (!into_log) return {};
  return write_event(
      table, {.stamp = {.position = position, .op = Op::kRead, .resync = table.progress.copied_before}, .after = row});
}

Result<> CopyWriter::write_event(Table& table, schemas::Event event) {
  event.stamp.copying = true;
  event.commit_ms = base::unix_ms();
  return writer_.write(*table.log, schemas::partition_for(key_, table.log->partitions()), *table.schema(), event, key_);
}

}  // namespace connectors::postgres
