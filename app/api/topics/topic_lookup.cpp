#include "app/api/topics/topic_lookup.h"

#include <algorithm>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "stream/topic_owner.h"

namespace app {

using base::Result;
using stream::Metadata;
using stream::Offsets;

Result<Metadata> metadata_of(const stream::Client& client, const std::string& topic) {
  if (topic.empty()) return base::bad_usage("the request has no topic's 'name'");
  WT_ASSIGN(Metadata all, client.metadata());
  if (const auto found = all.topics.find(topic); found != all.topics.end()) {
    return Metadata{std::move(all.brokers), {*found}};
  }
  std::vector<std::string> names;
  names.reserve(all.topics.size());
  for (const auto& [name, partitions] : all.topics) names.push_back(name);
  constexpr size_t kLongestName = 255;
  const std::string asked = base::abbreviate(topic, kLongestName);
  return base::bad_usage("there is no topic '{}'", asked).fix("{}", base::spelling_advice(asked, names));
}

Result<OffsetRanges> offset_ranges(const stream::Client& client, const Metadata& metadata) {
  Offsets earliest;
  Offsets latest;
  for (const auto& [topic, partitions] : metadata.topics) {
    for (int32_t index = 0; index < std::ssize(partitions); ++index) {
      if (!partitions[index].leader) continue;
      earliest[{topic, index}] = stream::kEarliest;
      latest[{topic, index}] = stream::kLatest;
    }
  }
  WT_ASSIGN(const Offsets firsts, client.offsets_at(earliest));
  WT_ASSIGN(const Offsets ends, client.offsets_at(latest));
  OffsetRanges found;
  for (const auto& [place, first] : firsts) found[place] = {first, std::max(first, ends.at(place))};
  return found;
}

Result<std::vector<schemas::TableSchema>> schema_versions(const stream::Client& client, const std::string& topic) {
  std::vector<schemas::TableSchema> versions;
  if (std::ranges::count(topic, '.') < 2) return versions;
  WT_ASSIGN(const auto store, stream::schemas_of_owner(client, topic));
  if (!store) return versions;
  for (const schemas::TableSchema* table : store->versions(topic)) versions.push_back(*table);
  return versions;
}

}  // namespace app
