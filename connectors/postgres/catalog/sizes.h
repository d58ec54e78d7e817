#pragma once

#include <map>

#include "connectors/postgres/catalog/catalog.h"

/// Estimates of how large tables are, and of the disk that they will take here.
namespace connectors::postgres {

struct TableSize {
  uint64_t rows = 0;
  uint64_t bytes = 0;  ///< In the database, with its large values and without its indexes.
};

/// By the server's statistics and its files. It waits for no lock.
base::Result<std::map<Oid, TableSize>> read_sizes(base::pg::Connection& connection, const std::vector<Oid>& tables);

/// Whether no row has been written to the table or its partitions, even by a transaction that is still open. False if a
/// lock is in the way of knowing.
base::Result<bool> is_blank(base::pg::Connection& connection, Oid table);

struct ChangeCounts {
  int64_t updated = 0;
  int64_t deleted = 0;
};

/// Of the table and its partitions, by the server's statistics. A session adds to those up to 10 s after its
/// transaction. None if a lock is in the way.
base::Result<ChangeCounts> count_changes(base::pg::Connection& connection, Oid table);

struct DiskNeed {
  uint64_t log_bytes = 0;
  uint64_t store_bytes = 0;
};

/// For the first copy of the tables that have no problem.
DiskNeed disk_needed(const std::vector<TableFacts>& tables, const std::map<Oid, TableSize>& sizes,
                     const SourceSpec& spec);

}  // namespace connectors::postgres
