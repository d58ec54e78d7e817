#include "sinks/hook/state/catalog.h"

#include <algorithm>

#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;

constexpr base::Seconds kTopicPollInterval{1};

}  // namespace

SelectedTopics select_topics(const SinkSpec& spec, const std::map<std::string, stream::SchemaStore>& stores,
                             std::span<const std::string> plain,
                             const std::map<std::string, stream::TopicInfo>& existing) {
  SelectedTopics topics;
  for (const auto& [source, store] : stores) {
    for (const schemas::TableSchema* table : store.tables()) {
      if (spec.selects(source, table->name, table->ancestors))
        topics[table->topic] = {table->partitions, source, table->name, table->starts, table->ancestors};
    }
  }
  for (const std::string& topic : plain) {
    const auto found = existing.find(topic);
    if (found != existing.end() && found->second.partitions > 0)
      topics.try_emplace(topic, Selected{found->second.partitions});
  }
  return topics;
}

stream::Offsets partitions_of(const SelectedTopics& topics, int64_t value) {
  stream::Offsets partitions;
  for (const auto& [topic, selected] : topics) {
    for (int32_t partition = 0; partition < selected.partitions; ++partition) partitions[{topic, partition}] = value;
  }
  return partitions;
}

Result<std::unique_ptr<Catalog>> Catalog::open(const stream::Client& client, SinkSpec spec, const std::string& extra,
                                               const stream::OnReady& on_ready) {
  for (const std::string& source : spec.sources()) WT_TRY(stream::create_source_topics(client, source));
  std::unique_ptr<Catalog> catalog(new Catalog(client, std::move(spec)));
  catalog->plain_ = catalog->spec_.topics;
  if (!extra.empty()) catalog->plain_.push_back(extra);
  WT_ASSIGN(catalog->control_, stream::ControlLog::open(client, on_ready));
  for (const std::string& source : catalog->spec_.sources()) {
    WT_ASSIGN(auto store, stream::SchemaStore::open(client, source, on_ready));
    catalog->stores_.emplace(source, std::move(store));
  }
  WT_TRY(catalog->catch_up());
  return catalog;
}

void Catalog::select() {
  topics_ = select_topics(spec_, stores_, plain_, existing_);
  looked_ahead_ = false;
  ++revision_;
}

Result<> Catalog::catch_up() {
  WT_TRY(control_->catch_up());
  for (auto& [source, store] : stores_) WT_TRY(store.catch_up());
  if (!plain_.empty()) {
    WT_ASSIGN(existing_, client_.topics());
  }
  select();
  return {};
}

Result<> Catalog::refresh() {
  WT_TRY(control_->refresh());
  // Looking up a schema also loads the ones before it.
  bool changed = looked_ahead_;
  for (auto& [source, store] : stores_) {
    WT_ASSIGN(const bool arrived, store.refresh());
    changed |= arrived;
  }
  const bool all_exist = std::ranges::all_of(plain_, [&](const std::string& topic) { return topics_.contains(topic); });
  if (!all_exist && base::now() >= next_poll_) {
    WT_ASSIGN(existing_, client_.topics());
    next_poll_ = base::now() + kTopicPollInterval;
    changed |= select_topics(spec_, stores_, plain_, existing_).size() != topics_.size();
  }
  if (changed) select();
  return {};
}

Result<const schemas::TableSchema*> Catalog::schema(std::string_view topic, int32_t version) {
  const auto selected = topics_.find(topic);
  if (selected == topics_.end() || selected->second.source.empty()) {
    return base::fail("the sink does not read topic {}", topic).fix("add its table to `from`");
  }
  stream::SchemaStore& store = stores_.at(selected->second.source);
  looked_ahead_ |= version > store.latest(topic)->version;
  return store.get(topic, version);
}

std::vector<const schemas::TableSchema*> Catalog::versions(std::string_view topic) const {
  const auto selected = topics_.find(topic);
  if (selected == topics_.end() || selected->second.source.empty()) return {};
  return stores_.at(selected->second.source).versions(topic);
}

}  // namespace sinks::hook
