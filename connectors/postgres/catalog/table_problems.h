#pragma once

#include "connectors/postgres/catalog/catalog.h"

/// Finds, in what the catalog says of a table, its identity and whatever keeps it from being captured. No check
/// overwrites a problem that an earlier one found. No I/O.
namespace connectors::postgres {

struct TableCatalogInfo {
  base::Json members;  ///< The table, and then its partitions.
  std::string role;    ///< Our role's name, quoted.
  bool may_read = false;
  bool rows_are_hidden = false;
  base::Json publication;  ///< Its settings, and those of the table's entry in it. Null if there is none.

  bool may_publish_generated = false;  ///< The server can.

  /// Whether it sends that stored generated column. One that Waltide has yet to make will, if it can.
  [[nodiscard]] bool publishes_generated(int32_t column) const;
  /// Whether the publication sends the column of that number, if it has the table at all.
  [[nodiscard]] bool lists(int32_t column) const;
};

/// For a column of these `types`, which may hold whole rows of a table that a rule covers.
void check_row_types(TableFacts& table, const ColumnFingerprint& column, std::span<const schemas::UserType> types,
                     const NameHistory& names);

void block_for_nested_money(TableFacts& table, const ColumnFingerprint& column);

/// For a partition that a rule covered before it was attached, and whose rows would now come as its table's.
void check_partition_rules(TableFacts& table, const TableCatalogInfo& info, const NameHistory& names,
                           const SourceSpec& spec);

/// Whether the partition has something hidden that its table has not.
bool hides_more_than(const TableFacts& table, Oid partition, const NameHistory& names, const SourceSpec& spec);

/// Sets the key and what depends on it, and makes the other checks.
void check_table(TableFacts& table, const TableCatalogInfo& info, int server_version);

}  // namespace connectors::postgres
