#pragma once

#include "app/verify/cutover.h"
#include "sinks/database/dump/schema_diff.h"

/// Sorts what a target's schema lacks into a cutover's obstacles and its other differences. `pairs` are the sink's
/// tables, and `unbuilt` is what it could not make of them.
namespace app::verify {

/// What `rename` makes of the source's tables, with their indexes and sequences.
std::map<schemas::TableName, schemas::TableName> names_in_target(DatabaseReplica& replica,
                                                                 std::span<const TablePair> pairs);

/// For a PostgreSQL target. `errors` are those of the attempts to mend it, by the objects' keys.
void report_differences(DatabaseReplica& replica, std::span<const TablePair> pairs,
                        const sinks::database::SchemaDiff& diff, std::vector<sinks::database::UnbuiltObject> unbuilt,
                        const std::map<std::string, std::string>& errors, Cutover& done);

/// For a target of another kind, of which only columns, keys and the names of constraints can be compared.
base::Result<> report_lacking_schema(DatabaseReplica& replica, std::span<const TablePair> pairs,
                                     std::span<const sinks::database::UnbuiltObject> unbuilt, Cutover& done);

}  // namespace app::verify
