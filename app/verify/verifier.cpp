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
constexpr size_t kKeysPerMend = 1000;
constexpr int kMendAttempts = 5;
/// Beyond these, copying the table is the lighter way. The second is for a table that is read whole for each mend.
constexpr int64_t kMostMended = 200000;
constexpr int64_t kMostMendedByScans = 5000;

Row row_of(const ObservedRow& sighting, base::Arena& arena) {
  std::vector<Cell> cells;
  cells.reserve(sighting.row.size());
  for (const auto& value : sighting.row) cells.push_back(value ? Cell::of(*value) : Cell::null());
  return arena.copy<Cell>(cells);
}

}  // namespace

Result<TableOutcome> Verifier::run() && {
  WT_ASSIGN(sides_, TablePairReader::open(replica_, pair_));
  RowChecksums source;
  RowChecksums target;
  WT_ASSIGN(outcome_.rows, sides_->survey(source, target, listener_.on_progress));
  std::vector<std::string> suspects;
  WT_TRY(RowChecksums::compare(source, target, kKeysInMemory, [&](const std::string& key) {
    suspects.push_back(key);
    return suspects.size() < kKeysPerRound ? Result<>() : examine(std::exchange(suspects, {}));
  }));
  WT_TRY(examine(std::move(suspects)));
  if (needs_recopy_) WT_TRY(recopy());
  outcome_.repaired = std::min(outcome_.repaired, outcome_.differences - unmendable_);
  return outcome_;
}

Result<> Verifier::check_ready() {
  const std::string reason = replica_.unready(pair_);
  return reason.empty() ? Result<>() : base::transient("{}", reason);
}

Result<std::vector<std::string>> Verifier::round(std::span<const std::string> keys,
                                                 std::map<std::string, MismatchEvidence>& evidence,
                                                 std::vector<Case>& proven) {
  WT_ASSIGN(const int64_t applied_before, replica_.applied(pair_.topic));
  WT_ASSIGN(TablePairReader::ObservedRows before, sides_->read_source(keys, false));
  WT_TRY(replica_.catch_up());
  TablePairReader::ObservedRows target;
  WT_TRY(replica_.reading(sides_->table(), [&]() -> Result<> {
    WT_ASSIGN(target, sides_->read_target(keys, false));
    return {};
  }));
  WT_ASSIGN(const int64_t applied_after, replica_.applied(pair_.topic));
  WT_TRY(replica_.holdings().load());
  WT_TRY(check_ready());
  WT_ASSIGN(const bool visible, sides_->await_commits());
  if (!visible)
    return base::transient("a transaction that writes to it is waiting for a standby, or has been open for long");
  WT_ASSIGN(const TablePairReader::ObservedRows after, sides_->read_source(keys, false));
  std::vector<std::string> open;
  for (const std::string& key : keys) {
    const auto verdict = evidence[key].weigh(before[key], target[key], after.at(key), applied_before == applied_after);
    if (verdict == MismatchEvidence::Verdict::kChanging) ++outcome_.changing;
    if (verdict == MismatchEvidence::Verdict::kOpen) open.push_back(key);
    if (verdict == MismatchEvidence::Verdict::kDiffers)
      proven.push_back({key, evidence[key], std::move(before[key]), std::move(target[key])});
  }
  return open;
}

Result<std::vector<Verifier::Case>> Verifier::prove(std::vector<std::string> keys) {
  std::map<std::string, MismatchEvidence> evidence;
  std::vector<Case> proven;
  while (!keys.empty()) {
    WT_ASSIGN(keys, round(keys, evidence, proven));
  }
  return proven;
}

Result<> Verifier::check_mends(std::span<Case> cases) {
  const auto is_generated = [&](size_t cell) { return cell >= sides_->table().source_columns; };
  if (needs_recopy_) {
    unmendable_ += std::ranges::count_if(cases, [&](const Case& each) {
      return !each.evidence.columns().empty() && std::ranges::all_of(each.evidence.columns(), is_generated);
    });
    return {};
  }
  WT_ASSIGN(const std::vector<Case> remaining, prove(keys_of(cases)));
  const std::vector<std::string> keys = keys_of(remaining);
  const std::set<std::string_view> unmended(keys.begin(), keys.end());
  for (Case& each : cases) each.repaired = each.repaired && !unmended.contains(each.key);
  return {};
}

Result<> Verifier::examine(std::vector<std::string> keys) {
  WT_ASSIGN(std::vector<Case> proven, prove(std::move(keys)));
  // Shorter keys first puts numbers in order.
  std::ranges::sort(proven, {},
                    [](const Case& each) { return std::pair(each.key.size(), std::string_view(each.key)); });
  outcome_.differences += std::ssize(proven);
  // Without a key, a change that is yet to be applied would be applied on top of the mend.
  needs_recopy_ = needs_recopy_ || (repair_ && !proven.empty() && replica_.stalled() && sides_->table().keyless()) ||
                  (repair_ && outcome_.differences > (sides_->looks_up() ? kMostMended : kMostMendedByScans));
  for (size_t first = 0; repair_ && !needs_recopy_ && first < proven.size(); first += kKeysPerMend)
    WT_TRY(mend(std::span(proven).subspan(first, std::min(kKeysPerMend, proven.size() - first))));
  if (repair_ && sides_->has_generated()) WT_TRY(check_mends(proven));
  for (const Case& each : proven) report(each);
  return {};
}

