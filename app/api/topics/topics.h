#pragma once

#include "app/api/topics/lookout.h"
#include "base/text/json.h"

/// The answers of the routes that docs/reference/openapi.yaml describes under "Topics".
namespace app {

base::Result<base::Json> list_topics(Lookout& lookout);
base::Result<base::Json> describe_topic(Lookout& lookout, const base::Json& request);
base::Result<base::Json> read_topic(Lookout& lookout, const base::Json& request);

/// The leader and the replicas of every partition.
base::Result<base::Json> map_partitions(Lookout& lookout);

}  // namespace app
