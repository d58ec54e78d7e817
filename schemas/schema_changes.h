#pragma once

/// The entries of `changes` in the topic of schema changes, which docs/reference/schema-changes.md describes. No I/O.

#include "schemas/partition_bounds.h"

namespace schemas {

/// What took a table from one version to the next. `from` is null for a table's first. Empty if no event or row is
/// affected, as by a new index.
std::vector<base::Json> describe_changes(const TableSchema* from, const TableSchema& to);

/// That the rows of a dropped or detached partition are gone.
base::Json describe_removal(const TableSchema& table, const PartitionBounds& bounds);

}  // namespace schemas
