#pragma once

#include <set>

#include "sinks/database/sql/batch.h"
#include "sinks/database/target.h"

namespace sinks::database {

/// Writes batches within a target's open transaction.
///
/// A large batch is folded to one change for each key, and written with the target's bulk operations. If an insert hits
/// an existing row, the inserts are retried as updates. If that fails too, as it does when two rows swap a unique
/// value, the batch is applied row by row in source order, as a small one always is. If even that fails, the writer
/// identifies the rejected row. The statements of all tables are sent together, so a batch takes a few round trips.
class BatchWriter {
 public:
  /// The tables in which a partial update, which leaves some values out, found no row.
  using Missing = std::set<const Table*>;

  struct Rejection {
    const Table* table = nullptr;
    Fault fault = Fault::kOther;
  };

  /// `target` must outlive it.
  explicit BatchWriter(Target& target) : target_(target) {}

  /// With `in_order` nothing is folded.
  base::Result<Missing> write(Batch& batch, bool in_order = false);

  /// Set if the last write failed at a row that the target refused.
  [[nodiscard]] const std::optional<Rejection>& rejection() const { return rejection_; }

 private:
  struct Queued {
    const Change* change = nullptr;
    const Table* needs_row_of = nullptr;
    std::span<const schemas::Row> rows;  ///< Of a bulk update.
  };

  /// False if the batch must go in order.
  base::Result<bool> try_folded(Batch& batch);
  base::Result<> write_folded(std::span<const FoldedTable> tables, bool expect_conflicts);
  base::Result<> insert_rows(const Table& table, std::span<const schemas::Row> rows);
  base::Result<> delete_rows(const Table& table, std::span<const schemas::Row> rows);
  base::Result<> write_folded(const FoldedTable& folded, bool expect_conflicts);
  base::Result<> update_rows(const FoldedTable& folded, std::span<const schemas::Row> rows);
  base::Result<> write_in_order(std::span<const Change> changes);
  base::Result<> queue_change(const Change& change);
  base::Result<> queue_upsert(const Table& table, schemas::Row row);
  /// Called after a rollback to the savepoint. Succeeds if it has removed the cause of the rejection, so that a retry
  /// may work.
  base::Result<> resolve_rejection(std::span<const Change> changes);
  base::Result<> queue(Statement statement, const Table* needs_row_of = nullptr,
                       std::span<const schemas::Row> rows = {});
  base::Result<> run_queue();
  void start_over();
  /// Undoes the batch, or passes `error` on if the transaction is lost.
  base::Result<> undo(const base::Error& error);

  Target& target_;
  std::vector<Statement> queue_;
  std::vector<Queued> queued_for_;
  std::vector<Queued> unmatched_;  ///< Bulk updates of complete rows, some of which the target lacks.
  const Change* current_ = nullptr;
  const Change* unbatched_from_ = nullptr;  ///< From here on, each statement runs by itself.
  const Change* first_suspect_ = nullptr;
  bool evicting_ = false;
  std::set<schemas::TableName> conflicting_;  ///< Tables whose copy has hit existing rows.
  Missing missing_;
  std::optional<Rejection> rejection_;
};

}  // namespace sinks::database
