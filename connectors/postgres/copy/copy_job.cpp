#include "connectors/postgres/copy/copy_job.h"

#include <algorithm>

#include "connectors/postgres/tables/presumed_values.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Lsn;
using schemas::Op;
using schemas::Row;
using Task = CopyRequest::Task;
using Purpose = CopyProgress::Kind;

}  // namespace

Result<bool> CopyWriter::write(CopyJob& job, Lsn lsn) {
  Table& table = job.table;
  const CopyResult result = *std::exchange(job.result, std::nullopt);
  if (!job.chunk.is_lending()) {
    WT_TRY(tables_.reshape(table, job.shape, writer_.next_copy_position(lsn)));
    table.progress.settled_number = table.facts->fingerprint.numbered;
    // The new shape can call for a repair of its own, which starts here if nothing has been read for the old one.
    if (table.repairs != job.repairs && (job.task == Task::kRange || job.task == Task::kWanted)) return true;
    job.repairs = table.repairs;
  }
  tables_.mark_changed(table);
  WT_TRY(job.task == Task::kPrepare ? prepare(table, lsn) : write_rows(job, result, lsn));
  return job.task != Task::kWhole || !result.more;
}

void CopyWriter::finish(Table& table, std::string error) {
  table.copy_log().tail.copied_keys = {};
  table.progress.finish_copy(std::move(error));
  if (!table.progress.first_rows_are_inserts) table.first_rows = {};
  ++table.repairs;
}

Result<> CopyWriter::prepare(Table& table, Lsn lsn) {
  CopyProgress& copy = *table.progress.copy;
  const bool removes_partitions = copy.kind == Purpose::kPartitions;
  if ((table.schema()->keyless() && !removes_partitions) || !std::exchange(copy.announce, false)) return {};
  return removes_partitions ? tables_.remove_partitions(table, writer_.next_copy_position(lsn)) : announce(table, lsn);
}

Result<> CopyWriter::write_rows(CopyJob& job, const CopyResult& result, Lsn lsn) {
  Table& table = job.table;
  const stream::BackfillRequest* backfill = table.backfill();
  written_ms_ = base::unix_ms();
  filter_.reset();
  if (backfill != nullptr && !backfill->where.empty()) {
    const Result<rules::Rule> rule = rules::Rule::parse(backfill->where);
    Result<rules::BoundRule> bound = rule ? rule->bind(*table.schema()) : base::Failure(rule.error());
    if (!bound) {
      finish(table, bound.error().message);
      return {};
    }
    filter_ = *std::move(bound);
  }
  // A replica merges its topics by position. A hook reads each partition by itself.
  TableLog& log = table.copy_log();
  const bool needs_order = backfill != nullptr && !backfill->for_replica;
  if (needs_order) WT_TRY(order_after(log, *table.log));
  WT_TRY(job.task == Task::kWhole ? write_keyless(job, result, lsn) : write_keyed(job, result, lsn));
  return needs_order ? order_after(*table.log, log) : Result<>();
}

Result<> CopyWriter::order_after(TableLog& log, const TableLog& earlier) {
  WT_ASSIGN(std::vector<int64_t> ends, writer_.flush(earlier));
  LogWriter::order_after(log, earlier.topic, std::move(ends));
  return {};
}

Result<> CopyWriter::write_keyed(CopyJob& job, const CopyResult& result, Lsn lsn) {
  Table& table = job.table;
  TableLog& log = table.copy_log();
  // The last epoch may have written this part of the range already.
  const bool may_repeat = job.task == Task::kRange && log.tail.copied_version == table.schema()->version;
  for (const Row row : job.chunk.rows()) {
    take_key(table, row);
    WT_TRY(write_row(table, row, lsn, may_repeat && writer_.take_copied(log, *table.schema(), row, key_)));
    if (table.repairs != job.repairs) return {};
  }
  CopyProgress& copy = *table.progress.copy;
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
    table.progress.copy = CopyProgress{.kind = table.progress.copy->kind, .ranges = {KeyRange()}};
    if (table.backfill() == nullptr || table.backfill()->for_replica) WT_TRY(announce(table, lsn));
    for (const Row gained : job.chunk.rows()) {
      take_key(table, gained);
      WT_TRY(write_row(table, gained, lsn));
      if (table.repairs != job.repairs) return {};
    }
    job.chunk.start_lending();
  }
  for (const Row row : result.block.rows) {
    take_key(table, row);
    if (job.chunk.survives(key_)) WT_TRY(write_row(table, row, lsn));
    if (table.repairs != job.repairs) return {};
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
  TableLog& log = table.copy_log();
  log.tail.copied_keys.clear();
  if (!log.has_records && table.backfill() == nullptr && table.continues.empty()) return {};
  return writer_.write_to_all(
      log, *table.schema(),
      {.stamp = {.position = writer_.next_copy_position(lsn), .op = Op::kTruncate, .copying = true, .resync = true},
       .commit_ms = base::unix_ms()});
}

