#include "app/verify/database_verifier.h"

#include <algorithm>
#include <set>

#include "base/logging/log.h"
#include "sinks/database/apply/batch_writer.h"
#include "sinks/database/read/change_history.h"

namespace app::verify {
namespace {

using base::Result;
using schemas::Cell;
using schemas::Row;
using sinks::database::Change;
using sinks::database::ManagedTable;

constexpr size_t kKeysPerRepair = 1000;
constexpr int kRepairAttempts = 5;
/// Beyond this many rows, copying the table again is cheaper than repairing it. The second limit is for a table that
/// each repair has to scan in full.
constexpr int64_t kMaxRepairedRows = 200000;
constexpr int64_t kMaxRepairedRowsByScan = 5000;

Row row_of(const ObservedRow& observed, base::Arena& arena) {
  std::vector<Cell> cells;
  cells.reserve(observed.row.size());
  for (const auto& value : observed.row) cells.push_back(value ? Cell::of(*value) : Cell::null());
  return arena.copy<Cell>(cells);
}

}  // namespace

Result<TableOutcome> DatabaseVerifier::run() {
  WT_ASSIGN(reader_, TablePairReader::open(replica_, pair()));
  RowChecksums source;
  RowChecksums target;
  WT_ASSIGN(outcome_.rows, reader_->checksum_rows(source, target, listener().on_progress));
  WT_TRY(for_each_suspect_group(source, target, [&](Suspects suspects) { return examine(std::move(suspects.keys)); }));
  if (needs_recopy_) WT_TRY(recopy());
  outcome_.repaired = std::min(outcome_.repaired, outcome_.differences - unrepairable_);
  outcome_.changing = changing();
  return outcome_;
}

Result<ObservedRows> DatabaseVerifier::read_target(std::span<const std::string> keys) {
  ObservedRows rows;
  WT_TRY(replica_.reading(reader_->table(), [&]() -> Result<> {
    WT_ASSIGN(rows, reader_->read_target(keys, false));
    return {};
  }));
  return rows;
}

Result<bool> DatabaseVerifier::is_quiet_since(int64_t applied) {
  WT_ASSIGN(const int64_t now, replica_.applied(pair().topic));
  return now == applied;
}

Result<> DatabaseVerifier::check_repairs(std::span<Discrepancy> discrepancies) {
  const auto is_generated = [&](size_t cell) { return cell >= reader_->table().source_columns; };
  if (needs_recopy_) {
    unrepairable_ += std::ranges::count_if(discrepancies, [&](const Discrepancy& each) {
      return !each.evidence.columns().empty() && std::ranges::all_of(each.evidence.columns(), is_generated);
    });
    return {};
  }
  WT_ASSIGN(const std::vector<Discrepancy> remaining, confirm_keys(keys_of(discrepancies)));
  const std::vector<std::string> keys = keys_of(remaining);
  const std::set<std::string_view> unrepaired(keys.begin(), keys.end());
  for (Discrepancy& each : discrepancies) each.repaired = each.repaired && !unrepaired.contains(each.key);
  return {};
}

Result<> DatabaseVerifier::examine(std::vector<std::string> keys) {
  WT_ASSIGN(std::vector<Discrepancy> confirmed, confirm_keys(std::move(keys)));
  // Shorter keys first puts numbers in order.
  std::ranges::sort(confirmed, {},
                    [](const Discrepancy& each) { return std::pair(each.key.size(), std::string_view(each.key)); });
  outcome_.differences += std::ssize(confirmed);
  // Without a key, a change that is yet to be applied would be applied on top of the repair.
  needs_recopy_ = needs_recopy_ ||
                  (repair_ && !confirmed.empty() && replica_.stalled() && reader_->table().keyless()) ||
                  (repair_ && outcome_.differences > (reader_->looks_up() ? kMaxRepairedRows : kMaxRepairedRowsByScan));
  for (size_t first = 0; repair_ && !needs_recopy_ && first < confirmed.size(); first += kKeysPerRepair)
    WT_TRY(repair_rows(std::span(confirmed).subspan(first, std::min(kKeysPerRepair, confirmed.size() - first))));
  if (repair_ && reader_->has_generated()) WT_TRY(check_repairs(confirmed));
  for (const Discrepancy& each : confirmed) report(each);
  return {};
}

void DatabaseVerifier::report(const Discrepancy& confirmed) {
  outcome_.repaired += confirmed.repaired ? 1 : 0;
  listener().on_difference(describe(confirmed, reader_->names_of(confirmed.evidence.columns())));
}

Result<> DatabaseVerifier::repair_rows(std::span<Discrepancy> discrepancies) {
  for (int attempt = 1;; ++attempt) {
    WT_TRY(try_repairs(discrepancies));
    if (needs_recopy_ || std::ranges::all_of(discrepancies, &Discrepancy::repaired)) return {};
    needs_recopy_ = attempt == kRepairAttempts;
    if (needs_recopy_) return {};
    WT_ASSIGN(ObservedRows sources, reader_->read_source(keys_of(discrepancies), false));
    for (Discrepancy& each : discrepancies) each.source = std::move(sources[each.key]);
    WT_TRY(replica_.catch_up());
  }
}

std::vector<std::string> DatabaseVerifier::keys_of(std::span<const Discrepancy> discrepancies) {
  std::vector<std::string> keys(discrepancies.size());
  std::ranges::transform(discrepancies, keys.begin(), &Discrepancy::key);
  return keys;
}

Result<> DatabaseVerifier::try_repairs(std::span<Discrepancy> discrepancies) {
  WT_TRY(replica_.state_tables().begin_exclusive());
  Result<> written = write_repairs(discrepancies);
  if (written) written = replica_.target().commit();
  if (written) return {};
  WT_TRY(replica_.target().rollback());
  if (written.error().kind == base::ErrorKind::kTransient) return written;
  base::log_warn("cannot repair table {} row by row: {}", pair().name(), written.error().message);
  for (Discrepancy& each : discrepancies) each.repaired = false;
  needs_recopy_ = true;
  return {};
}

Result<> DatabaseVerifier::write_repairs(std::span<Discrepancy> discrepancies) {
  WT_TRY(check_ready());
  const sinks::database::Table& table = reader_->table();
  WT_TRY(replica_.target().prepare_access(table, sinks::database::Target::Use::kWrite));
  const std::vector<std::string> keys = keys_of(discrepancies);
  WT_ASSIGN(const ObservedRows sources, reader_->read_source(keys, true));
  WT_ASSIGN(const ObservedRows targets, reader_->read_target(keys, true));

  sinks::database::Batch batch;
  base::Arena& arena = batch.arena();
  const std::string now = sinks::database::time_text(base::unix_ms());
  std::vector<Change> writes;
  for (Discrepancy& each : discrepancies) {
    if (each.repaired) continue;
    const ObservedRow& source = sources.at(each.key);
    const ObservedRow& target = targets.at(each.key);
    // A row that nobody has written since before the sink caught up is as it was at the sink's position.
    // Writing any other would show readers part of a transaction that the sink has yet to apply.
    const bool as_of_sink = source.unwritten_since(each.source);
    each.repaired = source.same_rows(target) || (as_of_sink && (!table.keyless() || target.same_rows(each.target)));
    if (source.same_rows(target) || !each.repaired) continue;
    for (int64_t copy = source.copies; copy < target.copies; ++copy) {
      WT_ASSIGN(const std::span<Cell> row, reader_->mapper().deletion_row(now, arena));
      std::ranges::copy(row_of(target, arena), row.begin());
      batch.add({.kind = Change::Kind::kDelete, .table = &table, .key = each.key, .old_row = row});
    }
    for (int64_t copy = table.keyless() ? target.copies : 0; copy < source.copies; ++copy) {
      WT_ASSIGN(const Row row, reader_->mapper().map(row_of(source, arena), arena));
      writes.push_back({.kind = table.keyless() ? Change::Kind::kInsert : Change::Kind::kUpdate,
                        .table = &table,
                        .key = each.key,
                        .row = row});
    }
  }
  // The extra rows go first, since they may hold unique values.
  for (const Change& write : writes) batch.add(write);
  WT_TRY(sinks::database::BatchWriter(replica_.target()).write(batch, table.has_foreign_keys));
  if (!replica_.stalled()) return {};
  ManagedTable& kept = *replica_.managed_tables().find(pair().topic);
  WT_ASSIGN(kept.state.repaired_at, replica_.source_lsn());
  return replica_.store_and_notify_sink(kept);
}

Result<> DatabaseVerifier::recopy() {
  WT_TRY(replica_.state_tables().begin_exclusive());
  WT_TRY(replica_.managed_tables().load());
  if (ManagedTable* kept = replica_.managed_tables().find(pair().topic)) {
    kept->state.require(sinks::database::TableState::Need::kAll, "`verify --repair` found more than it could repair",
                        true);
    WT_TRY(replica_.store_and_notify_sink(*kept));
  }
  WT_TRY(replica_.target().commit());
  base::log_info("having table {} copied again", pair().name());
  WT_ASSIGN(const std::string reason, replica_.await_ready(pair()));
  outcome_.recopied = reason.empty();
  if (outcome_.recopied) outcome_.repaired = outcome_.differences;
  return {};
}

}  // namespace app::verify
