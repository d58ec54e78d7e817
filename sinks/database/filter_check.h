#pragma once

#include "base/kafka/admin.h"
#include "sinks/database/options.h"

namespace sinks::database {

/// Fails if an entry of `where` matches none of the tables that the sink's sources have, or have had.
base::Result<> check_filters_match(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                                   const Writer& writer);

}  // namespace sinks::database
