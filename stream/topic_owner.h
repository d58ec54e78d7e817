#pragma once

#include "stream/schema_store.h"

namespace stream {

/// The source whose schemas `topic` holds, if it is such a topic.
std::optional<std::string> source_of_schemas(std::string_view topic);

/// The schemas of the source that writes a table's events to `topic`, if there is one. A topic's name does not tell,
/// since Debezium's format can have any prefix.
base::Result<std::optional<SchemaStore>> schemas_of_owner(const Client& client, std::string_view topic);

}  // namespace stream
