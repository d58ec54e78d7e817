#pragma once

#include "sinks/keyed/kind/kind.h"

namespace sinks::redis {

/// The JSON Schema of the value of a sink's `redis`.
base::Json config_schema();

base::Result<std::shared_ptr<const keyed::TargetConfig>> read_config(const base::Setting& value,
                                                                     std::span<const SourceSummary> sources);

}  // namespace sinks::redis
