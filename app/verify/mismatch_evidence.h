#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

/// Distinguishes a row that really differs from one whose change has yet to be replicated. No I/O.
namespace app::verify {

/// What one read of one side found under one key.
struct ObservedRow {
  int64_t copies = 0;                           ///< More than one only in a keyless table.
  uint64_t version = 0;                         ///< At the source, changes whenever a row is written.
  std::vector<uint64_t> cells;                  ///< A hash of each.
  std::string label;                            ///< The key, for people.
  std::vector<std::optional<std::string>> row;  ///< As an event has it, if that was asked for.
  std::string rejection;                        ///< At the source: why the target cannot hold it, if it cannot.

  [[nodiscard]] bool same_rows(const ObservedRow& other) const {
    return copies == other.copies && cells == other.cells;
  }
  [[nodiscard]] bool unwritten_since(const ObservedRow& earlier) const {
    return same_rows(earlier) && version == earlier.version;
  }
};

/// By key.
using ObservedRows = std::unordered_map<std::string, ObservedRow>;

/// What a read that finds none of the keys gives.
ObservedRows empty_observations(std::span<const std::string> keys);

enum class Mismatch { kMissing, kExtra, kDifferent };

/// The evidence that one key differs, collected in rounds. A round reads the source, waits until the sink has caught up
/// with that read, reads the target, and reads the source again.
///
/// A row that nobody wrote between the two reads of the source must be in the target, so one round is conclusive. So is
/// a round in which the sink applied nothing to the table. Otherwise a row could have been inserted and deleted in
/// between, and only the same mismatch in many consecutive rounds counts.
class MismatchEvidence {
 public:
  enum class Verdict { kEqual, kChanging, kOpen, kDiffers };

  /// `quiet` says that the sink applied nothing to the table from before the first read until after the second.
  Verdict add_round(const ObservedRow& before, const ObservedRow& target, const ObservedRow& after, bool quiet);

  [[nodiscard]] Mismatch mismatch() const { return mismatch_; }
  /// The columns that differ, in a row that both sides have.
  [[nodiscard]] const std::vector<size_t>& columns() const { return columns_; }

 private:
  Mismatch mismatch_ = Mismatch::kDifferent;
  std::vector<size_t> columns_;
  int rounds_ = 0;
};

}  // namespace app::verify
