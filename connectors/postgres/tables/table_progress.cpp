#include "connectors/postgres/tables/table_progress.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using CopyKind = CopyProgress::Kind;

/// Past this, reading the whole table again is the smaller burden on the marks.
constexpr size_t kMaxWantedKeys = 1000;

}  // namespace

bool TableProgress::copies_into_log() const {
  return is_running(CopyKind::kLog) || is_running(CopyKind::kCompare) || is_running(CopyKind::kPartitions);
}

bool TableProgress::is_filling() const {
  return row_store.fill_due || is_running(CopyKind::kFill) || (suspended && suspended->kind == CopyKind::kFill);
}

std::string TableProgress::copy_reason() const {
  if (is_running(CopyKind::kPartitions)) return "a partition was attached, detached or dropped";
  if (!copies_into_log())
    return is_filling() ? "the row store on this node lacks some old rows" : "this is the first copy";
  if (!repair_reason.empty()) return repair_reason;
  return copied_before ? "an earlier run began this copy" : "this is the first copy";
}

void TableProgress::make_way() {
  if (is_running(CopyKind::kFill) || is_running(CopyKind::kBackfill)) suspended = copy;
  if (!is_running(CopyKind::kLog) && !is_running(CopyKind::kCompare)) copy.reset();
}

void TableProgress::drop_suspended() {
  row_store.fill_due = row_store.fill_due || (suspended && suspended->kind == CopyKind::kFill);
  suspended.reset();
}

void TableProgress::start_next() {
  if (copy) return;
  if (!partitions.empty()) {
    copy = {CopyKind::kPartitions, !partitions.removed.empty(), std::vector<KeyRange>(partitions.needs_rows() ? 1 : 0)};
  } else if (suspended) {
    copy = std::exchange(suspended, std::nullopt);
  } else if (std::exchange(row_store.fill_due, false)) {
    copy = {CopyKind::kFill, false, {KeyRange()}};
  } else if (!backfills.empty()) {
    copy = {CopyKind::kBackfill, backfills.front().for_replica && backfills.front().where.empty(), {KeyRange()}};
  }
}

void TableProgress::require(Repair repair) {
  if (repair == Repair::kReshape && !copy) copy = {CopyKind::kReshape};
  if (repair <= Repair::kReshape) return;
  if (repair == Repair::kCompare) {
    make_way();
    copy = {.kind = CopyKind::kCompare, .ranges = {KeyRange()}, .unsure_from = copy ? copy->unsure_from : std::nullopt};
    return;
  }
  copy = {CopyKind::kLog, repair == Repair::kReplace || (is_running(CopyKind::kLog) && copy->announce), {KeyRange()}};
  if (copy->announce) partitions = {};
  suspended.reset();
  skipped_copy = row_store.fill_due = false;
}

void TableProgress::become_outbox() {
  is_outbox = true;
  if (copy) copy = {CopyKind::kReshape};
  suspended.reset();
  partitions = {};
  backfills.clear();
  repair_reason.clear();
  first_rows_are_inserts = is_early = row_store.fill_due = false;
}

void TableProgress::require_partitions(PartitionChanges all) {
  partitions = std::move(all);
  make_way();
  start_next();
}

void TableProgress::restart_backfill() {
  if (suspended && suspended->kind == CopyKind::kBackfill) suspended.reset();
  if (is_running(CopyKind::kBackfill)) copy.reset();
  start_next();
}

void TableProgress::add_backfill(stream::BackfillRequest request) {
  backfills_seen = request.offset + 1;
  const auto equal = std::ranges::find_if(backfills, [&](const stream::BackfillRequest& queued) {
    return queued.audience == request.audience && queued.where == request.where;
  });
  const bool is_first = equal == backfills.begin();
  equal == backfills.end() ? backfills.push_back(std::move(request)) : void(*equal = std::move(request));
  is_first ? restart_backfill() : start_next();
}

void TableProgress::set_rows_in_store(bool wanted) {
  const bool will_copy_all = is_running(CopyKind::kLog) && !copy->began && !copy->ranges.empty();
  if (wanted || (suspended && suspended->kind == CopyKind::kFill)) suspended.reset();
  // The stream may have been left to follow the catalog with the fill.
  if (is_running(CopyKind::kFill)) copy = {CopyKind::kReshape};
  row_store.fill_due = wanted && !will_copy_all;
  row_store.partial = wanted;
  if (row_store.fill_due && !copies_into_log()) copy.reset();
  start_next();
}

bool TableProgress::want(KeyValues key) {
  copy->wanted.insert(std::move(key));
  if (copy->wanted.size() <= kMaxWantedKeys) return true;
  copy = {.kind = copy->kind, .announce = copy->announce, .ranges = {KeyRange()}, .unsure_from = copy->unsure_from};
  return false;
}

void TableProgress::finish_copy(std::string error) {
  const CopyProgress done = *std::exchange(copy, std::nullopt);
  if (done.kind == CopyKind::kLog && done.began) row_store.floor = std::max(row_store.floor, *done.began);
  // Every row has been written anew, or found to be right.
  if (done.kind == CopyKind::kCompare || (done.kind == CopyKind::kLog && done.began)) {
    row_store.column_floors.clear();
    row_store.presumption = {};
  }
  if (done.kind == CopyKind::kLog || done.kind == CopyKind::kFill) {
    row_store.partial = row_store.fill_due;
    first_rows_are_inserts = is_early = false;
  }
  if (done.kind == CopyKind::kPartitions) partitions = {};
  if (done.kind == CopyKind::kBackfill) {
    backfilled[backfills.front().audience] = {backfills.front().offset, std::move(error), done.rows};
    backfills.erase(backfills.begin());
  }
  copied_before = true;
  repair_reason.clear();
  start_next();
}

}  // namespace connectors::postgres
