#pragma once

#include "app/api/table_choice.h"
#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// The names of all the tables that the source can copy again.
base::Result<std::vector<std::string>> tables_to_resync(const stream::Client& client, const std::string& source);

/// Asks a source to copy tables again. Unless it `is_paused`, waits a limited time for the copy to begin. The reply has
/// the `tables`, and whether it has `begun`.
base::Result<base::Json> resync_tables(const stream::Client& client, const std::string& source,
                                       const TableChoice& choice, bool is_paused);

}  // namespace app
