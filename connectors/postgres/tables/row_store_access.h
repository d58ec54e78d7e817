#pragma once

#include "connectors/postgres/tables/table.h"

namespace connectors::postgres {

/// Reads and writes tables' rows in the row store, ignoring stored values that the table's RowStoreState marks as
/// stale.
class RowStoreAccess {
 public:
  /// `store` may be null if no table is stored. Both must outlive it.
  RowStoreAccess(RowStore* store, stream::SchemaStore& schemas) : store_(store), schemas_(schemas) {}

  /// Gives the unknown cells of `row`, which has the table's shape, the values that they had just before `position`, as
  /// far as those are known. They last until the next recall.
  base::Result<> recall(const Table& table, std::span<const OwnedCell> missing_values, std::string_view key,
                        schemas::Position position, std::span<schemas::Cell> row);

  /// An empty row is a deletion.
  base::Result<> remember(const Table& table, std::string_view key, schemas::Position position, schemas::Row row);
  /// The same for an insert into a table that is stored.
  base::Result<> remember_new(const Table& table, std::string_view key, schemas::Position position, schemas::Row row);

 private:
  /// For each column of a shape, its place in an earlier version's rows, or one of these.
  using Places = std::vector<int>;
  static constexpr int kAdded = -1;
  static constexpr int kRetyped = -2;

  base::Result<const Places*> places_in(const schemas::TableSchema& shape, int32_t version);

  RowStore* store_;
  stream::SchemaStore& schemas_;
  std::map<std::pair<const schemas::TableSchema*, int32_t>, Places> places_;
  std::vector<schemas::Cell> cells_;
};

}  // namespace connectors::postgres
