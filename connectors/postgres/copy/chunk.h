#pragma once

#include <unordered_map>

#include "base/arena.h"
#include "connectors/postgres/wal/snapshot.h"
#include "schemas/formats/waltide/event_encoder.h"

namespace connectors::postgres {

/// Rows that own their text.
struct RowBlock {
  base::Arena arena;
  std::vector<std::span<schemas::Cell>> rows;

  /// Copies the row, without listing it.
  std::span<schemas::Cell> keep(schemas::Row row);
  void add(schemas::Row row) { rows.push_back(keep(row)); }
};

/// A change in the stream. A key is empty where there is no such row; both are for a truncate.
struct StreamedChange {
  Xid xid = 0;
  const schemas::TableSchema* shape = nullptr;
  std::string_view old_key;
  std::string_view new_key;
  schemas::Row new_row;
};

/// The rows that one query of a copy reads, on their way into the log. It does no I/O.
///
/// They are written once the stream has passed every transaction that the query saw. Meanwhile the stream also brings
/// transactions that it did not see, and those are applied here. So the rows end up as they are at that very point of
/// the stream, and nothing older ever follows something newer.
///
/// A keyed table's rows are held and patched in place. A keyless table is too large to hold, so its changes are
/// counted, and its rows are matched against those counts one by one.
class Chunk {
 public:
  /// `schema` is the shape that the query reads, and must outlive the chunk. It observes from before the query starts.
  explicit Chunk(const schemas::TableSchema& schema) : schema_(schema), encoder_(schema, "", "") {}

  /// The query has run. A keyless table's rows are not given here.
  void open(Snapshot snapshot, RowBlock read = {});

  void observe(const StreamedChange& change);

  /// A keyed table's rows; or the rows that a keyless table has gained so far.
  [[nodiscard]] std::vector<schemas::Row> rows() const;

  /// For a keyless table. Call it once the rows that the table gained have been written. The rows that the query read
  /// are then written between the stream's changes. A change may remove a row that has not been written yet, and there
  /// is no key to check that by. So every removed row is "lent": it is written just before the change, and an equal row
  /// from the query is skipped later.
  void start_lending();
  void lend(std::string_view key, schemas::Row row) { count(key, row, -1); }
  /// For a keyless table: whether to write a row that the query read. Call once for each.
  bool survives(std::string_view key);
  /// Call after the last row. Gives the lent rows that had been written already, which must be deleted once more.
  [[nodiscard]] std::vector<schemas::Row> unpaid() const;

  [[nodiscard]] bool is_lending() const { return lending_; }
  /// Whether it holds so many changes that the stream should wait for it.
  [[nodiscard]] bool is_crowded() const;
  /// Whether it must be read again, because it saw a change of another shape, or too many changes.
  [[nodiscard]] bool spoiled() const { return spoiled_; }

 private:
  struct Entry {
    std::span<schemas::Cell> row;
    int64_t count = 0;
  };

  Entry* find(std::string_view key);
  void count(std::string_view key, schemas::Row row, int64_t change);
  /// Spoils the chunk if the changes take too much memory, not counting the largest.
  void weigh(size_t bytes_before);
  [[nodiscard]] std::vector<schemas::Row> counted(int64_t sign) const;

  const schemas::TableSchema& schema_;
  schemas::EventEncoder encoder_;
  std::optional<Snapshot> snapshot_;
  std::vector<StreamedChange> early_;  ///< Changes that are held until the snapshot is known.
  RowBlock read_;
  RowBlock changes_;
  size_t largest_change_ = 0;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> by_key_;  ///< Built when the first change needs it.
  bool lending_ = false;
  bool truncated_ = false;
  bool spoiled_ = false;
};

}  // namespace connectors::postgres
