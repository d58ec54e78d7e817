#pragma once

/// A rewrite that widens a type, as from integer to bigint, leaves the values as they were, unless it had a USING
/// clause. The catalog does not tell. Comparing every row with the row store does, but old rows are needed before that
/// has ended. So they go by a sample.

#include "connectors/postgres/tables/row_store_access.h"
#include "connectors/postgres/tables/table_set.h"

namespace connectors::postgres {

/// Makes stale the presumed columns that a sample does not bear out. Call it whenever the stream has described the
/// table, before the change at `position`.
base::Result<> test_presumed_values(TableSet& tables, SourceDatabase& database, RowStoreAccess& store_access,
                                    Table& table, schemas::Position position);

/// The row store has all of the table's rows, and not one that the table has. That is so if a rewrite converted its
/// key.
Drift converted_key();
/// Whether that could be the cause of such a row.
bool is_key_presumed(const Table& table);

}  // namespace connectors::postgres
