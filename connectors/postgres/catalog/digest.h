#pragma once

#include "base/postgres/connection.h"
#include "connectors/postgres/wal/snapshot.h"

/// Tells whether the catalog has changed, without scanning it.
namespace connectors::postgres {

struct CatalogDigest {
  std::string text;  ///< Changes whenever a catalog scan's result may have.
  Snapshot snapshot;
  Xid xmin_horizon = 0;  ///< Every transaction before this one had ended.
  size_t tables = 0;     ///< In the whole database, with partitions.
  std::string snapshot_text;
};
/// It costs next to nothing if no transaction has ended since `last`.
base::Result<CatalogDigest> catalog_digest(base::pg::Connection& connection, const CatalogDigest& last);

/// A hint of whether the digest has changed, at a small part of its cost.
struct CatalogActivity {
  std::string snapshot;
  /// Changes at once with a table, an index, a replica identity, an enum or a composite type.
  std::string relations;
  /// Changes with any other DDL, once the server's statistics have counted it. That mostly takes some seconds at most.
  std::string writes;
};
/// It costs next to nothing if no transaction has ended since `last`.
base::Result<CatalogActivity> catalog_activity(base::pg::Connection& connection, const CatalogActivity& last);

}  // namespace connectors::postgres
