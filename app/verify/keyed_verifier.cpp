#include "app/verify/keyed_verifier.h"

#include <algorithm>

#include "base/logging/log.h"

namespace app::verify {
namespace {

using base::Result;

/// Further differences are reported at once, and only the table's outcome tells whether they were repaired.
constexpr size_t kMaxHeldDifferences = 100000;

}  // namespace

Result<TableOutcome> KeyedVerifier::run() {
  bool may_be_mended = false;
  Result<TableOutcome> outcome = compare([&](const std::string& name, Difference difference) {
    may_be_mended = may_be_mended || !EntryPairReader::is_unfit(name);
    if (repair_ && held_.size() < kMaxHeldDifferences) {
      held_.emplace_back(name, std::move(difference));
    } else {
      listener().on_difference(difference);
    }
  });
  const Result<> repaired = outcome && repair_ && may_be_mended && !replica_.stalled() ? repair(*outcome) : Result<>();
  for (const auto& [name, difference] : held_) listener().on_difference(difference);
  WT_TRY(repaired);
  return outcome;
}

Result<> KeyedVerifier::repair(TableOutcome& outcome) {
  base::log_info("having table {} copied again", pair().name());
  WT_TRY(replica_.request_rebuild(pair()));
  WT_ASSIGN(const std::string reason, replica_.await_ready(pair()));
  if (!reason.empty()) {
    base::log_warn("table {} is not repaired: {}", pair().name(), reason);
    return {};
  }
  std::unordered_map<std::string_view, size_t> places;
  for (size_t place = 0; place < held_.size(); ++place) places.emplace(held_[place].first, place);
  const bool holds_all = std::ssize(held_) == outcome.differences;
  std::vector<bool> remains(held_.size());
  WT_ASSIGN(const TableOutcome after, compare([&](const std::string& name, Difference difference) {
              if (const auto place = places.find(name); place != places.end()) {
                remains[place->second] = true;
                held_[place->second].second = std::move(difference);
              } else if (holds_all) {
                ++outcome.differences;
                listener().on_difference(difference);
              }
            }));
  for (size_t place = 0; place < held_.size(); ++place) held_[place].second.repaired = !remains[place];
  const int64_t found = std::max(outcome.differences, after.differences);
  outcome = after;
  outcome.differences = found;
  outcome.repaired = found - after.differences;
  outcome.recopied = true;
  return {};
}

Result<TableOutcome> KeyedVerifier::compare(const OnDifference& on_difference) {
  WT_ASSIGN(reader_, EntryPairReader::open(replica_, pair()));
  RowChecksums source;
  RowChecksums target;
  const Result<int64_t> rows = reader_->checksum_entries(source, target, listener().on_progress);
  // A swap of copies can have cut the scan short, with or without an error.
  WT_TRY(check_ready());
  WT_TRY(rows);
  TableOutcome outcome{.rows = *rows, .changing = -changing()};
  WT_TRY(for_each_suspect_group(
      source, target, [&](Suspects suspects) { return examine(std::move(suspects), outcome, on_difference); }));
  outcome.changing += changing();
  return outcome;
}

Result<> KeyedVerifier::examine(Suspects suspects, TableOutcome& outcome, const OnDifference& on_difference) {
  reader_->expect(suspects.keys, suspects.notes);
  WT_ASSIGN(std::vector<Discrepancy> confirmed, confirm_keys(std::move(suspects.keys)));
  // Shorter keys first puts numbers in order.
  std::ranges::sort(confirmed, {}, [](const Discrepancy& each) {
    const std::string_view label = each.source.copies > 0 ? each.source.label : each.target.label;
    return std::pair(label.size(), label);
  });
  for (const Discrepancy& each : confirmed) {
    std::vector<std::string> columns;
    for (const size_t column : each.evidence.columns()) columns.push_back(reader_->copy().shape.columns[column].name);
    ++outcome.differences;
    outcome.rejected += each.source.rejection.empty() ? 0 : 1;
    on_difference(each.key, describe(each, std::move(columns)));
  }
  return {};
}

Result<> KeyedVerifier::check_ready() {
  WT_TRY(Verifier::check_ready());
  if (replica_.state_of(pair()).live->copy == reader_->copy()) return {};
  return base::transient("the sink has replaced its copy in the target");
}

Result<ObservedRows> KeyedVerifier::read_target(std::span<const std::string> keys) {
  Result<ObservedRows> rows = reader_->read_target(keys);
  if (!rows) WT_TRY(check_ready());
  target_has_entries_ = rows && std::ranges::any_of(*rows, [](const auto& row) { return row.second.copies > 0; });
  return rows;
}

Result<bool> KeyedVerifier::is_quiet_since(int64_t applied) {
  // The answer costs a wait, and only settles whether an entry is extra.
  if (!target_has_entries_) return false;
  WT_ASSIGN(const int64_t stored, replica_.applied(pair().topic));
  if (stored != applied) return false;
  // The sink may have written more than it has stored.
  WT_TRY(replica_.catch_up());
  WT_ASSIGN(const int64_t written, replica_.applied(pair().topic));
  return written == applied;
}

}  // namespace app::verify
