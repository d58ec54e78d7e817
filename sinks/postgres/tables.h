#pragma once

#include "sinks/postgres/schema_objects.h"

/// Creates and changes a PostgreSQL target's tables, within its open transaction.
namespace sinks::postgres {

base::Result<> create_table(base::pg::Connection& connection, const database::Table& table);

/// As database::Target::rename().
base::Result<> rename_table(base::pg::Connection& connection, SchemaObjects& schema_objects,
                            const database::Table& before, const database::Table& table);

/// As database::Target::alter().
base::Result<bool> alter_table(base::pg::Connection& connection, SchemaObjects& schema_objects,
                               const database::Table* before, const database::Table& table,
                               const database::Alteration& alteration);

}  // namespace sinks::postgres