void Verifier::report(const Case& proven) {
  const Mismatch flaw = proven.evidence.flaw();
  outcome_.repaired += proven.repaired ? 1 : 0;
  listener_.on_difference({flaw, flaw == Mismatch::kExtra ? proven.target.label : proven.source.label,
                           sides_->names_of(proven.evidence.columns()),
                           std::max<int64_t>(std::abs(proven.source.copies - proven.target.copies), 1),
                           proven.repaired});
}

Result<> Verifier::mend(std::span<Case> cases) {
  for (int attempt = 1;; ++attempt) {
    WT_TRY(try_mends(cases));
    if (needs_recopy_ || std::ranges::all_of(cases, &Case::repaired)) return {};
    needs_recopy_ = attempt == kMendAttempts;
    if (needs_recopy_) return {};
    WT_ASSIGN(TablePairReader::ObservedRows sources, sides_->read_source(keys_of(cases), false));
    for (Case& each : cases) each.source = std::move(sources[each.key]);
    WT_TRY(replica_.catch_up());
  }
}

std::vector<std::string> Verifier::keys_of(std::span<const Case> cases) {
  std::vector<std::string> keys(cases.size());
  std::ranges::transform(cases, keys.begin(), &Case::key);
  return keys;
}

Result<> Verifier::try_mends(std::span<Case> cases) {
  WT_TRY(replica_.state_tables().begin_exclusive());
  Result<> written = write_mends(cases);
  if (written) written = replica_.target().commit();
  if (written) return {};
  WT_TRY(replica_.target().rollback());
  if (written.error().kind == base::ErrorKind::kTransient) return written;
  base::log_warn("cannot mend table {} row by row: {}", pair_.name(), written.error().message);
  for (Case& each : cases) each.repaired = false;
  needs_recopy_ = true;
  return {};
}

Result<> Verifier::write_mends(std::span<Case> cases) {
  WT_TRY(replica_.holdings().load());
  WT_TRY(check_ready());
  const sinks::database::Table& table = sides_->table();
  WT_TRY(replica_.target().prepare_access(table, sinks::database::Target::Use::kWrite));
  const std::vector<std::string> keys = keys_of(cases);
  WT_ASSIGN(const TablePairReader::ObservedRows sources, sides_->read_source(keys, true));
  WT_ASSIGN(const TablePairReader::ObservedRows targets, sides_->read_target(keys, true));

  sinks::database::Batch batch;
  base::Arena& arena = batch.arena();
  const std::string now = sinks::database::time_text(base::unix_ms());
  std::vector<Change> writes;
  for (Case& each : cases) {
    if (each.repaired) continue;
    const ObservedRow& source = sources.at(each.key);
    const ObservedRow& target = targets.at(each.key);
    // A row that nobody has written since before the sink caught up is as it was at the sink's position.
    // Writing any other would show readers part of a transaction that the sink has yet to apply.
    const bool as_of_sink = source.unwritten_since(each.source);
    each.repaired = source.same_rows(target) || (as_of_sink && (!table.keyless() || target.same_rows(each.target)));
    if (source.same_rows(target) || !each.repaired) continue;
    for (int64_t copy = source.copies; copy < target.copies; ++copy) {
      WT_ASSIGN(const std::span<Cell> row, sides_->mapper().deletion_row(now, arena));
      std::ranges::copy(row_of(target, arena), row.begin());
      batch.add({.kind = Change::Kind::kDelete, .table = &table, .key = each.key, .old_row = row});
    }
    for (int64_t copy = table.keyless() ? target.copies : 0; copy < source.copies; ++copy) {
      WT_ASSIGN(const Row row, sides_->mapper().map(row_of(source, arena), arena));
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
  ManagedTable& kept = *replica_.holdings().find(pair_.topic);
  WT_ASSIGN(kept.state.repaired_at, replica_.source_lsn());
  return replica_.tell_sink(kept);
}

Result<> Verifier::recopy() {
  WT_TRY(replica_.state_tables().begin_exclusive());
  WT_TRY(replica_.holdings().load());
  if (ManagedTable* kept = replica_.holdings().find(pair_.topic)) {
    kept->state.require(sinks::database::TableState::Need::kAll, "`verify --repair` found more than it could mend",
                        true);
    WT_TRY(replica_.tell_sink(*kept));
  }
  WT_TRY(replica_.target().commit());
  base::log_info("having table {} copied again", pair_.name());
  WT_ASSIGN(const std::string reason, replica_.await_ready(pair_));
  outcome_.recopied = reason.empty();
  if (outcome_.recopied) outcome_.repaired = outcome_.differences;
  return {};
}

}  // namespace app::verify
