#pragma once

#include <unordered_map>

#include "base/arena.h"
#include "connectors/postgres/snapshot.h"

namespace connectors::postgres {

/// Rows that one query read, on their way into the stream. It does no I/O.
///
/// They are written once the stream has passed every transaction that the query saw. Meanwhile the stream also brings
/// transactions that it did not see, and those are applied here. So the rows end up as they are at that very point of
/// the stream, and nothing older ever follows something newer.
///
/// A keyed table's rows are added first and patched in place. A keyless table is too large to hold, so its changes are
/// counted first, and its rows are then set against those counts one by one.
class Chunk {
 public:
  /// `schema` is the shape that the query read.
  Chunk(Snapshot snapshot, schemas::TableSchema schema)
      : snapshot_(std::move(snapshot)), schema_(std::move(schema)), encoder_(schema_, "", "") {}
  Chunk(Chunk&&) = delete;

  /// For a keyed table. Copies the row.
  void add(schemas::Row row);

  /// Takes a change from the stream. A key is empty where there is no such row; both are for a truncate.
  void observe(Xid xid, const schemas::TableSchema& shape, std::string_view old_key, std::string_view new_key,
               schemas::Row new_row);

  /// For a keyless table: whether a row that the query read still exists. Call once for each.
  bool survives(std::string_view key);

  /// A keyed table's rows; or the rows that a keyless table has gained, once survives() has seen all the others.
  [[nodiscard]] std::vector<schemas::Row> rows() const;

  /// It met a change of another shape, or too many, and must be read again.
  [[nodiscard]] bool spoiled() const { return spoiled_; }
  [[nodiscard]] bool met_key_change() const { return met_key_change_; }
  [[nodiscard]] const schemas::TableSchema& schema() const { return schema_; }
  [[nodiscard]] size_t bytes() const { return arena_.bytes(); }

 private:
  struct Entry {
    std::span<schemas::Cell> row;
    int64_t count = 0;
  };

  std::span<schemas::Cell> keep(schemas::Row row);
  Entry* find(std::string_view key);
  void count(std::string_view key, schemas::Row row, int64_t change);

  Snapshot snapshot_;
  const schemas::TableSchema schema_;
  schemas::EventEncoder encoder_;
  base::Arena arena_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> by_key_;  ///< Built when the first change needs it.
  size_t bytes_read_ = 0;
  bool truncated_ = false;
  bool spoiled_ = false;
  bool met_key_change_ = false;
};

}  // namespace connectors::postgres
