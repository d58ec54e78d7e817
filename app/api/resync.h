#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// Asks a source to copy the tables that match `patterns` again, or all if there are none, and waits a while for it to
/// begin. Answers with the `tables`, and whether it has `begun`.
base::Result<base::Json> resync_tables(const stream::Client& client, const std::string& source,
                                       const std::vector<std::string>& patterns);

}  // namespace app
