#pragma once

#include "app/verify/table_pair_reader.h"
#include "app/verify/verifier.h"

namespace app::verify {

/// Verifies a table of a database sink. It repairs row by row, and has the table copied again where that fails.
class DatabaseVerifier final : public Verifier {
 public:
  DatabaseVerifier(DatabaseReplica& replica, const TablePair& pair, bool repair, const Listener& listener)
      : Verifier(replica, pair, listener), replica_(replica), repair_(repair) {}

  base::Result<TableOutcome> run() override;

 private:
  base::Result<ObservedRows> read_source(std::span<const std::string> keys) override {
    return reader_->read_source(keys, false);
  }
  base::Result<ObservedRows> read_target(std::span<const std::string> keys) override;
  base::Result<bool> is_quiet_since(int64_t applied) override;
  base::Result<bool> await_commits() override { return reader_->await_commits(); }

  base::Result<> examine(std::vector<std::string> keys);
  /// Compares repaired rows again, since rewriting a row does not fix a generated column that the target computes
  /// differently.
  base::Result<> check_repairs(std::span<Discrepancy> discrepancies);
  static std::vector<std::string> keys_of(std::span<const Discrepancy> discrepancies);
  base::Result<> repair_rows(std::span<Discrepancy> discrepancies);
  base::Result<> try_repairs(std::span<Discrepancy> discrepancies);
  /// Call within a transaction that blocks the sink.
  base::Result<> write_repairs(std::span<Discrepancy> discrepancies);
  base::Result<> recopy();
  void report(const Discrepancy& confirmed);

  DatabaseReplica& replica_;
  const bool repair_;
  std::unique_ptr<TablePairReader> reader_;
  TableOutcome outcome_;
  bool needs_recopy_ = false;
  int64_t unrepairable_ = 0;  ///< Rows that differ only in generated columns, which a new copy may not fix.
};

}  // namespace app::verify
