#include "sinks/hook/catalog.h"

#include <ranges>

#include "schemas/topics.h"

namespace sinks::hook {

base::Result<std::unique_ptr<Catalog>> Catalog::open(const base::kafka::Cluster& cluster,
                                                     const base::kafka::Admin& admin, SinkSpec spec) {
  for (const std::string& source : spec.sources()) WT_TRY(schemas::create_source_topics(admin, source));
  WT_ASSIGN(auto reader, base::kafka::Reader::connect(cluster, {{"fetch.wait.max.ms", "200"}}));
  std::unique_ptr<Catalog> catalog(new Catalog(std::move(spec), std::move(reader)));
  for (const std::string& source : catalog->spec_.sources()) {
    WT_ASSIGN(auto store, schemas::SchemaStore::open(admin, catalog->reader_, source));
    catalog->stores_.emplace(source, std::move(store));
    catalog->select(source);
  }
  return catalog;
}

void Catalog::select(const std::string& source) {
  for (const schemas::TableSchema* table : stores_.at(source).tables()) {
    if (spec_.selects(source, table->name)) source_of_topic_.emplace(table->topic, source);
  }
}

base::Result<bool> Catalog::refresh() {
  const size_t known = source_of_topic_.size();
  for (auto& [source, store] : stores_) {
    WT_ASSIGN(const bool arrived, store.refresh());
    // Looking up a schema takes in those before it too.
    if (arrived || looked_ahead_) select(source);
  }
  looked_ahead_ = false;
  return source_of_topic_.size() > known;
}

std::vector<std::string> Catalog::topics() const {
  const auto names = std::views::keys(source_of_topic_);
  return {names.begin(), names.end()};
}

std::vector<base::kafka::TopicPartition> Catalog::partitions_of(const std::string& source) const {
  std::vector<base::kafka::TopicPartition> partitions;
  for (const auto& [topic, owner] : source_of_topic_) {
    const int32_t count = owner == source ? stores_.at(source).latest(topic)->partitions : 0;
    for (int32_t partition = 0; partition < count; ++partition) partitions.push_back({topic, partition});
  }
  return partitions;
}

base::Result<const schemas::TableSchema*> Catalog::schema(std::string_view topic, int32_t version) {
  const auto source = source_of_topic_.find(topic);
  if (source == source_of_topic_.end()) return base::transient("was assigned topic {}, which it does not read", topic);
  schemas::SchemaStore& store = stores_.at(source->second);
  looked_ahead_ |= version > store.latest(topic)->version;
  return store.get(topic, version);
}

}  // namespace sinks::hook
