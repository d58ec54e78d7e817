#pragma once

#include "app/api/topics/topic_lookup.h"
#include "base/text/json.h"

/// The answers of the routes that docs/reference/openapi.yaml describes under "Groups".
namespace app {

base::Result<base::Json> list_groups(const stream::Client& client);
base::Result<base::Json> describe_group(const stream::Client& client, const base::Json& request);

}  // namespace app
