#pragma once

#include "sinks/redis/state.h"

namespace sinks::redis {

/// As Target::check_rights().
base::Result<std::vector<base::Error>> check_server(Connection& connection, const State& state,
                                                    std::span<const keyed::Copy> copies, bool replaces_existing);

}  // namespace sinks::redis
