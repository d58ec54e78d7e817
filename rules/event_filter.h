#pragma once

#include "rules/rule.h"
#include "schemas/event.h"

namespace rules {

/// Whether one event of `table` passes `where`. A truncate has no row, so it does not. It is an error if the rule does
/// not fit the table, or cannot be decided for this event.
base::Result<bool> event_passes(const Rule& where, const schemas::TableSchema& table, schemas::Op op,
                                const schemas::DecodedEvent& event);

}  // namespace rules
