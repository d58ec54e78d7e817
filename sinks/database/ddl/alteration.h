#pragma once

#include "sinks/database/target.h"

/// Decides how a target's table gets a new shape. No I/O.
namespace sinks::database {

struct ShapePlan {
  Alteration alteration;
  std::vector<std::string> vanished;   ///< Columns that the sink had filled, and that someone has dropped.
  std::vector<std::string> inherited;  ///< Columns that are new at the source, and that the target already has.
};

/// What takes the table that was `found` to the shape `table`. `before` is its last shape, or null if the sink is
/// taking it on. Fails if `policy` forbids that.
base::Result<ShapePlan> plan_shape(const Table* before, const Table& table, const FoundTable& found,
                                   SchemaChanges policy, const Dialect& dialect);

}  // namespace sinks::database
