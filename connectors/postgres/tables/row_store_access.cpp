#include "connectors/postgres/tables/row_store_access.h"

#include <algorithm>

namespace connectors::postgres {

using base::Result;
using schemas::Position;
using schemas::TableSchema;

Result<const RowStoreAccess::Mappings*> RowStoreAccess::mappings_for(const Table& table, const TableSchema& shape,
                                                                     int32_t version) {
  if (const auto known = mappings_.find({&shape, version}); known != mappings_.end()) return &known->second;
  WT_ASSIGN(const TableSchema* stored, table.progress.row_store.shape_of(schemas_, table.log->topic, version));
  Mappings& mappings = mappings_[{&shape, version}];
  // Columns without identities can be followed by name only as far as the first version that has them.
  const TableSchema* first_with_identities = nullptr;
  for (const TableSchema* later : schemas_.versions(stored->topic)) {
    if (later->version > stored->version && later->has_identities()) first_with_identities = later;
  }
  if (!stored->has_identities() && shape.has_identities() && first_with_identities != nullptr)
    mappings.emplace_back(*std::exchange(stored, first_with_identities), *first_with_identities);
  mappings.emplace_back(*stored, shape);
  return &mappings;
}

std::string_view RowStoreAccess::stored_key(const Table& table, std::string_view key, schemas::Row row) {
  if (table.progress.row_store.key_names.empty()) return key;
  key_.clear();
  table.progress.row_store.append_key(key_, *table.schema(), *table.schema(), row);
  return key_;
}

Result<std::optional<RowStoreAccess::StoredRow>> RowStoreAccess::read_key(const Table& table, const TableSchema& shape,
                                                                          std::string_view key, Position position) {
  const RowStoreState& state = table.progress.row_store;
  WT_ASSIGN(const std::optional<RowVersion> version, store_->read(table.store_id, key, position));
  if (!version || version->position < state.floor || !decode_cells(*version, cells_)) return std::nullopt;
  // An attached partition may have a key that a removed one had.
  if (!table.progress.partitions.attached_oids.empty()) {
    const RowStore::Staleness staleness = state.staleness(table.schema());
    if (staleness.floor_of_key && version->position < staleness.floor_of_key(key)) return std::nullopt;
  }
  WT_ASSIGN(const Mappings* mappings, mappings_for(table, shape, version->schema_version));
  for (const schemas::RowMapping& mapping : *mappings) {
    if (mapping.changes_nothing() && mapping.size() == cells_.size()) continue;
    mapped_.resize(mapping.size());
    for (size_t column = 0; column < mapped_.size(); ++column) mapped_[column] = mapping.cell(cells_, column);
    cells_.swap(mapped_);
  }
  return StoredRow{version->position, cells_};
}

Result<std::optional<RowStoreAccess::StoredRow>> RowStoreAccess::read(const Table& table, const TableSchema& shape,
                                                                      schemas::Row row, Position position) {
  key_.clear();
  table.progress.row_store.append_key(key_, *table.schema(), shape, row);
  return read_key(table, shape, key_, position);
}

Result<RowStoreAccess::Recalled> RowStoreAccess::recall(const Table& table, std::string_view key, Position position,
                                                        std::span<schemas::Cell> row, bool may_presume) {
  if (!table.stored()) return Recalled::kNothing;
  const TableSchema& shape = *table.schema();
  WT_ASSIGN(const std::optional<StoredRow> stored, read_key(table, shape, stored_key(table, key, row), position));
  if (!stored) return Recalled::kNothing;
  const std::map<int32_t, Position>& floors = table.progress.row_store.column_floors;
  const RowStoreState::Presumption& presumption = table.progress.row_store.presumption;
  const bool doubts = !may_presume && stored->position < presumption.floor && shape.has_identities();
  const auto is_stale = [&](size_t column) {
    if (doubts && presumption.columns.contains(shape.identities[column].number)) return true;
    // Without identities, a floor could be that of any column.
    return std::ranges::any_of(floors, [&](const auto& floor) {
      return stored->position < floor.second &&
             (!shape.has_identities() || shape.identities[column].number == floor.first);
    });
  };
  Recalled recalled = Recalled::kRow;
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].known()) continue;
    is_stale(column) ? void(recalled = Recalled::kRowWithStaleValues) : void(row[column] = stored->row[column]);
  }
  return recalled;
}

Result<> RowStoreAccess::remember(const Table& table, std::string_view key, Position position, schemas::Row row) {
  if (!table.stored()) return {};
  // The row is written even below the floor, since a restart can lower the floor.
  return store_->write(table.store_id, stored_key(table, key, row), position,
                       table.progress.row_store.stored_version(schemas_, *table.schema()), row);
}

Result<> RowStoreAccess::remember_new(const Table& table, std::string_view key, Position position, schemas::Row row) {
  const RowStoreState& state = table.progress.row_store;
  return store_->insert(table.store_id, stored_key(table, key, row), position,
                        state.stored_version(schemas_, *table.schema()), row, state.floor);
}

Result<> RowStoreAccess::remember_copied(const Table& table, std::string_view key, Position position,
                                         schemas::Row row) {
  if (!table.stored()) return {};
  const bool is_repeat = table.progress.copied_before && !table.progress.is_filling();
  return store_->write_copied(table.store_id, stored_key(table, key, row), position,
                              table.progress.row_store.stored_version(schemas_, *table.schema()), row, is_repeat);
}

Result<> RowStoreAccess::forget(const Table& table, std::string_view key, Position position, schemas::Row row) {
  return store_->write(table.store_id, stored_key(table, key, row), position, 0, {});
}

bool is_same_value(const schemas::Column& column, const schemas::Cell& one, const schemas::Cell& other) {
  if (!one.known() || one == other) return one.known();
  if (one.state != other.state) return false;
  // A standby's rows come from events, which spell some values otherwise.
  std::string first;
  std::string second;
  std::string scratch;
  schemas::append_json_value(first, column, one.text, scratch);
  schemas::append_json_value(second, column, other.text, scratch);
  return first == second;
}

}  // namespace connectors::postgres
