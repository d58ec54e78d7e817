#include "sinks/postgres/batch_writer.h"

#include <algorithm>

#include "base/text.h"
#include "schemas/copy_text.h"
#include "schemas/sql.h"

namespace sinks::postgres {
namespace {

using base::Result;
using database::Change;
using database::FoldedTable;
using schemas::Row;
using schemas::TableSchema;

/// Below these sizes, single statements beat the fixed cost of folding a batch, and of staging a set of rows.
constexpr size_t kFewChanges = 24;
constexpr size_t kFewRows = 64;
constexpr size_t kCopyBufferBytes = 64 << 10;
constexpr size_t kMaxQueued = 512;

bool is_whole(Row row) { return std::ranges::all_of(row, &schemas::Cell::known); }

}  // namespace

Result<BatchWriter::Missing> BatchWriter::write(database::Batch& batch) {
  const auto folded = batch.changes().size() > kFewChanges ? batch.fold() : std::nullopt;
  const auto start_over = [&] {
    missing_.clear();
    queue_.clear();
    queued_for_.clear();
    operator_path_.clear();
  };
  start_over();
  for (bool expect_conflicts = false; folded; expect_conflicts = true) {
    WT_TRY(connection_.run("savepoint batch"));
    const FoldedTable* failed = nullptr;
    Result<> written;
    for (auto table = folded->begin(); table != folded->end() && written; ++table) {
      if (!table->copying) conflicting_.erase(table->table->name);
      failed = &*table;
      written = write_folded(*table, expect_conflicts || conflicting_.contains(table->table->name));
    }
    if (written) {
      WT_TRY(connection_.run("release savepoint batch"));
      return missing_;
    }
    const std::string sqlstate = connection_.sqlstate();
    if (!sqlstate.starts_with("23")) return base::within(written.error(), "table {}", failed->table->name.text());
    WT_TRY(connection_.run("rollback to savepoint batch; release savepoint batch"));
    start_over();
    if (expect_conflicts || sqlstate != "23505") break;
    conflicting_.insert(failed->table->name);
  }
  if (const Result<> written = write_in_order(batch.changes()); !written) {
    std::set<std::string> names;
    for (const auto& [table, needs_row] : queued_for_) names.insert(table->name.text());
    if (names.empty()) return base::Failure(written.error());
    return base::within(written.error(), "table {}", base::join(std::vector(names.begin(), names.end()), " or "));
  }
  return missing_;
}

Result<> BatchWriter::write_in_order(std::span<const Change> changes) {
  for (const Change& change : changes) {
    const TableSchema& table = *change.table;
    WT_TRY(use_operators_of(table));
    const bool moves = change.kind == Change::Kind::kMove;
    if (change.kind == Change::Kind::kTruncate) {
      WT_TRY(queue(table, {delete_all_sql(table)}));
    } else if (change.kind == Change::Kind::kDelete) {
      WT_TRY(queue(table, delete_row(table, change.old_row)));
    } else if (table.keyless()) {
      if (moves) WT_TRY(queue(table, delete_row(table, change.old_row)));
      if (change.kind != Change::Kind::kUpdate) WT_TRY(queue(table, upsert_row(table, change.row)));
    } else {
      const bool whole = is_whole(change.row);
      // Until a repair that is on its way arrives, the target can have rows that the source does not.
      if (moves) WT_TRY(queue(table, make_room(table, change.old_row, change.row)));
      if (moves || !whole) {
        WT_TRY(queue(table, update_row(table, moves ? change.old_row : change.row, change.row),
                     !whole && !change.copying));
      }
      if (whole) WT_TRY(queue(table, upsert_row(table, change.row)));
    }
  }
  return run_queue();
}

Result<> BatchWriter::write_folded(const FoldedTable& folded, bool expect_conflicts) {
  const TableSchema& table = *folded.table;
  WT_TRY(use_operators_of(table));
  if (folded.truncate) WT_TRY(connection_.run(delete_all_sql(table)));
  WT_TRY(delete_rows(table, folded.deletes));
  for (const std::vector<Row>& group : folded.updates) WT_TRY(update_rows(folded, group));
  if (folded.inserts.empty()) return {};
  if (expect_conflicts && !table.keyless()) return update_rows(folded, folded.inserts);
  return copy(copy_in_sql(table), table.all_columns(), folded.inserts);
}

Result<> BatchWriter::delete_rows(const TableSchema& table, std::span<const Row> rows) {
  // Each statement scans a keyless table.
  if (rows.size() <= (table.keyless() ? 1 : kFewRows)) {
    for (const Row row : rows) WT_TRY(queue(table, delete_row(table, row)));
    return run_queue();
  }
  const Stage stage(table, table.identity());
  WT_TRY(copy(stage.fill_sql(), stage.columns(), rows));
  WT_TRY(connection_.run(stage.delete_sql()));
  return {};
}

Result<> BatchWriter::update_rows(const FoldedTable& folded, std::span<const Row> rows) {
  const TableSchema& table = *folded.table;
  const bool whole = is_whole(rows.front());
  if (rows.size() <= kFewRows) {
    for (const Row row : rows) {
      WT_TRY(queue(table, whole ? upsert_row(table, row) : update_row(table, row, row), !whole && !folded.copying));
    }
    return run_queue();
  }
  const Stage stage(table, database::known_columns(rows.front()));
  WT_TRY(copy(stage.fill_sql(), stage.columns(), rows));
  int64_t absent = std::ssize(rows);
  if (table.columns.size() > table.key.size()) {
    WT_ASSIGN(const base::pg::Rows updated, connection_.run(stage.update_sql()));
    absent -= updated.affected();
  }
  if (absent > 0 && whole) WT_TRY(connection_.run(stage.insert_missing_sql()));
  if (absent > 0 && !whole && !folded.copying) missing_[table.name] += absent;
  return {};
}

Result<> BatchWriter::copy(const std::string& sql, Columns columns, std::span<const Row> rows) {
  WT_TRY(connection_.begin_copy(sql));
  buffer_.clear();
  for (const Row& row : rows) {
    for (const size_t column : columns) schemas::append_copy_cell(buffer_, row[column]);
    schemas::end_copy_line(buffer_, columns.size());
    if (buffer_.size() < kCopyBufferBytes && &row != &rows.back()) continue;
    WT_TRY(connection_.put_copy(buffer_));
    buffer_.clear();
  }
  return connection_.end_copy();
}

Result<> BatchWriter::queue(const TableSchema& table, base::pg::Statement statement, bool needs_row) {
  queue_.push_back(std::move(statement));
  queued_for_.emplace_back(&table, needs_row);
  return queue_.size() < kMaxQueued ? Result<>() : run_queue();
}

Result<> BatchWriter::run_queue() {
  if (queue_.empty()) return {};
  WT_ASSIGN(const std::vector<int64_t> counts, connection_.run_prepared(queue_));
  for (size_t i = 0; i < counts.size(); ++i) {
    if (const auto& [table, needs_row] = queued_for_[i]; needs_row && counts[i] == 0) ++missing_[table->name];
  }
  queue_.clear();
  queued_for_.clear();
  return {};
}

Result<> BatchWriter::use_operators_of(const TableSchema& table) {
  std::string path = schemas::operator_path_sql(table);
  if (path.empty() || path == operator_path_) return {};
  WT_TRY(run_queue());
  WT_TRY(connection_.run(path));
  operator_path_ = std::move(path);
  return {};
}

}  // namespace sinks::postgres
