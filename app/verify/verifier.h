#pragma once

#include "app/verify/mismatch_evidence.h"
#include "app/verify/replica.h"
#include "app/verify/row_checksums.h"

namespace app::verify {

struct Difference {
  Mismatch mismatch = Mismatch::kDifferent;
  std::string key;
  std::vector<std::string> columns;  ///< Those that differ.
  int64_t rows = 1;                  ///< How many copies of a keyless row are missing or extra.
  bool repaired = false;
  std::string rejection;  ///< Why the target cannot hold the row. Empty if it can.
};

struct TableOutcome {
  int64_t rows = 0;
  int64_t differences = 0;
  int64_t repaired = 0;
  int64_t rejected = 0;   ///< The differences that are rows which the target cannot hold.
  int64_t changing = 0;   ///< Rows that changed too fast to be compared.
  bool recopied = false;  ///< Rows could not be repaired one by one, so the table was copied again.
};

/// Compares one table while writes go on, and repairs it if asked to. This class tells real differences from changes
/// that are on their way, and a subclass reads and repairs its kind of target.
class Verifier {
 public:
  struct Listener {
    /// Told how many of the source's rows have been read.
    std::function<void(int64_t)> on_progress;
    std::function<void(const Difference&)> on_difference;
  };

  virtual ~Verifier() = default;

  /// Call it once. The error is transient if the table changed its shape or began to be copied meanwhile.
  virtual base::Result<TableOutcome> run() = 0;

 protected:
  /// Keys whose checksums differ, and the note of each.
  struct Suspects {
    std::vector<std::string> keys;
    std::vector<std::string> notes;
  };

  struct Discrepancy {
    std::string key;
    MismatchEvidence evidence;
    ObservedRow source;  ///< From before the sink last caught up.
    ObservedRow target;
    bool repaired = false;
  };

  /// `pair` must be ready. All must outlive it.
  Verifier(Replica& replica, const TablePair& pair, const Listener& listener)
      : followed_(replica), pair_(pair), listener_(listener) {}

  /// Visits the keys whose rows differ between the two, in groups of a bounded size.
  static base::Result<> for_each_suspect_group(RowChecksums& source, RowChecksums& target,
                                               const std::function<base::Result<>(Suspects)>& visit);
  /// The keys whose rows are confirmed to differ.
  base::Result<std::vector<Discrepancy>> confirm_keys(std::vector<std::string> keys);
  /// Loads the sink's state, and fails with a transient error if the table can no longer be compared.
  virtual base::Result<> check_ready();
  static Difference describe(const Discrepancy& confirmed, std::vector<std::string> columns);

  [[nodiscard]] const TablePair& pair() const { return pair_; }
  [[nodiscard]] const Listener& listener() const { return listener_; }
  /// How many keys have changed too fast for confirm_keys().
  [[nodiscard]] int64_t changing() const { return changing_; }

 private:
  /// These give an ObservedRow for each of the keys.
  virtual base::Result<ObservedRows> read_source(std::span<const std::string> keys) = 0;
  virtual base::Result<ObservedRows> read_target(std::span<const std::string> keys) = 0;
  /// Whether the sink has applied nothing to the table since Replica::applied() gave that.
  virtual base::Result<bool> is_quiet_since(int64_t applied) = 0;
  /// As SourceReader::await_commits().
  virtual base::Result<bool> await_commits() = 0;

  /// Gives the keys that need another round.
  base::Result<std::vector<std::string>> round(std::span<const std::string> keys,
                                               std::map<std::string, MismatchEvidence>& evidence,
                                               std::vector<Discrepancy>& confirmed);

  Replica& followed_;
  const TablePair& pair_;
  const Listener& listener_;
  int64_t changing_ = 0;
};

}  // namespace app::verify
