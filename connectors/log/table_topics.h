#pragma once

#include "connectors/source.h"
#include "stream/client/client.h"

/// Creates the topics of a source's tables, and keeps their settings as the source asks.
namespace connectors {

/// Creates the topics, and gives the end of each partition. Fails if one already holds records, unless the source is to
/// continue Debezium's topics.
base::Result<std::map<std::string, std::vector<int64_t>>> create_table_topics(const stream::Client& client,
                                                                              const SourceSpec& spec,
                                                                              std::span<const std::string> topics);

/// Creates a side topic, with the retention of the tables' topics, if it is missing.
base::Result<> create_side_topic(const stream::Client& client, const SourceSpec& spec, const std::string& topic,
                                 int32_t partitions);

/// Creates a routed topic if it is missing, and gives the end of each partition. One that exists keeps its settings.
base::Result<std::vector<int64_t>> create_routed_topic(const stream::Client& client, const SourceSpec& spec,
                                                       const std::string& topic, int32_t partitions);

/// Fails if the source's settings would give logged tables another format, topic or form of key.
base::Result<> check_table_formats(const SourceSpec& spec, std::span<const schemas::TableSchema* const> tables);

/// Applies the source's retention to topics that exist. Their partitions stay as they are, since keys would move.
base::Result<> update_table_topics(const stream::Client& client, const SourceSpec& spec,
                                   std::span<const schemas::TableSchema* const> tables);

/// Fails if the last records of a topic that the source is to continue are not JSON, as with an Avro converter. `ends`
/// are those of its partitions.
base::Result<> check_topic_holds_json(const stream::Client& client, const std::string& topic,
                                      std::span<const int64_t> ends);

}  // namespace connectors
