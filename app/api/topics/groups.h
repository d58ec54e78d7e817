#pragma once

#include "app/api/topics/lookout.h"
#include "base/text/json.h"

/// The answers of the routes that docs/reference/openapi.yaml describes under "Groups".
namespace app {

base::Result<base::Json> list_groups(Lookout& lookout);
base::Result<base::Json> describe_group(Lookout& lookout, const base::Json& request);

}  // namespace app
