#pragma once

#include "sinks/database/sql/table.h"

/// Tells which of a source table's defaults, constraints and indexes a PostgreSQL target has. No I/O.
namespace app::verify {

/// Whether the primary key that the sink creates already provides that object.
bool comes_with_key(const sinks::database::Table& table, const schemas::SchemaObject& object);

/// Whether one of the target's schema objects, `present`, is equivalent to `wanted`, under any name.
bool has_counterpart(std::span<const schemas::SchemaObject> present, const schemas::SchemaObject& wanted);

}  // namespace app::verify
