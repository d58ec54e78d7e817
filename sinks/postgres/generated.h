#pragma once

#include <map>

#include "schemas/table.h"

/// What the values of generated columns depend on. No I/O.
namespace sinks::postgres {

/// Whether the expression, as PostgreSQL prints it, refers to the column.
bool uses(const schemas::GeneratedColumn& generated, std::string_view column);

/// Whether any of the table's generated columns does.
bool generates_from(const schemas::TableSchema& table, std::string_view column);

/// By column, the collations of those that others are generated from. A column must have its collation before that, and
/// cannot change it afterwards.
std::map<std::string, std::string> generating_collations(const schemas::TableSchema& table);

/// The columns that others are generated from under both shapes, and that have another collation under the second.
std::vector<std::string> recollated(const schemas::TableSchema& before, const schemas::TableSchema& table);

}  // namespace sinks::postgres
