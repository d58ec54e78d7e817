#pragma once

#include "app/api/table_choice.h"
#include "app/pipeline/outline.h"
#include "stream/client/client.h"

namespace app {

/// All the tables that can be backfilled for the sink, each as SOURCE.SCHEMA.TABLE.
base::Result<std::vector<std::string>> tables_to_backfill(const stream::Client& client, const Component& sink);

/// Asks the sink's sources to backfill tables. `where` may be empty. The reply lists the `tables`, each with the
/// `request` that status shows its progress under.
base::Result<base::Json> backfill_sink(const stream::Client& client, const Component& sink, const TableChoice& choice,
                                       const std::string& where);

}  // namespace app
