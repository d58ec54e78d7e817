#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// Asks a source to copy again the tables that match `patterns`, or all tables if there are no patterns. Waits a
/// limited time for the copy to begin. The reply has the `tables`, and whether it has `begun`.
base::Result<base::Json> resync_tables(const stream::Client& client, const std::string& source,
                                       const std::vector<std::string>& patterns);

}  // namespace app
