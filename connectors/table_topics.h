#pragma once

#include "base/kafka/admin.h"
#include "connectors/source.h"

/// Creates the topics of a source's tables, and keeps their settings as the source asks.
namespace connectors {

/// Creates the topics, and gives how many partitions each has. Fails if one already holds records.
base::Result<std::map<std::string, int32_t>> create_table_topics(const base::kafka::Admin& admin,
                                                                 const SourceSpec& spec,
                                                                 std::span<const std::string> topics);

/// Applies the source's retention to topics that exist. Their partitions stay as they are, since keys would move.
base::Result<> update_table_topics(const base::kafka::Admin& admin, const SourceSpec& spec,
                                   std::span<const schemas::TableSchema* const> tables);

}  // namespace connectors
