#pragma once

#include "app/api/topics/topic_lookup.h"
#include "base/text/json.h"

/// The answers of the routes that docs/reference/openapi.yaml describes under "Topics".
namespace app {

/// A node that hears no controller leader has only the metadata that it last heard, which is stale.
enum class Freshness { kCurrent, kStale };

base::Result<base::Json> list_topics(const stream::Client& client, Freshness freshness);
base::Result<base::Json> describe_topic(const stream::Client& client, Freshness freshness, const base::Json& request);

/// The leader and the replicas of every partition.
base::Result<base::Json> map_partitions(const stream::Client& client, Freshness freshness);

}  // namespace app
