#include "app/cli/cluster/topic_catalog.h"

#include <algorithm>

#include "app/cli/common/output.h"
#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "stream/connect.h"
#include "stream/registry/registry_store.h"
#include "stream/topic_owner.h"

namespace app {

using base::Json;
using base::Result;
using stream::TopicPartition;

Result<TopicCatalog> TopicCatalog::fetch(const std::string& brokers) {
  const stream::Client client = stream::outside_client(brokers);
  Result<stream::Metadata> metadata = client.metadata();
  if (!metadata) return base::within(metadata.error(), "{}", brokers);
  return TopicCatalog(client.with_timeout(kChangeTimeout), *std::move(metadata));
}

Result<TopicCatalog::Partitions> TopicCatalog::partitions_of(const std::string& topic) const {
  if (const auto found = topics().find(topic); found != topics().end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [name, partitions] : topics()) {
    if (name.starts_with('_') == topic.starts_with('_')) names.push_back(name);
  }
  base::Failure unknown = base::fail("there is no topic '{}'", topic);
  return names.empty() ? std::move(unknown).fix("create it with `{}`", base::waltide_command("topic create {}", topic))
                       : std::move(unknown).fix("{}", base::spelling_advice(topic, names));
}

Result<std::vector<TopicPartition>> TopicCatalog::select(const std::string& topic,
                                                         std::optional<int32_t> partition) const {
  WT_ASSIGN(const Partitions partitions, partitions_of(topic));
  std::vector<TopicPartition> places;
  for (int32_t index = 0; index < std::ssize(partitions); ++index) {
    if (partition.value_or(index) == index) places.push_back({topic, index});
  }
  if (!places.empty()) return places;
  return base::fail("topic {} has no partition {}", topic, partition.value_or(0))
      .fix("give one from 0 to {}", std::ssize(partitions) - 1);
}

Result<stream::Offsets> TopicCatalog::offsets_at(std::span<const TopicPartition> places, int64_t time) const {
  stream::Offsets times;
  for (const TopicPartition& place : places) times[place] = time;
  return client_.offsets_at(times);
}

Result<> TopicCatalog::check_offset(const TopicPartition& place, int64_t offset) const {
  WT_ASSIGN(const int64_t start, client_.offset_at(place, stream::kEarliest));
  WT_ASSIGN(const int64_t end, client_.offset_at(place, stream::kLatest));
  if (offset >= start && offset <= end) return {};
  return base::fail("partition {} of topic {} has no offset {}", place.partition, place.topic, offset)
      .fix("give one from {} to {}", start, end);
}

Result<> TopicCatalog::check_not_pipeline_owned(const std::string& topic, std::string_view harm) const {
  if (topic == stream::kRegistryTopic) {
    return base::fail("topic {} holds the schema registry, without which no Avro record can be read", topic)
        .fix("change subjects through /registry, or add --force if you mean the topic");
  }
  if (!topic.starts_with("_waltide.")) {
    WT_ASSIGN(const auto owner, stream::schemas_of_owner(client_, topic));
    if (!owner) return {};
  }
  return base::fail("topic {} belongs to a pipeline, so {}", topic, harm).fix("add --force if that is what you want");
}

Result<std::vector<std::pair<std::string, std::string>>> parse_pairs(std::string_view flag,
                                                                     const std::vector<std::string>& items) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& item : items) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) return base::bad_usage("{}: '{}' has no value", flag, item).fix("write KEY=VALUE");
    pairs.emplace_back(item.substr(0, equals), item.substr(equals + 1));
  }
  return pairs;
}

std::string table_of(std::vector<std::string> headings, const Json& objects) {
  std::vector<std::vector<std::string>> rows = {std::move(headings)};
  for (const Json& object : objects.items()) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const Json& value : object.items()) {
      const std::string text = value.type() == Json::Type::kArray ? base::join(value.texts(), ",") : value.text();
      row.push_back(text.empty() ? "-" : text);
    }
  }
  return format_table(rows);
}

}  // namespace app