Result<> CopyWriter::write_row(Table& table, Row row, Lsn lsn, bool in_log) {
  TableProgress& progress = table.progress;
  const Purpose purpose = progress.copy->kind;
  ++progress.copy->rows;
  ++rows_;
  const schemas::Position position = writer_.next_copy_position(lsn);
  if (purpose == Purpose::kBackfill) return in_log ? Result<>() : write_backfilled(table, row, position);
  if (purpose == Purpose::kCompare) {
    WT_ASSIGN(const bool is_different, differs(table, row, position));
    if (!is_different) return {};
  }
  // A comparison that is repeated after a crash needs the version that readers have.
  WT_TRY(purpose == Purpose::kCompare ? store_access_.remember(table, key_, position, row)
                                      : store_access_.remember_copied(table, key_, position, row));
  if (purpose == Purpose::kFill) return {};
  if (in_log) return table.stored() ? write_for_standbys(table, row, position) : Result<>();
  schemas::Stamp stamp{.position = position, .op = Op::kRead, .resync = progress.copied_before};
  if (progress.first_rows_are_inserts) {
    stamp.resync = table.first_rows.remove(key_);
    if (!stamp.resync) stamp.op = Op::kInsert;
    if (!table.schema()->keyless()) table.first_rows.add(key_);
  }
  return write_event(table, {.stamp = stamp, .after = row});
}

Result<> CopyWriter::write_for_standbys(Table& table, Row row, schemas::Position position) {
  WT_TRY(tables_.open_side(table, stream::kStandbyAudience));
  return writer_.write(*table.sides.at(stream::kStandbyAudience), schemas::partition_for(key_, table.log->partitions()),
                       *table.schema(),
                       {.stamp = {.position = position, .op = Op::kRead, .copying = true, .resync = true},
                        .after = row,
                        .commit_ms = written_ms_},
                       key_);
}

Result<> CopyWriter::write_backfilled(Table& table, Row row, schemas::Position position) {
  const rules::Verdict verdict = filter_ ? filter_->test({.op = Op::kRead, .after = row}) : rules::Verdict{true};
  if (verdict.undecided)
    finish(table, fmt::format("its rule cannot be decided for row {}: {}", key_, verdict.undecided->message));
  if (!verdict.matches) return {};
  return write_event(
      table, {.stamp = {.position = position, .op = Op::kRead, .resync = table.backfill()->for_replica}, .after = row});
}

Result<bool> CopyWriter::differs(Table& table, Row row, schemas::Position position) {
  const schemas::TableSchema& shape = *table.schema();
  WT_ASSIGN(const auto stored, store_access_.read(table, shape, row, position));
  if (!stored && is_key_presumed(table)) {
    WT_TRY(tables_.start_repair(table, converted_key()));
    return false;
  }
  if (!stored || (stored->position.from_copy() && stored->position >= table.progress.copy->unsure_from)) return true;
  bool is_different = false;
  std::set<int32_t> refuted;
  for (size_t column = 0; column < row.size(); ++column) {
    if (is_same_value(shape.columns[column], stored->row[column], row[column])) continue;
    is_different = true;
    const int32_t number = shape.identities[column].number;
    if (stored->row[column].known() && table.progress.row_store.presumption.columns.contains(number))
      refuted.insert(number);
  }
  WT_TRY(tables_.distrust(table, refuted, std::nullopt, true));
  return is_different;
}

Result<> CopyWriter::write_event(Table& table, schemas::Event event) {
  event.stamp.copying = true;
  event.commit_ms = written_ms_;
  return writer_.write(table.copy_log(), schemas::partition_for(key_, table.log->partitions()), *table.schema(), event,
                       key_);
}

}  // namespace connectors::postgres
