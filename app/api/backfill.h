#pragma once

#include "app/pipeline/outline.h"
#include "stream/client/client.h"

namespace app {

/// Asks the sink's sources to backfill the tables that match `patterns`, or all of the sink's tables if there are no
/// patterns. `where` may be empty. The reply lists the `tables`, each with the `request` that status shows its progress
/// under.
base::Result<base::Json> backfill_sink(const stream::Client& client, const Component& sink,
                                       const std::vector<std::string>& patterns, const std::string& where);

}  // namespace app
