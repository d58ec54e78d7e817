#include "sinks/database/apply/batch_writer.h"

#include <algorithm>

#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::Row;
using Kind = Change::Kind;

/// Below these sizes, single statements beat the fixed cost of folding a batch, and of planning a bulk statement.
constexpr size_t kFewChanges = 24;
constexpr size_t kFewRows = 16;
constexpr size_t kMaxQueued = 1024;
/// From this size on, Target::insert_rows() is worth the round trips that it takes.
constexpr size_t kManyBytes = 256 << 10;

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

bool is_large(std::span<const Row> rows) {
  size_t bytes = 0;
  return std::ranges::any_of(rows, [&](Row row) {
    for (const schemas::Cell& cell : row) bytes += cell.text.size() + 1;
    return bytes >= kManyBytes;
  });
}

}  // namespace

void BatchWriter::start_over() {
  missing_.clear();
  queue_.clear();
  queued_for_.clear();
  unmatched_.clear();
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
  unbatched_from_ = nullptr;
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
    const Result<> written = write_folded(*tables, expect_conflicts);
    if (written) return true;
    const Fault fault = target_.fault();
    WT_TRY(undo(written.error()));
    if (expect_conflicts || fault != Fault::kUnique) return false;
  }
}

Result<> BatchWriter::write_folded(std::span<const FoldedTable> tables, bool expect_conflicts) {
  WT_TRY(queue({kSavepoint}));
  for (const FoldedTable& folded : tables) {
    if (!folded.copying) conflicting_.erase(folded.table->name);
    WT_TRY(write_folded(folded, expect_conflicts || conflicting_.contains(folded.table->name)));
  }
  WT_TRY(run_queue());
  for (const Queued& update : std::exchange(unmatched_, {}))
    WT_TRY(queue(target_.dialect().insert_many(*update.needs_row_of, update.rows, true)));
  WT_TRY(queue({kRelease}));
  return run_queue();
}

Result<> BatchWriter::write_folded(const FoldedTable& folded, bool expect_conflicts) {
  const Table& table = *folded.table;
  if (folded.truncate) WT_TRY(queue(RowSql(target_.dialect(), table).discard_all()));
  WT_TRY(delete_rows(table, folded.deletes));
  for (const std::vector<Row>& group : folded.updates) WT_TRY(update_rows(folded, group));
  if (folded.inserts.empty()) return {};
  return expect_conflicts && !table.keyless() && !table.has_deferred_key ? update_rows(folded, folded.inserts)
                                                                         : insert_rows(table, folded.inserts);
}

Result<> BatchWriter::delete_rows(const Table& table, std::span<const Row> rows) {
  const Dialect& dialect = target_.dialect();
  // Each statement scans a keyless table.
  if (rows.size() > (table.keyless() ? 1 : kFewRows) && !table.shared() && dialect.has_bulk_statements() &&
      !table.matched().empty()) {
    for (Statement& statement : dialect.delete_many(table, rows)) WT_TRY(queue(std::move(statement)));
    return {};
  }
  for (const Row row : rows) WT_TRY(queue(RowSql(dialect, table).remove(row)));
  return {};
}

Result<> BatchWriter::insert_rows(const Table& table, std::span<const Row> rows) {
  const Dialect& dialect = target_.dialect();
  if (dialect.has_bulk_statements() && !table.columns.empty() && !is_large(rows)) {
    if (rows.size() > kFewRows) return queue(dialect.insert_many(table, rows, false));
    for (const Row row : rows) WT_TRY(queue(RowSql(dialect, table).insert(row)));
    return {};
  }
  WT_TRY(run_queue());
  Result<> inserted = target_.insert_rows(table, rows);
  if (!inserted && target_.fault() == Fault::kUnique) conflicting_.insert(table.name);
  return inserted;
}

Result<> BatchWriter::update_rows(const FoldedTable& folded, std::span<const Row> rows) {
  const Table& table = *folded.table;
  const Dialect& dialect = target_.dialect();
  const bool whole = is_whole(rows.front());
  const Table* needs_row_of = !whole && !folded.copying ? &table : nullptr;
  const bool many = rows.size() > kFewRows && !table.shared() && (whole || !table.keeps_deleted());
  if (many && dialect.has_bulk_statements()) {
    if (!table.overwritten(known_columns(rows.front())).empty())
      return queue(dialect.update_many(table, rows), whole ? &table : needs_row_of, rows);
    if (whole) return queue(dialect.insert_many(table, rows, true));
  } else if (many && whole) {
    WT_TRY(run_queue());
    WT_ASSIGN(const bool written, target_.upsert_rows(table, rows));
    if (written) return {};
  }
  for (const Row row : rows)
    WT_TRY(whole ? queue_upsert(table, row) : queue(RowSql(dialect, table).update(row, row), needs_row_of));
  return {};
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
  if (table.keyless() || table.has_deferred_key) {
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

Result<> BatchWriter::queue(Statement statement, const Table* needs_row_of, std::span<const Row> rows) {
  queue_.push_back(std::move(statement));
  queued_for_.push_back({current_, needs_row_of, rows});
  const bool careful = unbatched_from_ != nullptr && current_ != nullptr && current_ >= unbatched_from_;
  return queue_.size() < kMaxQueued && !careful ? Result<>() : run_queue();
}

Result<> BatchWriter::run_queue() {
  if (queue_.empty()) return {};
  first_suspect_ = queued_for_.front().change;
  WT_ASSIGN(const std::vector<int64_t> counts, target_.run(queue_));
  for (size_t i = 0; i < counts.size(); ++i) {
    const Queued& ran = queued_for_[i];
    if (ran.needs_row_of == nullptr || counts[i] >= std::max<int64_t>(std::ssize(ran.rows), 1)) continue;
    !ran.rows.empty() && is_whole(ran.rows.front()) ? unmatched_.push_back(ran)
                                                    : void(missing_.insert(ran.needs_row_of));
  }
  queue_.clear();
  queued_for_.clear();
  return {};
}

}  // namespace sinks::database
