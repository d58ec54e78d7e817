#pragma once

#include <vector>

#include "base/arena.h"
#include "sinks/database/sql/table.h"

namespace sinks::database {

struct Change {
  enum class Kind { kInsert, kUpdate, kMove, kDelete, kTruncate };

  Kind kind = Kind::kInsert;
  const Table* table = nullptr;
  std::string_view key;      ///< Of the new row, or of the one deleted.
  std::string_view old_key;  ///< Of a move, which is an update that changes the key.
  schemas::Row row;          ///< The new row. An unknown cell keeps its value. A truncate has the time in it.
  schemas::Row old_row;      ///< Of a move or a delete. At least its key is known.
  bool copying = false;      ///< The target may lack the row that this changes, or have the one that it inserts.
  /// During a re-copy into a table that has rows, the table that records the keys written. Otherwise null.
  const Table* seen_keys = nullptr;
};

/// The net effect of a batch on one table: first the truncate, then the deletes, then the rest in any order.
struct FoldedTable {
  const Table* table = nullptr;
  bool truncate = false;
  bool copying = false;
  std::vector<schemas::Row> deletes;  ///< For a keyless table, one for each copy of a row that goes.
  std::vector<schemas::Row> inserts;
  /// Rows that the target should have, in groups that know the same columns.
  std::vector<std::vector<schemas::Row>> updates;
};

/// Changes on their way to a target, in source order, with each table in one shape. It does no I/O.
class Batch {
 public:
  /// Where the text and cells of the changes must live.
  [[nodiscard]] base::Arena& arena() { return arena_; }

  void add(const Change& change) { changes_.push_back(change); }
  void clear();

  [[nodiscard]] std::span<const Change> changes() const { return changes_; }
  [[nodiscard]] size_t bytes() const { return arena_.bytes() + changes_.size() * sizeof(Change); }

  /// Folds the changes to each key into one, column by column. Tables are in order of first appearance. Nothing if a
  /// row moves to another key with values that only the target has, or leaves a table that keeps deleted rows.
  std::optional<std::vector<FoldedTable>> fold();

 private:
  base::Arena arena_;
  std::vector<Change> changes_;
};

/// The indexes of the row's known cells.
std::vector<size_t> known_columns(schemas::Row row);
bool is_whole(schemas::Row row);

}  // namespace sinks::database
