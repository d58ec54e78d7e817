#include "connectors/postgres/catalog/partitions.h"

#include <ranges>

namespace connectors::postgres {
namespace {

using base::Json;

/// A partition's own bound. Nothing if a reader could not tell its rows by that.
std::optional<schemas::ColumnBounds> own_bounds(const TableFacts& table, const Json& partition, const Json& parent) {
  const std::vector<std::string> columns = parent["by"].texts();
  const std::optional<size_t> column = columns.size() == 1 ? table.schema.find_column(columns[0]) : std::nullopt;
  if (!column || table.rules.contains(columns[0])) return std::nullopt;
  return schemas::ColumnBounds::parse(partition["bound"].text(), table.schema, *column);
}

/// A partitioned table has no rows, so only its partitions have missing values.
void add_missing_values(TableFacts& table, const Json& values) {
  for (ColumnFingerprint& column : table.fingerprint.columns) {
    if (!values.has(column.name) || std::exchange(column.has_missing_value, true)) continue;
    if (const auto place = table.schema.find_column(column.name))
      table.schema.identities[*place].missing_value = values[column.name].text();
  }
}

}  // namespace

void add_partitions(TableFacts& table, const Json& members) {
  std::map<std::string, const Json*> by_oid;
  for (const Json& member : members.items()) {
    by_oid[member["oid"].text()] = &member;
    for (const std::string& name : member["by"].texts()) {
      if (const ColumnFingerprint* column = table.fingerprint.column(name))
        table.partition_columns.insert(column->number);
    }
  }
  for (const Json& member : members.items() | std::views::drop(1)) {
    PartitionFingerprint& partition =
        table.fingerprint.partitions.emplace_back(PartitionFingerprint{.oid = member["oid"].text(),
                                                                       .file = member["file"].text(),
                                                                       .attached = member["attached"].text(),
                                                                       .untouched = member["untouched"].boolean(),
                                                                       .parent = member["parent"].text(),
                                                                       .has_exact_bounds = true});
    for (const Json* level = &member; level != members.items().data();) {
      const Json* parent = by_oid.at((*level)["parent"].text());
      std::optional<schemas::ColumnBounds> bounds = own_bounds(table, *level, *parent);
      bounds ? partition.bounds.push_back(*std::move(bounds)) : void(partition.has_exact_bounds = false);
      level = parent;
    }
    add_missing_values(table, member["filled"]);
  }
}

}  // namespace connectors::postgres
