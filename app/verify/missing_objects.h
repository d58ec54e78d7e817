#pragma once

#include "sinks/database/sql/table.h"

/// Tells which of a source table's defaults, constraints and indexes a PostgreSQL target has. No I/O.
namespace app::verify {

/// Whether the sink's own key gives the table that extra.
bool comes_with_key(const sinks::database::Table& table, const schemas::SchemaObject& object);

/// Whether one of the target's extras, `present`, does what `wanted` does, under any name.
bool has_counterpart(std::span<const schemas::SchemaObject> present, const schemas::SchemaObject& wanted);

}  // namespace app::verify
