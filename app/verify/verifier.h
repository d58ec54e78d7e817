#pragma once

#include "app/verify/table_pair_reader.h"

namespace app::verify {

struct Difference {
  Mismatch mismatch = Mismatch::kDifferent;
  std::string key;
  std::vector<std::string> columns;  ///< Those that differ.
  int64_t rows = 1;                  ///< How many copies of a keyless row are missing or extra.
  bool repaired = false;
};

struct TableOutcome {
  int64_t rows = 0;
  int64_t differences = 0;
  int64_t repaired = 0;
  int64_t changing = 0;   ///< Rows that changed too fast to be compared.
  bool recopied = false;  ///< Rows could not be repaired one by one, so the table was copied again.
};

/// Compares one table while writes go on, and repairs it if asked to.
class Verifier {
 public:
  struct Listener {
    TablePairReader::OnProgress on_progress;
    std::function<void(const Difference&)> on_difference;
  };

  /// `pair` must be ready. All must outlive it.
  Verifier(Replica& replica, const TablePair& pair, bool repair, const Listener& listener)
      : replica_(replica), pair_(pair), repair_(repair), listener_(listener) {}

  /// The error is transient if the table changed its shape or began to be copied meanwhile.
  base::Result<TableOutcome> run() &&;

 private:
  struct Discrepancy {
    std::string key;
    MismatchEvidence evidence;
    ObservedRow source;  ///< From before the sink last caught up.
    ObservedRow target;
    bool repaired = false;
  };

  base::Result<> examine(std::vector<std::string> keys);
  /// The keys whose rows are confirmed to differ.
  base::Result<std::vector<Discrepancy>> confirm_keys(std::vector<std::string> keys);
  /// Compares repaired rows again, since rewriting a row does not fix a generated column that the target computes
  /// differently.
  base::Result<> check_repairs(std::span<Discrepancy> discrepancies);
  /// Gives the keys that need another round.
  base::Result<std::vector<std::string>> round(std::span<const std::string> keys,
                                               std::map<std::string, MismatchEvidence>& evidence,
                                               std::vector<Discrepancy>& confirmed);
  base::Result<> check_ready();
  static std::vector<std::string> keys_of(std::span<const Discrepancy> discrepancies);
  base::Result<> repair_rows(std::span<Discrepancy> discrepancies);
  base::Result<> try_repairs(std::span<Discrepancy> discrepancies);
  /// Call within a transaction that blocks the sink.
  base::Result<> write_repairs(std::span<Discrepancy> discrepancies);
  base::Result<> recopy();
  void report(const Discrepancy& confirmed);

  Replica& replica_;
  const TablePair& pair_;
  const bool repair_;
  const Listener& listener_;
  std::unique_ptr<TablePairReader> reader_;
  TableOutcome outcome_;
  bool needs_recopy_ = false;
  int64_t unrepairable_ = 0;  ///< Rows that differ only in generated columns, which a new copy may not fix.
};

}  // namespace app::verify
