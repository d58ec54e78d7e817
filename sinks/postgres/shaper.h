#pragma once

#include "base/postgres.h"
#include "sinks/database/target.h"

/// Creates, adopts and changes a target's tables and types.
namespace sinks::postgres {

struct FoundTable {
  bool exists = false;
  bool has_rows = false;
  std::map<std::string, std::string> column_types;
  bool has_children = false;                 ///< Other tables inherit from it, and would share its updates and deletes.
  bool has_live_triggers = false;            ///< Triggers or foreign keys that fire for this connection.
  std::vector<std::string> always_identity;  ///< The columns that refuse to be updated.
  std::string primary_key;                   ///< The constraint's name.
};

/// Turns off triggers and foreign keys for this connection, if the role may. They have had their say at the source.
base::Result<> silence_triggers(base::pg::Connection& connection);

base::Result<FoundTable> find_table(base::pg::Connection& connection, const schemas::TableName& name);

/// Fails if a table that the sink did not make cannot be taken on.
base::Result<> check_adoptable(const FoundTable& found, const schemas::TableSchema& table, database::Existing existing);

/// Makes a table that is new to the sink ready: creates it, or takes on the one that is there.
base::Result<> create_or_adopt(base::pg::Connection& connection, const schemas::TableSchema& table,
                               database::Existing existing);

base::Result<> alter_table(base::pg::Connection& connection, const schemas::TableSchema& from,
                           const schemas::TableSchema& to);

/// Creates the types that the table needs. Not in a transaction, where a new enum label cannot be used.
base::Result<> create_types(base::pg::Connection& connection, const schemas::TableSchema& table);

}  // namespace sinks::postgres
