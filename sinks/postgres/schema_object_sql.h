#pragma once

#include "sinks/database/sql/table.h"

/// The statements that make and drop a table's defaults, constraints and indexes. No I/O.
namespace sinks::postgres {

struct SchemaObjectSql {
  std::string make;
  std::string drop;
};

/// `name` is the name of the index or constraint in the target, and `definition` is the object's definition there.
SchemaObjectSql schema_object_sql(const database::Table& table, const schemas::SchemaObject& schema_object,
                                  const std::string& name, const std::string& definition);

/// A sequence in its table's schema moves with the table.
schemas::TableName sequence_place(const database::Table& table, const schemas::TableName& sequence);

/// Equal for two schema objects only if they are interchangeable.
std::string schema_object_identity(const database::Table& table, const schemas::SchemaObject& schema_object);

}  // namespace sinks::postgres
