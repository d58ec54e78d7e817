#pragma once

#include <map>
#include <set>

#include "sinks/database/batch.h"
#include "sinks/postgres/row_sql.h"

namespace sinks::postgres {

/// Writes batches within a target's open transaction.
///
/// A large batch is folded. New rows go straight in by COPY, and the others through a temporary table. If a new row
/// turns out to be there already, the new rows take the second way too. If that still trips a constraint, as two rows
/// that swap a unique value do, the batch is applied row by row in source order, as a small one always is.
class BatchWriter {
 public:
  /// How many rows of each table were to keep values that the target does not have, because it lacks those rows.
  using Missing = std::map<schemas::TableName, int64_t>;

  /// `connection` must outlive it.
  explicit BatchWriter(base::pg::Connection& connection) : connection_(connection) {}

  base::Result<Missing> write(database::Batch& batch);

 private:
  base::Result<> write_in_order(std::span<const database::Change> changes);
  base::Result<> write_folded(const database::FoldedTable& folded, bool expect_conflicts);
  base::Result<> delete_rows(const schemas::TableSchema& table, std::span<const schemas::Row> rows);
  base::Result<> update_rows(const database::FoldedTable& folded, std::span<const schemas::Row> rows);
  base::Result<> copy(const std::string& sql, Columns columns, std::span<const schemas::Row> rows);
  base::Result<> queue(const schemas::TableSchema& table, base::pg::Statement statement, bool needs_row = false);
  base::Result<> run_queue();
  base::Result<> use_operators_of(const schemas::TableSchema& table);

  base::pg::Connection& connection_;
  std::string buffer_;
  std::vector<base::pg::Statement> queue_;
  std::vector<std::pair<const schemas::TableSchema*, bool>> queued_for_;  ///< With whether the row must exist.
  std::string operator_path_;
  std::set<schemas::TableName> conflicting_;  ///< Being copied over rows that are there.
  Missing missing_;
};

}  // namespace sinks::postgres
