#include "sinks/database/apply/batch_writer.h"

#include <algorithm>

#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::Row;
using Kind = Change::Kind;

/// Below these sizes, single statements beat the fixed cost of folding a batch, and of staging a set of rows.
constexpr size_t kFewChanges = 24;
constexpr size_t kFewRows = 64;
constexpr size_t kMaxQueued = 512;

constexpr const char* kSavepoint = "savepoint batch";
constexpr const char* kRelease = "release savepoint batch";

base::Failure refusal(const Change& change, const base::Error& error) {
  const Table& table = *change.table;
  if (change.kind == Kind::kTruncate) return base::within(error, "cannot empty table {}", name_text(table.name));
  const bool deletes = change.kind == Kind::kDelete;
  return base::within(
      error, "the target refused to {} row {} of table {}", deletes ? "delete" : "write",
      deletes ? table.describe(change.old_row, table.matched()) : table.describe(change.row, table.all_columns()),
      name_text(table.name));
}

}  // namespace

void BatchWriter::start_over() {
  missing_.clear();
  queue_.clear();
  queued_for_.clear();
  current_ = nullptr;
}

Result<> BatchWriter::undo(const base::Error& error) {
  if (error.kind == base::ErrorKind::kTransient) return base::Failure(error);
  start_over();
  if (!target_.execute("rollback to savepoint batch")) return base::Failure(error);
  return target_.execute(kRelease);
}

Result<BatchWriter::Missing> BatchWriter::write(Batch& batch, bool in_order) {
  start_over();
  rejection_.reset();
  evicting_ = false;
  const bool few = batch.changes().size() <= kFewChanges;
  WT_ASSIGN(bool folded, in_order || few ? false : try_folded(batch));
  if (folded) return missing_;
  for (;;) {
    unbatched_from_ = nullptr;
    const Result<> written = write_in_order(batch.changes());
    if (written) return missing_;
    WT_TRY(undo(written.error()));
    // The target may reject an intermediate version of a row that a later change in the batch corrects.
    const Change* suspect = first_suspect_;
    WT_ASSIGN(folded, few && !in_order ? try_folded(batch) : false);
    if (folded) return missing_;
    unbatched_from_ = suspect != nullptr ? suspect : batch.changes().data();
    WT_TRY(resolve_rejection(batch.changes()));
  }
}

Result<> BatchWriter::resolve_rejection(std::span<const Change> changes) {
  Result<> written = write_in_order(changes);
  if (written) return base::transient("the target refused a change, and then took it");
  const Fault fault = target_.fault();
  const Change* change = current_;
  WT_TRY(undo(written.error()));
  if (change == nullptr) return written;
  const Table& table = *change->table;
  const bool sweeping = change->seen_keys != nullptr;
  if (fault == Fault::kUnique && sweeping && !table.uniques.empty() && !std::exchange(evicting_, true)) return {};
  WT_ASSIGN(const bool relaxed, target_.relax_constraint(table, fault, written.error(), sweeping));
  if (relaxed) return {};
  rejection_ = {&table, fault};
  base::Error error = written.error();
  if (fault == Fault::kUnique && table.shared() && error.fix.empty()) {
    error.fix = fmt::format("if another source has a row with that key, add column {} to the table's primary key",
                            table.columns[*table.owner_column].name);
  }
  return refusal(*change, error);
}

Result<bool> BatchWriter::try_folded(Batch& batch) {
  const std::optional<std::vector<FoldedTable>> tables = batch.fold();
  if (!tables) return false;
  for (bool expect_conflicts = false;; expect_conflicts = true) {
    WT_TRY(target_.execute(kSavepoint));
    const FoldedTable* failed = nullptr;
    Result<> written;
    for (auto table = tables->begin(); table != tables->end() && written; ++table) {
      if (!table->copying) conflicting_.erase(table->table->name);
      failed = &*table;
      written = write_folded(*table, expect_conflicts || conflicting_.contains(table->table->name));
    }
    if (written) {
      WT_TRY(target_.execute(kRelease));
      return true;
    }
    const Fault fault = target_.fault();
    WT_TRY(undo(written.error()));
    if (expect_conflicts || fault != Fault::kUnique) return false;
    conflicting_.insert(failed->table->name);
  }
}

