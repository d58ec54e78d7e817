#pragma once

#include "connectors/postgres/catalog/catalog.h"

namespace connectors::postgres {

/// Records a table's partitions, their bounds, and what they say of its columns. `members` is the table and then its
/// partitions, as the catalog scan lists them. The table's columns must have been added. No I/O.
void add_partitions(TableFacts& table, const base::Json& members);

}  // namespace connectors::postgres
