#pragma once

#include <stop_token>

#include "base/tasks/worker_status.h"
#include "connectors/postgres/slot/options.h"

namespace connectors::postgres {

/// Until `stop`, tells `board` which transactions the backend `pid` waits for while it makes the slot. It connects to
/// `url` only if that takes more than a moment.
void watch_slot_creation(const Options& options, const std::string& url, int pid, base::StatusBoard& board,
                         const std::stop_token& stop);

}  // namespace connectors::postgres
