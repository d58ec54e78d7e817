#pragma once

#include "sinks/database/target.h"

/// Reads a PostgreSQL target's catalog.
namespace sinks::postgres {

struct InspectedTable {
  database::FoundTable table;
  /// Each is a table's quoted name and one of its triggers that fire for this connection.
  std::vector<std::pair<std::string, std::string>> triggers;
};

/// Disables triggers and foreign keys for this connection, because they have already run at the source. False if the
/// role lacks the privilege.
base::Result<bool> disable_triggers(base::pg::Connection& connection);

base::Result<InspectedTable> find_table(base::pg::Connection& connection, const schemas::TableName& name);

/// Fails if something about the target's table would change what the sink writes.
base::Result<> validate_target_table(base::pg::Connection& connection, const database::Table& table,
                                     const schemas::TableSchema& source, bool filtered);

/// Whether waltide.extras exists.
base::Result<bool> has_schema_object_list(base::pg::Connection& connection);

/// CREATE SCHEMA IF NOT EXISTS needs the right to create one even if it exists.
base::Result<> create_schema(base::pg::Connection& connection, const std::string& name);

/// Runs `sql` within the open transaction, which goes on if the server refuses it. Gives that refusal.
base::Result<std::optional<base::Error>> try_run(base::pg::Connection& connection, const std::string& sql);

/// A PostgreSQL array, as text.
std::string text_array(std::span<const std::string> items);

}  // namespace sinks::postgres
