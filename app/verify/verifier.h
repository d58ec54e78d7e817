#pragma once

#include "app/verify/table_pair_reader.h"

namespace app::verify {

struct Difference {
  Mismatch flaw = Mismatch::kDifferent;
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
  bool recopied = false;  ///< Rows could not be mended one by one, so the table was copied again.
};

/// Compares one table while writes go on, and mends it if asked to.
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
  struct Case {
    std::string key;
    MismatchEvidence evidence;
    ObservedRow source;  ///< From before the sink last caught up.
    ObservedRow target;
    bool repaired = false;
  };

  base::Result<> examine(std::vector<std::string> keys);
  /// Those of the keys that differ.
  base::Result<std::vector<Case>> prove(std::vector<std::string> keys);
  /// Writing a row again does not mend a generated column that the target computes in another way.
  base::Result<> check_mends(std::span<Case> cases);
  /// Gives the keys that need another round.
  base::Result<std::vector<std::string>> round(std::span<const std::string> keys,
                                               std::map<std::string, MismatchEvidence>& evidence,
                                               std::vector<Case>& proven);
  base::Result<> check_ready();
  static std::vector<std::string> keys_of(std::span<const Case> cases);
  base::Result<> mend(std::span<Case> cases);
  base::Result<> try_mends(std::span<Case> cases);
  /// Within a transaction in which the sink waits.
  base::Result<> write_mends(std::span<Case> cases);
  base::Result<> recopy();
  void report(const Case& proven);

  Replica& replica_;
  const TablePair& pair_;
  const bool repair_;
  const Listener& listener_;
  std::unique_ptr<TablePairReader> sides_;
  TableOutcome outcome_;
  bool needs_recopy_ = false;
  int64_t unmendable_ = 0;  ///< Rows that differ only in generated columns, so that a copy may leave them so.
};

}  // namespace app::verify
