#pragma once

#include "connectors/postgres/catalog/fingerprint.h"
#include "schemas/table.h"

/// What follows from the stream moving a table from one shape to another. It may show shapes that no catalog scan saw.
namespace connectors::postgres {

/// Whether two schemas differ in nothing but their place in the log.
bool same_shape(const schemas::TableSchema& logged, schemas::TableSchema described);

/// `catalog_schema` is the shape that the catalog has now, or null if the table is gone.
Drift compare_shapes(const schemas::TableSchema& from, const schemas::TableSchema& to,
                     const schemas::TableSchema* catalog_schema);

}  // namespace connectors::postgres
