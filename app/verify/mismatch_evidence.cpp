#include "app/verify/mismatch_evidence.h"

#include <algorithm>

namespace app::verify {
namespace {

/// A row that flips between two states at random passes a round with a chance of at most one in four.
constexpr int kRounds = 14;

}  // namespace

ObservedRows empty_observations(std::span<const std::string> keys) {
  ObservedRows observations;
  for (const std::string& key : keys) observations[key];
  return observations;
}

MismatchEvidence::Verdict MismatchEvidence::add_round(const ObservedRow& before, const ObservedRow& target,
                                                      const ObservedRow& after, bool quiet) {
  if (target.same_rows(before) || target.same_rows(after)) return Verdict::kEqual;
  if (before.copies != after.copies) return Verdict::kChanging;
  const Mismatch mismatch = target.copies < after.copies   ? Mismatch::kMissing
                            : target.copies > after.copies ? Mismatch::kExtra
                                                           : Mismatch::kDifferent;
  if (rounds_ > 0 && mismatch != mismatch_) return Verdict::kChanging;
  std::vector<size_t> columns;
  for (size_t i = 0; mismatch == Mismatch::kDifferent && i < after.cells.size(); ++i) {
    const bool suspected = rounds_ == 0 || std::ranges::count(columns_, i) > 0;
    if (suspected && before.cells[i] == after.cells[i] && target.cells[i] != after.cells[i]) columns.push_back(i);
  }
  if (mismatch == Mismatch::kDifferent && columns.empty()) return Verdict::kChanging;
  mismatch_ = mismatch;
  columns_ = std::move(columns);
  const bool certain = after.unwritten_since(before) && (quiet || mismatch != Mismatch::kExtra);
  return ++rounds_ == kRounds || certain ? Verdict::kDiffers : Verdict::kOpen;
}

}  // namespace app::verify
