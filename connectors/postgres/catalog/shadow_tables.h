#pragma once

#include "connectors/postgres/catalog/name_history.h"

namespace connectors::postgres {

/// Those of `candidates` that a new table is most likely a copy of. The catalog has no trace of LIKE, of CREATE TABLE
/// AS, or of a partition that was made and detached between two catalog scans, so this goes by names. No I/O.
///
/// A copy is in its original's schema, has that one's name within its own, as in orders_new, and has most of its
/// columns. The longest such name counts. Failing that, it has exactly the columns of a table with partitions or child
/// tables.
std::vector<const CatalogNames::Table*> likely_originals(const CatalogNames::Table& table,
                                                         std::span<const CatalogNames::Table* const> candidates);

}  // namespace connectors::postgres
