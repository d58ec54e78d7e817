#pragma once

#include "connectors/postgres/tables/source_database.h"
#include "connectors/postgres/tables/table.h"
#include "stream/control_records.h"

namespace connectors::postgres {

/// Keeps the source's table inventory in the control topic, and tells hooks of a new table that was written before it
/// was published, whose rows reach the log only by a copy.
class InventoryWriter {
 public:
  /// `last` is the table inventory that the control topic has. `spec` must outlive the writer.
  InventoryWriter(stream::Client client, const SourceSpec& spec, std::optional<stream::TableInventory> last)
      : client_(std::move(client)), spec_(spec), last_(std::move(last)) {}

  /// Call with each catalog scan's facts, before the tables take their fingerprints. The last catalog scan began at
  /// `complete_until_ms`. Unless we `publish` new tables ourselves, they are published from their first row, or have
  /// failed.
  base::Result<> take(SourceDatabase& database, const std::map<schemas::TableName, Table>& tables, bool publish,
                      int64_t complete_until_ms);

 private:
  const stream::Client client_;
  const SourceSpec& spec_;
  std::optional<stream::TableInventory> last_;
};

/// The table that this one was captured as under an earlier name, or null.
const Table* former_self(const Table& table, const std::map<schemas::TableName, Table>& tables);

}  // namespace connectors::postgres
