#pragma once

#include "connectors/postgres/catalog/catalog.h"

namespace connectors::postgres {

/// PostgreSQL sends an update that moves a row to another partition as a delete and then an insert, and does not mark
/// the pair. This tells whether two such neighbours are one row: they are in different partitions, and they either have
/// the same id or differ in nothing else. The rows are of `shape`. No I/O.
bool is_partition_move(const TableFacts& table, const schemas::TableSchema& shape, schemas::Row deleted,
                       schemas::Row inserted);

/// The same for an outbox, in which a wrong guess would lose an event. So the rows must have the same `id_column`.
bool is_outbox_move(const TableFacts& table, const schemas::TableSchema& shape, const std::string& id_column,
                    schemas::Row deleted, schemas::Row inserted);

}  // namespace connectors::postgres
