#pragma once

#include <functional>
#include <span>

#include "schemas/table.h"

/// Pieces of PostgreSQL's SQL that both its source and its sink need.
namespace schemas {

std::string quoted_table(const TableName& name);

/// The quoted names of some of a table's columns, separated by commas, each after `prefix`.
std::string column_list(const TableSchema& schema, std::span<const size_t> columns, std::string_view prefix = "");

/// A statement that lets the rest of the transaction find the operators of the table's extension types. Empty if it
/// has none.
std::string operator_path_sql(const TableSchema& schema);

/// All the columns, for a query's select list, with NULL in the place of each one that `reads` turns down.
std::string select_list(const TableSchema& schema, const std::function<bool(const std::string&)>& reads);

}  // namespace schemas
