#pragma once

#include <span>

#include "sinks/database/kind/kind.h"

/// The keys of a pipeline file that all database sinks have.
namespace sinks::database {

/// As the `properties` of a JSON Schema.
base::Json shared_keys();

base::Result<Options> read_options(const DatabaseKind& kind, const base::Setting& sink,
                                   std::span<const SourceSummary> sources);

}  // namespace sinks::database
