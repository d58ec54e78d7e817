#include "connectors/postgres/partition_move.h"

#include <algorithm>

#include "connectors/postgres/tables/row_store_access.h"

namespace connectors::postgres {
namespace {

using Kind = schemas::SchemaObject::Kind;

bool is_generated(const schemas::TableSchema& shape, const std::string& column) {
  return shape.objects && std::ranges::any_of(*shape.objects, [&](const schemas::SchemaObject& object) {
           return object.name == column && (object.kind == Kind::kSequence || object.kind == Kind::kIdentity);
         });
}

bool holds(const PartitionFingerprint& partition, const schemas::TableSchema& shape, schemas::Row row) {
  return partition.holds_rows() && partition.has_exact_bounds &&
         std::ranges::all_of(partition.bounds, [&](const schemas::ColumnBounds& bounds) {
           const std::optional<size_t> place = shape.find_number(bounds.number);
           return place && row[*place].state == schemas::Cell::State::kText && bounds.contains(row[*place].text);
         });
}

}  // namespace

bool is_outbox_move(const TableFacts& table, const schemas::TableSchema& shape, const std::string& id_column,
                    schemas::Row deleted, schemas::Row inserted) {
  const auto is_same = [&](size_t column) {
    return is_same_value(shape.columns[column], deleted[column], inserted[column]);
  };
  const std::optional<size_t> id = shape.follow_column(id_column);
  return id && !deleted[*id].is_null() && is_same(*id) &&
         std::ranges::any_of(table.partition_columns, [&](int32_t number) {
           const std::optional<size_t> place = shape.find_number(number);
           return place && !is_same(*place);
         });
}

bool is_partition_move(const TableFacts& table, const schemas::TableSchema& shape, schemas::Row deleted,
                       schemas::Row inserted) {
  if (!shape.has_identities()) return false;
  bool has_moved = false;
  bool has_own_id = false;
  bool has_own_key = false;
  bool has_values = false;
  bool keeps_values = true;
  for (size_t column = 0; column < shape.columns.size(); ++column) {
    const std::string& name = shape.columns[column].name;
    const bool is_same = is_same_value(shape.columns[column], deleted[column], inserted[column]);
    if (table.partition_columns.contains(shape.identities[column].number)) {
      // A newly generated id is a new row.
      if (!is_same && is_generated(shape, name)) return false;
      has_moved = has_moved || !is_same;
    } else if (std::ranges::count(shape.key, column) > 0) {
      if (!is_same) return false;
      has_own_key = true;
      has_own_id = has_own_id || name == "id" || is_generated(shape, name);
    } else {
      has_values = true;
      keeps_values = keeps_values && is_same;
    }
  }
  // In ranges, a key such as (sensor, day) is often that of another row. Lists are of states or regions.
  const bool changes_list =
      std::ranges::any_of(table.fingerprint.partitions, [&](const PartitionFingerprint& partition) {
        return std::ranges::any_of(partition.bounds, [&](const schemas::ColumnBounds& bounds) {
          const std::optional<size_t> place = shape.find_number(bounds.number);
          return place && !bounds.values.empty() &&
                 !is_same_value(shape.columns[*place], deleted[*place], inserted[*place]);
        });
      });
  return has_moved && (has_own_id || (has_own_key && changes_list) || (has_values && keeps_values)) &&
         std::ranges::none_of(table.fingerprint.partitions, [&](const PartitionFingerprint& partition) {
           return holds(partition, shape, deleted) && holds(partition, shape, inserted);
         });
}

}  // namespace connectors::postgres
