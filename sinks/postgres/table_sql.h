#pragma once

#include "schemas/table.h"

/// The statements that create and change a target's tables and types. No I/O.
namespace sinks::postgres {

std::string create_table_sql(const schemas::TableSchema& table);

/// Takes a table from one shape to the next. If `to` does not keep the rows of `from`, they are deleted, and the source
/// sends them again. `primary_key` names the table's constraint, if it has one.
std::vector<std::string> alter_table_sql(const schemas::TableSchema& from, const schemas::TableSchema& to,
                                         const std::string& primary_key);

std::string add_column_sql(const schemas::TableSchema& table, const schemas::Column& column);

/// A domain is made without its constraints, which the source has enforced.
std::string create_type_sql(const schemas::UserType& type);

/// Adds the labels or the last fields that a type with the parts `present` lacks. Fails if it differs in any other way
/// that could change a value.
base::Result<std::vector<std::string>> extend_type_sql(const schemas::UserType& type,
                                                       const std::vector<std::string>& present);

/// Whether a column of type `target` holds every value of type `source` unchanged.
bool can_hold(std::string_view target, std::string_view source);

}  // namespace sinks::postgres
