#include "app/verify/verifier.h"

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

constexpr size_t kKeysInMemory = 400000;
constexpr size_t kKeysPerRound = 50000;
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

Result<TableOutcome> Verifier::run() && {
  WT_ASSIGN(reader_, TablePairReader::open(replica_, pair_));
  RowChecksums source;
  RowChecksums target;
  WT_ASSIGN(outcome_.rows, reader_->checksum_rows(source, target, listener_.on_progress));
  std::vector<std::string> suspects;
  WT_TRY(RowChecksums::compare(source, target, kKeysInMemory, [&](const std::string& key) {
    suspects.push_back(key);
    return suspects.size() < kKeysPerRound ? Result<>() : examine(std::exchange(suspects, {}));
  }));
  WT_TRY(examine(std::move(suspects)));
  if (needs_recopy_) WT_TRY(recopy());
  outcome_.repaired = std::min(outcome_.repaired, outcome_.differences - unrepairable_);
  return outcome_;
}

Result<> Verifier::check_ready() {
  const std::string reason = replica_.why_not_ready(pair_);
  return reason.empty() ? Result<>() : base::transient("{}", reason);
}

Result<std::vector<std::string>> Verifier::round(std::span<const std::string> keys,
                                                 std::map<std::string, MismatchEvidence>& evidence,
                                                 std::vector<Discrepancy>& confirmed) {
  WT_ASSIGN(const int64_t applied_before, replica_.applied(pair_.topic));
  WT_ASSIGN(TablePairReader::ObservedRows before, reader_->read_source(keys, false));
  WT_TRY(replica_.catch_up());
  TablePairReader::ObservedRows target;
  WT_TRY(replica_.reading(reader_->table(), [&]() -> Result<> {
    WT_ASSIGN(target, reader_->read_target(keys, false));
    return {};
  }));
  WT_ASSIGN(const int64_t applied_after, replica_.applied(pair_.topic));
  WT_TRY(replica_.managed_tables().load());
  WT_TRY(check_ready());
  WT_ASSIGN(const bool visible, reader_->await_commits());
  if (!visible)
    return base::transient("a transaction that writes to it is waiting for a standby, or has been open for long");
  WT_ASSIGN(const TablePairReader::ObservedRows after, reader_->read_source(keys, false));
  std::vector<std::string> open;
  for (const std::string& key : keys) {
    const auto verdict =
        evidence[key].add_round(before[key], target[key], after.at(key), applied_before == applied_after);
    if (verdict == MismatchEvidence::Verdict::kChanging) ++outcome_.changing;
    if (verdict == MismatchEvidence::Verdict::kOpen) open.push_back(key);
    if (verdict == MismatchEvidence::Verdict::kDiffers)
      confirmed.push_back({key, evidence[key], std::move(before[key]), std::move(target[key])});
  }
  return open;
}

Result<std::vector<Verifier::Discrepancy>> Verifier::confirm_keys(std::vector<std::string> keys) {
  std::map<std::string, MismatchEvidence> evidence;
  std::vector<Discrepancy> confirmed;
  while (!keys.empty()) {
    WT_ASSIGN(keys, round(keys, evidence, confirmed));
  }
  return confirmed;
}

Result<> Verifier::check_repairs(std::span<Discrepancy> discrepancies) {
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

Result<> Verifier::examine(std::vector<std::string> keys) {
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

void Verifier::report(const Discrepancy& confirmed) {
  const Mismatch mismatch = confirmed.evidence.mismatch();
  outcome_.repaired += confirmed.repaired ? 1 : 0;
  listener_.on_difference({mismatch, mismatch == Mismatch::kExtra ? confirmed.target.label : confirmed.source.label,
                           reader_->names_of(confirmed.evidence.columns()),
                           std::max<int64_t>(std::abs(confirmed.source.copies - confirmed.target.copies), 1),
                           confirmed.repaired});
}

Result<> Verifier::repair_rows(std::span<Discrepancy> discrepancies) {
  for (int attempt = 1;; ++attempt) {
    WT_TRY(try_repairs(discrepancies));
    if (needs_recopy_ || std::ranges::all_of(discrepancies, &Discrepancy::repaired)) return {};
    needs_recopy_ = attempt == kRepairAttempts;
    if (needs_recopy_) return {};
    WT_ASSIGN(TablePairReader::ObservedRows sources, reader_->read_source(keys_of(discrepancies), false));
    for (Discrepancy& each : discrepancies) each.source = std::move(sources[each.key]);
    WT_TRY(replica_.catch_up());
  }
}

std::vector<std::string> Verifier::keys_of(std::span<const Discrepancy> discrepancies) {
  std::vector<std::string> keys(discrepancies.size());
  std::ranges::transform(discrepancies, keys.begin(), &Discrepancy::key);
  return keys;
}

Result<> Verifier::try_repairs(std::span<Discrepancy> discrepancies) {
  WT_TRY(replica_.state_tables().begin_exclusive());
  Result<> written = write_repairs(discrepancies);
  if (written) written = replica_.target().commit();
  if (written) return {};
  WT_TRY(replica_.target().rollback());
  if (written.error().kind == base::ErrorKind::kTransient) return written;
  base::log_warn("cannot repair table {} row by row: {}", pair_.name(), written.error().message);
  for (Discrepancy& each : discrepancies) each.repaired = false;
  needs_recopy_ = true;
  return {};
}

Result<> Verifier::write_repairs(std::span<Discrepancy> discrepancies) {
  WT_TRY(replica_.managed_tables().load());
  WT_TRY(check_ready());
  const sinks::database::Table& table = reader_->table();
  WT_TRY(replica_.target().prepare_access(table, sinks::database::Target::Use::kWrite));
  const std::vector<std::string> keys = keys_of(discrepancies);
  WT_ASSIGN(const TablePairReader::ObservedRows sources, reader_->read_source(keys, true));
  WT_ASSIGN(const TablePairReader::ObservedRows targets, reader_->read_target(keys, true));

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
  ManagedTable& kept = *replica_.managed_tables().find(pair_.topic);
  WT_ASSIGN(kept.state.repaired_at, replica_.source_lsn());
  return replica_.store_and_notify_sink(kept);
}

Result<> Verifier::recopy() {
  WT_TRY(replica_.state_tables().begin_exclusive());
  WT_TRY(replica_.managed_tables().load());
  if (ManagedTable* kept = replica_.managed_tables().find(pair_.topic)) {
    kept->state.require(sinks::database::TableState::Need::kAll, "`verify --repair` found more than it could repair",
                        true);
    WT_TRY(replica_.store_and_notify_sink(*kept));
  }
  WT_TRY(replica_.target().commit());
  base::log_info("having table {} copied again", pair_.name());
  WT_ASSIGN(const std::string reason, replica_.await_ready(pair_));
  outcome_.recopied = reason.empty();
  if (outcome_.recopied) outcome_.repaired = outcome_.differences;
  return {};
}

}  // namespace app::verify
