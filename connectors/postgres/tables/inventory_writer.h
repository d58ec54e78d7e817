#pragma once

#include "connectors/postgres/tables/oid_index.h"
#include "connectors/postgres/tables/source_database.h"
#include "stream/control_records.h"

namespace connectors::postgres {

/// Whether it was a partition of a captured table, whose events have had its rows.
bool was_partition(const TableFacts& table, const std::map<schemas::TableName, Table>& tables);

/// Keeps the source's table inventory in the control topic, and so knows which tables are new.
class InventoryWriter {
 public:
  /// `last` is the table inventory that the control topic has. `spec` must outlive the writer.
  InventoryWriter(stream::Client client, const SourceSpec& spec, std::optional<stream::TableInventory> last)
      : client_(std::move(client)), spec_(spec), last_(std::move(last)) {}

  struct NewTable {
    schemas::TableName name;
    std::optional<UnpublishedChanges> unpublished;  ///< If it may have had some that are not known yet.
  };

  /// Call with each catalog scan's facts, before the tables take their fingerprints. The last catalog scan began at
  /// `complete_until_ms`. Unless we `publish` new tables ourselves, they are published from their first row, or have
  /// failed. Gives the new tables whose first rows the stream will lack. Where a copy cannot make up for that, it tells
  /// hooks of a gap.
  base::Result<std::vector<NewTable>> take(SourceDatabase& database, const std::map<schemas::TableName, Table>& tables,
                                           const OidIndex& oids, bool publish, int64_t complete_until_ms);

  /// Whether the table has appeared since the last inventory, or is still awaited.
  [[nodiscard]] bool is_new(const schemas::TableSchema& table) const;

 private:
  const stream::Client client_;
  const SourceSpec& spec_;
  std::optional<stream::TableInventory> last_;
};

}  // namespace connectors::postgres
