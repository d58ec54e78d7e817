#include "stream/topic_owner.h"

#include <algorithm>

#include "stream/topics.h"

namespace stream {

std::optional<std::string> source_of_schemas(std::string_view topic) {
  const size_t start = topic.find('.') + 1;
  const std::string source(topic.substr(start, topic.rfind('.') - start));
  return topic == schemas_topic(source) ? std::optional(source) : std::nullopt;
}

base::Result<std::optional<SchemaStore>> schemas_of_owner(const Client& client, std::string_view topic) {
  if (std::ranges::count(topic, '.') < 2) return std::nullopt;
  WT_ASSIGN(const auto topics, client.topics());
  for (const auto& [name, ignored] : topics) {
    const std::optional<std::string> source = source_of_schemas(name);
    if (!source) continue;
    WT_ASSIGN(SchemaStore store, SchemaStore::open(client, *source));
    if (store.latest(topic) != nullptr) return std::optional(std::move(store));
  }
  return std::nullopt;
}

}  // namespace stream
