#pragma once

#include <unordered_map>

#include "base/arena.h"
#include "connectors/postgres/wal/snapshot.h"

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

/// Rows that one query reads, on their way into the stream. It does no I/O.
///
/// They are written once the stream has passed every transaction that the query saw. Meanwhile the stream also brings
/// transactions that it did not see, and those are applied here. So the rows end up as they are at that very point of
/// the stream, and nothing older ever follows something newer.
///
/// A keyed table's rows are held and patched in place. A keyless table is too large to hold, so its changes are
/// counted, and its rows are set against those counts one by one.
class Chunk {
 public:
  /// `schema` is the shape that the query reads, and must outlive the chunk. It observes from before the query starts.
  explicit Chunk(const schemas::TableSchema& schema) : schema_(schema), encoder_(schema, "", "") {}

  /// The query has run. A keyless table's rows are not given here.
  void open(Snapshot snapshot, RowBlock read = {});

  void observe(const StreamedChange& change);

  /// A keyed table's rows; or the rows that a keyless table has gained so far.
  [[nodiscard]] std::vector<schemas::Row> rows() const;

  /// For a keyless table, once the rows that it gained have been written: its own rows now follow, between changes.
  /// Nobody knows whether a row that a change removes is among those still to come, so each time one is lent: written
  /// out of turn, just before the change, and paid back by leaving out an equal one later.
  void start_lending();
  void lend(std::string_view key, schemas::Row row) { count(key, row, -1); }
  /// For a keyless table: whether to write a row that the query read. Call once for each.
  bool survives(std::string_view key);
  /// After the last row: those that were lent and had been written already, which must be deleted once more.
  [[nodiscard]] std::vector<schemas::Row> unpaid() const;

  [[nodiscard]] bool is_lending() const { return lending_; }
  /// It holds so many changes that the stream had better wait for it.
  [[nodiscard]] bool is_crowded() const;
  /// It met a change of another shape, or too many, and must be read again.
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
  std::vector<StreamedChange> early_;  ///< Until the snapshot is known.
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
