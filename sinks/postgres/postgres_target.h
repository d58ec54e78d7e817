#pragma once

#include "base/postgres.h"
#include "sinks/database/target.h"

namespace sinks::postgres {

database::OpenTarget target_at(std::string url);

/// What would stop the sink from keeping these tables in the target. It changes nothing.
base::Result<std::vector<base::Error>> check_target(base::pg::Connection& target, const database::Writer& writer,
                                                    std::span<const schemas::TableSchema> tables);

base::Failure target_is_source(std::string_view source);

}  // namespace sinks::postgres