Result<> BatchWriter::write_folded(const FoldedTable& folded, bool expect_conflicts) {
  const Table& table = *folded.table;
  const RowSql sql(target_.dialect(), table);
  if (folded.truncate) WT_TRY(target_.run_one(sql.discard_all()));
  // Each statement scans a keyless table.
  const bool many = folded.deletes.size() > (table.keyless() ? 1 : kFewRows) && !table.shared();
  WT_ASSIGN(const bool deleted, many ? target_.delete_rows(table, folded.deletes) : false);
  if (!deleted) {
    for (const Row row : folded.deletes) WT_TRY(queue(sql.remove(row)));
    WT_TRY(run_queue());
  }
  for (const std::vector<Row>& group : folded.updates) WT_TRY(update_rows(folded, group));
  if (folded.inserts.empty()) return {};
  if (expect_conflicts && !table.keyless()) return update_rows(folded, folded.inserts);
  return target_.insert_rows(table, folded.inserts);
}

Result<> BatchWriter::update_rows(const FoldedTable& folded, std::span<const Row> rows) {
  const Table& table = *folded.table;
  const bool whole = is_whole(rows.front());
  const bool needs_rows = !whole && !folded.copying;
  if (rows.size() > kFewRows && !table.shared() && (whole || !table.keeps_deleted())) {
    WT_ASSIGN(const std::optional<int64_t> absent, target_.update_rows(table, rows));
    if (absent > 0 && needs_rows) missing_.insert(&table);
    if (absent) return {};
  }
  const RowSql sql(target_.dialect(), table);
  for (const Row row : rows) {
    WT_TRY(whole ? queue_upsert(table, row) : queue(sql.update(row, row), needs_rows ? &table : nullptr));
  }
  return run_queue();
}

Result<> BatchWriter::write_in_order(std::span<const Change> changes) {
  WT_TRY(queue({kSavepoint}));
  for (const Change& change : changes) {
    if (&change == unbatched_from_) WT_TRY(run_queue());
    current_ = &change;
    WT_TRY(queue_change(change));
  }
  WT_TRY(queue({kRelease}));
  return run_queue();
}

Result<> BatchWriter::queue_change(const Change& change) {
  const Table& table = *change.table;
  const RowSql sql(target_.dialect(), table);
  const bool moves = change.kind == Kind::kMove;
  if (change.kind == Kind::kTruncate) return queue(sql.remove_all(change.row));
  if (change.kind == Kind::kDelete) return queue(sql.remove(change.old_row));
  if (table.keyless()) {
    if (moves) WT_TRY(queue(sql.remove(change.old_row)));
    return change.kind == Kind::kUpdate ? Result<>() : queue(sql.insert(change.row));
  }
  if (evicting_ && change.seen_keys != nullptr) {
    for (const std::vector<size_t>& unique : table.uniques) {
      if (std::ranges::any_of(unique, [&](size_t column) { return !change.row[column].known(); })) continue;
      WT_TRY(queue(sql.evict(*change.seen_keys, unique, change.row)));
    }
  }
  const bool whole = is_whole(change.row);
  // Until a pending repair arrives, the target can have rows that the source does not.
  if (moves) WT_TRY(queue(sql.make_room(change.old_row, change.row)));
  if (moves || !whole) {
    WT_TRY(
        queue(sql.update(moves ? change.old_row : change.row, change.row), whole || change.copying ? nullptr : &table));
  }
  return whole ? queue_upsert(table, change.row) : Result<>();
}

Result<> BatchWriter::queue_upsert(const Table& table, Row row) {
  const RowSql sql(target_.dialect(), table);
  if (std::optional<Statement> upsert = sql.upsert(row)) return queue(*std::move(upsert));
  WT_TRY(queue(sql.update(row, row)));
  return queue(sql.insert_if_absent(row));
}

Result<> BatchWriter::queue(Statement statement, const Table* needs_row_of) {
  queue_.push_back(std::move(statement));
  queued_for_.push_back({current_, needs_row_of});
  const bool careful = unbatched_from_ != nullptr && current_ != nullptr && current_ >= unbatched_from_;
  return queue_.size() < kMaxQueued && !careful ? Result<>() : run_queue();
}

Result<> BatchWriter::run_queue() {
  if (queue_.empty()) return {};
  first_suspect_ = queued_for_.front().change;
  WT_ASSIGN(const std::vector<int64_t> counts, target_.run(queue_));
  for (size_t i = 0; i < counts.size(); ++i) {
    if (queued_for_[i].needs_row_of != nullptr && counts[i] == 0) missing_.insert(queued_for_[i].needs_row_of);
  }
  queue_.clear();
  queued_for_.clear();
  return {};
}

}  // namespace sinks::database
