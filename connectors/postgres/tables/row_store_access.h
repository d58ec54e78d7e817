#pragma once

#include "connectors/postgres/tables/table.h"
#include "schemas/evolution.h"

namespace connectors::postgres {

/// Reads and writes tables' rows in the row store. It reads a row that was stored under an earlier schema as the schema
/// changes since have left it, and ignores what the table's RowStoreState marks as stale.
class RowStoreAccess {
 public:
  struct StoredRow {
    schemas::Position position;
    schemas::Row row;  ///< It lasts until the next read.
  };

  enum class Recalled { kRow, kRowWithStaleValues, kNothing };

  /// `store` may be null if no table is stored. Both must outlive it.
  RowStoreAccess(RowStore* store, stream::SchemaStore& schemas) : store_(store), schemas_(schemas) {}

  /// Gives the unknown cells of `row` the values that they had just before `position`, as far as those are known. `row`
  /// has the table's shape, and `key` is its key in events. The values last until the next read. Presumed values count
  /// as stale unless it `may_presume`.
  base::Result<Recalled> recall(const Table& table, std::string_view key, schemas::Position position,
                                std::span<schemas::Cell> row, bool may_presume = true);
  /// The stored row that has the key of `row`, with its stale columns too. Both are in `shape`, which must be logged.
  base::Result<std::optional<StoredRow>> read(const Table& table, const schemas::TableSchema& shape, schemas::Row row,
                                              schemas::Position position);
  base::Result<> remember(const Table& table, std::string_view key, schemas::Position position, schemas::Row row);
  /// The same for an insert into a table that is stored.
  base::Result<> remember_new(const Table& table, std::string_view key, schemas::Position position, schemas::Row row);
  /// The same for a row that a copy has read.
  base::Result<> remember_copied(const Table& table, std::string_view key, schemas::Position position,
                                 schemas::Row row);
  /// Records the deletion of `row`.
  base::Result<> forget(const Table& table, std::string_view key, schemas::Position position, schemas::Row row);

 private:
  /// What reads a stored version as a shape: one mapping, or two in turn.
  using Mappings = std::vector<schemas::RowMapping>;

  std::string_view stored_key(const Table& table, std::string_view key, schemas::Row row);
  base::Result<std::optional<StoredRow>> read_key(const Table& table, const schemas::TableSchema& shape,
                                                  std::string_view key, schemas::Position position);
  base::Result<const Mappings*> mappings_for(const Table& table, const schemas::TableSchema& shape, int32_t version);

  RowStore* store_;
  stream::SchemaStore& schemas_;
  std::map<std::pair<const schemas::TableSchema*, int32_t>, Mappings> mappings_;
  std::string key_;
  std::vector<schemas::Cell> cells_;
  std::vector<schemas::Cell> mapped_;
};

/// Whether both are known, and would be the same in an event.
bool is_same_value(const schemas::Column& column, const schemas::Cell& one, const schemas::Cell& other);

}  // namespace connectors::postgres
