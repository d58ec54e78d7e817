#pragma once

#include <atomic>

#include "connectors/postgres/slot/options.h"
#include "stream/client/client.h"

namespace connectors::postgres {

/// Keeps this node's row store current from the log while the source runs elsewhere, so that the source can move here
/// with its old rows. It does not connect to the database. It returns, with the store closed, once `stop` is requested.
/// `is_current` is kept as StoreFollower::is_current().
void run_standby(const stream::Client& client, const Options& options, const std::stop_token& stop,
                 std::atomic<bool>& is_current);

}  // namespace connectors::postgres
