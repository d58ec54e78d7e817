#pragma once

#include "schemas/table.h"
#include "stream/client/client.h"

/// Lookups that the topic routes share.
namespace app {

using OffsetRanges = std::map<stream::TopicPartition, stream::OffsetRange>;

/// The metadata with just this topic in it. It is an error if there is none of that name.
base::Result<stream::Metadata> metadata_of(const stream::Client& client, const std::string& topic);

/// The offset range of each partition in `metadata`. Partitions without a leader are left out.
base::Result<OffsetRanges> offset_ranges(const stream::Client& client, const stream::Metadata& metadata);

/// Every version of the table whose events `topic` holds, newest first. None for any other topic.
base::Result<std::vector<schemas::TableSchema>> schema_versions(const stream::Client& client, const std::string& topic);

}  // namespace app
