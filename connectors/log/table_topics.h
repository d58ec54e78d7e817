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

/// Fails if the source's settings would give logged tables another encoding, or other types in Avro.
base::Result<> check_table_encodings(const SourceSpec& spec, std::span<const schemas::TableSchema* const> tables);

/// The same, and also for another format, topic or form of key.
base::Result<> check_table_formats(const SourceSpec& spec, std::span<const schemas::TableSchema* const> tables);

/// Applies the source's retention to topics that exist. Their partitions stay as they are, since keys would move.
base::Result<> update_table_topics(const stream::Client& client, const SourceSpec& spec,
                                   std::span<const schemas::TableSchema* const> tables);

/// Looks at the last records of a topic that the source is to continue, and fails if they have another encoding than
/// its own. Gives the id of the newest key's schema, if one is in Avro. `ends` are those of the topic's partitions.
base::Result<std::optional<int32_t>> inspect_last_records(const stream::Client& client, const SourceSpec& spec,
                                                          const std::string& topic, std::span<const int64_t> ends);

}  // namespace connectors
