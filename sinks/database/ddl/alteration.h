#pragma once

#include "sinks/database/target.h"

/// Plans the DDL that migrates a target's table to a new schema. No I/O.
namespace sinks::database {

struct ShapePlan {
  Alteration alteration;
  std::vector<std::string> vanished;   ///< Columns that the sink had filled, and that someone has dropped.
  std::vector<std::string> inherited;  ///< Columns that are new at the source, and that the target already has.
};

/// Plans the migration from `found`, the table in the target, to `table`. `before` is its previous definition, or null
/// if the sink is adopting an existing table. Fails if `policy` forbids the change.
base::Result<ShapePlan> plan_shape(const Table* before, const Table& table, const FoundTable& found,
                                   SchemaChanges policy, const Dialect& dialect);

}  // namespace sinks::database
