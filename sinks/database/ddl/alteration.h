#pragma once

#include "sinks/database/target.h"

/// Plans the DDL that migrates a target's table to a new schema. No I/O.
namespace sinks::database {

struct ShapePlan {
  Alteration alteration;
  std::string loss;  ///< Why the table will lack values that the source does not send again.
  std::vector<std::string>
      inherited;                     ///< Columns that start out as NULL at the source, and that the target already has.
  std::vector<std::string> assumed;  ///< Columns that someone else has either renamed or added.
  std::vector<size_t> filled;        ///< Columns to set to their missing values afterwards.
};

/// Plans the migration from `found`, the table in the target, to `table`. `before` is its previous definition, or null
/// if the sink is adopting an existing table. Fails if `policy` forbids the change.
base::Result<ShapePlan> plan_shape(const Table* before, const Table& table, const FoundTable& found,
                                   SchemaChanges policy, const Dialect& dialect);

}  // namespace sinks::database
