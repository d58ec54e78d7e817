#pragma once

#include "base/postgres/connection.h"
#include "schemas/table.h"

namespace sinks::hook {

/// The types of a statement's parameters and columns.
struct StatementTypes {
  std::vector<std::string> parameters;  ///< As a cast spells them.
  schemas::TableSchema row;
};

/// Asks the catalog what the OIDs stand for. Fails if two columns have one name.
base::Result<StatementTypes> read_statement_types(base::pg::Connection& connection,
                                                  const base::pg::Description& description);

}  // namespace sinks::hook
