#include "connectors/postgres/catalog/schema_drift.h"

#include <algorithm>
#include <ranges>

namespace connectors::postgres {

using schemas::TableSchema;

bool same_shape(const TableSchema& logged, TableSchema described) {
  described.version = logged.version;
  described.topic = logged.topic;
  described.partitions = logged.partitions;
  described.starts = logged.starts;
  described.format = logged.format;
  return logged == described;
}

Drift compare_shapes(const TableSchema& from, const TableSchema& to, const TableSchema* catalog_schema) {
  Drift drift;
  const auto keys_of = [](const TableSchema& schema) {
    std::vector<schemas::Column> columns;
    columns.reserve(schema.key.size());
    for (const size_t column : schema.key) columns.push_back(schema.columns[column]);
    return columns;
  };
  // The order of a key's columns is part of an event's key.
  if (keys_of(from) != keys_of(to)) return {Repair::kReplace, "its key changed", true};

  std::vector<std::string> vanished;
  std::vector<size_t> places;
  for (const schemas::Column& column : from.columns) {
    const std::optional<size_t> place = to.find_column(column.name);
    place ? places.push_back(*place) : vanished.push_back(column.name);
    if (!place || to.columns[*place].type == column.type) continue;
    drift.need(Repair::kReplace, fmt::format("column {} has a new type", column.name));
    drift.stale_columns.push_back(column.name);
  }
  if (!std::ranges::is_sorted(places)) {
    // Any of them may have been dropped and added again, and any two of one type may have swapped their names.
    drift.need(Repair::kRefill, "its columns are in another order");
    for (size_t one = 0; one < places.size(); ++one) {
      const schemas::Column& column = to.columns[places[one]];
      const bool came_last =
          std::ranges::any_of(places | std::views::drop(one), [&](size_t later) { return later < places[one]; });
      const bool has_twin =
          std::ranges::count(places, column.type, [&](size_t place) { return to.columns[place].type; }) > 1;
      if (came_last || has_twin) drift.stale_columns.push_back(column.name);
    }
  }
  const bool may_be_renamed = places.size() < to.columns.size();
  const bool comes_back = catalog_schema != nullptr && std::ranges::any_of(vanished, [&](const std::string& name) {
                            return catalog_schema->find_column(name).has_value();
                          });
  if (vanished.empty() || !(may_be_renamed || comes_back || to.keyless())) return drift;
  drift.need(Repair::kRefill, fmt::format("column {} was renamed or dropped", vanished.front()));
  std::ranges::move(vanished, std::back_inserter(drift.stale_columns));
  for (const schemas::Column& column : to.columns) {
    if (!from.find_column(column.name)) drift.stale_columns.push_back(column.name);
  }
  return drift;
}

}  // namespace connectors::postgres
