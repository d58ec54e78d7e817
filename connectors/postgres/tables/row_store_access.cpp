#include "connectors/postgres/tables/row_store_access.h"

namespace connectors::postgres {

using base::Result;
using schemas::Position;

Result<const RowStoreAccess::Places*> RowStoreAccess::places_in(const schemas::TableSchema& shape, int32_t version) {
  if (const auto known = places_.find({&shape, version}); known != places_.end()) return &known->second;
  WT_ASSIGN(const schemas::TableSchema* earlier, schemas_.get(shape.topic, version));
  Places& places = places_[{&shape, version}];
  for (const schemas::Column& column : shape.columns) {
    const std::optional<size_t> place = earlier->find_column(column.name);
    places.push_back(!place ? kAdded : earlier->columns[*place] == column ? static_cast<int>(*place) : kRetyped);
  }
  return &places;
}

Result<> RowStoreAccess::recall(const Table& table, std::span<const OwnedCell> missing_values, std::string_view key,
                                Position position, std::span<schemas::Cell> row) {
  if (!table.stored()) return {};
  const RowStoreState& row_store = table.progress.row_store;
  WT_ASSIGN(const std::optional<RowVersion> version, store_->read(table.store_id, key, position));
  if (!version || version->position < row_store.floor || !decode_cells(*version, cells_)) return {};
  const schemas::TableSchema& shape = *table.schema();
  WT_ASSIGN(const Places* places, places_in(shape, version->schema_version));
  for (size_t column = 0; column < row.size(); ++column) {
    const int place = (*places)[column];
    if (row[column].known() || place == kRetyped || place >= std::ssize(cells_)) continue;
    const auto floor = row_store.column_floors.find(shape.columns[column].name);
    if (floor != row_store.column_floors.end() && version->position < floor->second) continue;
    row[column] = place == kAdded ? missing_values[column].cell() : cells_[place];
  }
  return {};
}

Result<> RowStoreAccess::remember(const Table& table, std::string_view key, Position position, schemas::Row row) {
  // The row is written even below the floor, since a restart can lower the floor.
  return table.stored() ? store_->write(table.store_id, key, position, table.schema()->version, row) : Result<>();
}

Result<> RowStoreAccess::remember_new(const Table& table, std::string_view key, Position position, schemas::Row row) {
  return store_->insert(table.store_id, key, position, table.schema()->version, row, table.progress.row_store.floor);
}

}  // namespace connectors::postgres
