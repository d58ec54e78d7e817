#pragma once

#include <span>

#include "sinks/database/kind/kind.h"

/// The keys of a pipeline file that all database sinks have.
namespace sinks::database {

/// As the `properties` of a JSON Schema.
base::Json shared_keys();

/// Those of them that choose and name rows and tables: `where`, `allow_unmatched` and `rename`.
base::Json table_keys();
base::Result<> read_table_keys(const base::Setting& sink, std::span<const SourceSummary> sources, Options& options);
/// TABLE, SCHEMA.TABLE or SOURCE.SCHEMA.TABLE.
Selection read_tables(const std::string& text, std::span<const SourceSummary> sources);

base::Result<Options> read_options(const DatabaseKind& kind, const base::Setting& sink,
                                   std::span<const SourceSummary> sources);

/// Fails if a sink of this kind and with these options cannot have `schema: full`.
base::Result<> check_full_schema_options(const DatabaseKind& kind, const Options& options);

}  // namespace sinks::database
