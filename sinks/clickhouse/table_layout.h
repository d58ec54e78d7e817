#pragma once

#include "sinks/clickhouse/column_type.h"
#include "sinks/keyed/copy.h"

/// How a table of the source becomes one of ClickHouse's. No I/O.
namespace sinks::clickhouse {

/// Starts the names of all tables that the sink makes, apart from its views.
inline constexpr std::string_view kOwnPrefix = "_waltide_";

/// What the pipeline file says of one table.
struct TableChoices {
  std::vector<std::string> order_by;
  std::string partition_by;  ///< A column, or day, month or year of one, as in month(created_at). Empty for none.
  std::vector<std::string> as_text;
};

/// The layout's `identity` is the sort key, in its order.
base::Result<keyed::Layout> lay_out_table(const schemas::TableSchema& shape, std::string place,
                                          const TableChoices& choices);

struct StoredColumn {
  /// Such as c3, after its attnum. So a rename changes only the view, and no later column has the same name.
  std::string name;
  std::string shown_name;  ///< In the view.
  ColumnType type;
  bool is_sorted_by = false;

  /// Of an array: the column that says whether it is NULL.
  [[nodiscard]] std::string null_flag() const { return name + "_is_null"; }
  [[nodiscard]] std::string shown_null_flag() const { return shown_name + "__is_null"; }
  /// The names and types of the one or two columns that it takes, in the order of its RowBinary.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> parts() const;
};

/// The ReplacingMergeTree that holds a copy.
struct StoredTable {
  std::string name;
  std::vector<StoredColumn> columns;  ///< One for each of the shape's.
  std::vector<size_t> sort_key;
  std::string partition_key;  ///< In SQL. Empty for none.

  static StoredTable of(const keyed::Copy& copy);
  static std::string name_of(std::string_view place, std::string_view copy_id);

  /// Null if it has none of that name.
  [[nodiscard]] const StoredColumn* find(std::string_view column_name) const;
  // Both have commas between the names.
  [[nodiscard]] std::string column_list() const;
  [[nodiscard]] std::string sort_key_list() const;
};

/// What the rows from before the column was added have in it, in RowBinary.
base::Result<std::string> missing_value(const keyed::Copy& copy, const StoredTable& table, size_t column);

/// Whether adding and dropping columns turns one into the other.
bool can_alter_table(const keyed::Copy& from, const keyed::Copy& to);

}  // namespace sinks::clickhouse
