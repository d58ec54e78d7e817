#pragma once

#include "schemas/table.h"
#include "stream/client/client.h"

/// The topics of one source.
namespace stream {

/// <source>.<schema>.<table>. A byte other than a letter, digit or underscore becomes a hyphen and two hexadecimal
/// digits, so no two tables share a topic. A name too long for a topic is cut, and ends in a hash of the whole.
std::string table_topic(std::string_view source, const schemas::TableName& table);

/// Whether Kafka allows that name.
bool is_topic_name(std::string_view name);

/// One partition of claims, fences and commit marks.
std::string marks_topic(std::string_view source);

/// One compacted partition with every version of every table's schema.
std::string schemas_topic(std::string_view source);

/// _waltide.<source>.schema-changes: one partition that tells Kafka consumers of schema changes.
std::string schema_changes_topic(std::string_view source);

/// What the names of all side topics start with.
inline constexpr std::string_view kSideTopicPrefix = "_waltide.side.";
/// The side topic that holds a table's backfills for `audience`. Without one, that of its removed partitions.
std::string side_topic(std::string_view audience, std::string_view table_topic);

/// Creates the marks and schemas topics if they are missing. Whoever needs them first does this.
base::Result<> create_source_topics(const Client& client, std::string_view source);

}  // namespace stream
