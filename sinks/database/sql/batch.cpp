#include "sinks/database/sql/batch.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/hash_index.h"

namespace sinks::database {
namespace {

using schemas::Cell;
using schemas::Row;
using Kind = Change::Kind;

/// The last state of each key of one table.
class TableFolder {
 public:
  TableFolder(const Table& table, base::Arena& arena) : folded_{.table = &table}, arena_(arena) {}

  void take(const Change& change) {
    folded_.copying = folded_.copying || change.copying;
    if (change.kind == Kind::kTruncate) {
      folded_.truncate = true;
      entries_.clear();
      index_.clear();
      return;
    }
    if (change.kind == Kind::kDelete) return remove(change.key, change.old_row);
    if (change.kind == Kind::kUpdate) return update(change.key, change.row);
    if (change.kind == Kind::kMove) remove(change.old_key, change.old_row);
    insert(change.key, change.row);
  }

  FoldedTable finish() && {
    for (const Entry& entry : entries_) {
      if (folded_.table->keyless()) {
        folded_.deletes.insert(folded_.deletes.end(), entry.lost, entry.row);
        folded_.inserts.insert(folded_.inserts.end(), entry.count, entry.row);
      } else if (entry.count == 0) {
        folded_.deletes.push_back(entry.row);
      } else {
        (entry.existed ? group_of(entry.row) : folded_.inserts).push_back(entry.row);
      }
    }
    return std::move(folded_);
  }

 private:
  struct Entry {
    std::string_view key;
    Row row;
    /// For a keyed table, 1 if the row exists at the end. For a keyless one, how many copies it gains.
    uint32_t count = 0;
    /// How many it loses before that. The two do not cancel, because a table that is being copied may lack the row.
    uint32_t lost = 0;
    bool existed = false;  ///< Before the batch.
  };

  void insert(std::string_view key, Row row) {
    Entry& entry = find_or_add(key, false);
    entry.row = row;
    entry.count = folded_.table->keyless() ? entry.count + 1 : 1;
  }

  void remove(std::string_view key, Row old_row) {
    Entry& entry = find_or_add(key, true);
    entry.row = old_row;
    if (entry.count == 0) ++entry.lost;
    entry.count = folded_.table->keyless() && entry.count > 0 ? entry.count - 1 : 0;
  }

  void update(std::string_view key, Row row) {
    if (folded_.table->keyless()) return;  // Every column is in the key, so nothing changed.
    Entry& entry = find_or_add(key, true);
    if (entry.count == 1 && !is_whole(row)) {
      const std::span<Cell> merged = arena_.copy(row);
      for (size_t column = 0; column < merged.size(); ++column) {
        if (!merged[column].known()) merged[column] = entry.row[column];
      }
      row = merged;
    }
    entry.row = row;
    entry.count = 1;
  }

  std::vector<Row>& group_of(Row row) {
    const auto found = std::ranges::find_if(folded_.updates, [&](const std::vector<Row>& group) {
      return std::ranges::equal(group.front(), row, {}, &Cell::known, &Cell::known);
    });
    return found != folded_.updates.end() ? *found : folded_.updates.emplace_back();
  }

  Entry& find_or_add(std::string_view key, bool existed) {
    const auto [number, is_new] = index_.insert(key, [this](size_t at) { return entries_[at].key; });
    return is_new ? entries_.emplace_back(Entry{.key = key, .existed = existed}) : entries_[number];
  }

  FoldedTable folded_;
  base::Arena& arena_;
  std::vector<Entry> entries_;
  base::HashIndex index_;
};

}  // namespace

void Batch::clear() {
  changes_.clear();
  arena_.clear();
}

std::optional<std::vector<FoldedTable>> Batch::fold() {
  std::deque<TableFolder> folders;
  std::unordered_map<const Table*, TableFolder*> by_table;
  for (const Change& change : changes_) {
    if (change.kind == Kind::kMove && !is_whole(change.row)) return std::nullopt;
    if (change.table->keeps_deleted() && change.kind != Kind::kInsert && change.kind != Kind::kUpdate)
      return std::nullopt;
    TableFolder*& folder = by_table[change.table];
    if (folder == nullptr) folder = &folders.emplace_back(*change.table, arena_);
    folder->take(change);
  }
  std::vector<FoldedTable> tables;
  tables.reserve(folders.size());
  for (TableFolder& folder : folders) tables.push_back(std::move(folder).finish());
  return tables;
}

std::vector<size_t> known_columns(Row row) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].known()) columns.push_back(column);
  }
  return columns;
}

bool is_whole(Row row) { return std::ranges::all_of(row, &Cell::known); }

}  // namespace sinks::database
