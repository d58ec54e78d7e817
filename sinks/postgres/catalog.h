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

base::Result<std::vector<InspectedTable>> find_tables(base::pg::Connection& connection,
                                                      std::span<const schemas::TableName> names);

/// For each table, an error if something about it in the target would change what the sink writes.
base::Result<std::vector<base::Result<>>> validate_target_tables(base::pg::Connection& connection,
                                                                 std::span<const database::TablePair> tables,
                                                                 const database::Writer& writer);

/// Whether waltide.extras exists.
base::Result<bool> has_schema_object_list(base::pg::Connection& connection);

/// CREATE SCHEMA IF NOT EXISTS needs the right to create one even if it exists.
base::Result<> create_schema(base::pg::Connection& connection, const std::string& name);

/// Runs `sql` within the open transaction, which goes on if the server refuses it. Gives that refusal.
base::Result<std::optional<base::Error>> try_run(base::pg::Connection& connection, const std::string& sql);

/// A PostgreSQL array, as text.
std::string text_array(std::span<const std::string> items);

}  // namespace sinks::postgres
