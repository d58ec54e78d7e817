#pragma once

#include "sinks/database/options.h"
#include "stream/client/client.h"

namespace sinks::database {

/// Fails if an entry of `where` matches none of the tables that the sink's sources have, or have had.
base::Result<> check_filters_match(const stream::Client& client, const Writer& writer);

}  // namespace sinks::database
