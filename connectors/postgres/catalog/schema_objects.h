#pragma once

#include "connectors/postgres/catalog/catalog.h"

namespace connectors::postgres {

/// Fills in each table's `schema.objects`. PostgreSQL prints a definition only under a lock on its table, so those of a
/// table that DDL has locked stay unknown. Run it in a transaction.
base::Result<> add_schema_objects(base::pg::Connection& connection, std::vector<TableFacts>& tables);

}  // namespace connectors::postgres
