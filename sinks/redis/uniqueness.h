#pragma once

#include <span>

#include "schemas/table.h"

namespace sinks::redis {

/// Whether a constraint or an index keeps any two rows from having the same values in these columns, none of them NULL.
/// The table must have its `objects`.
bool has_unique_index(const schemas::TableSchema& table, std::span<const size_t> columns);

}  // namespace sinks::redis
