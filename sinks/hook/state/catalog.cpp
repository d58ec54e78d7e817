#include "sinks/hook/state/catalog.h"

#include <algorithm>
#include <set>

#include "sinks/hook/state/bookmarks.h"
#include "stream/backfills.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;

constexpr base::Seconds kTopicPollInterval{1};

}  // namespace

SelectedTopics select_tables(const SinkSpec& spec, const SchemaStores& stores, bool history) {
  SelectedTopics tables;
  for (const auto& [source, store] : stores) {
    for (const schemas::TableSchema* table : store.tables()) {
      if (!history && table->is_outbox) continue;
      std::set<schemas::TableName> names;
      std::set<schemas::TableName> later_names;
      for (const schemas::TableSchema* version : history ? store.versions(table->topic) : std::vector{table}) {
        names.insert(version->ancestors.begin(), version->ancestors.end());
        names.insert(version->former_names.begin(), version->former_names.end());
        for (const schemas::TableSchema* later : store.after_renames(*version)) later_names.insert(later->name);
      }
      const auto is_selected = [&] {
        return spec.selects(source, table->name, std::vector(names.begin(), names.end()));
      };
      const bool is_by_later_name = !is_selected();
      names.merge(later_names);
      if (is_selected())
        tables[table->topic] = {table->partitions, source, table->name, table->starts, {names.begin(), names.end()},
                                is_by_later_name};
    }
  }
  return tables;
}

SelectedTopics select_topics(const SinkSpec& spec, SelectedTopics tables, const stream::ControlLog& control,
                             std::span<const std::string> plain,
                             const std::map<std::string, stream::TopicInfo>& existing) {
  SelectedTopics topics = std::move(tables);
  // Otherwise the sink would send a table's whole past just because the table takes a name that it waits for.
  std::erase_if(topics, [&](const auto& entry) {
    return entry.second.is_by_later_name && !Bookmarks(control, spec).has_started_on(entry.first, entry.second);
  });
  for (const std::string& source : spec.sources()) {
    for (const std::string& topic : stream::backfilled_topics(control, source, spec.full_name())) {
      if (!topics.contains(topic)) continue;
      Selected side = topics.at(topic);
      side.starts.clear();
      side.side_of = topic;
      topics[stream::side_topic(spec.full_name(), topic)] = std::move(side);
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
  WT_ASSIGN(stream::ControlLog control, stream::ControlLog::open(client, on_ready));
  return open_existing(client, std::move(spec), std::move(control), extra, on_ready);
}

Result<std::unique_ptr<Catalog>> Catalog::open_existing(const stream::Client& client, SinkSpec spec,
                                                        stream::ControlLog control, const std::string& extra,
                                                        const stream::OnReady& on_ready) {
  std::unique_ptr<Catalog> catalog(new Catalog(client, std::move(spec)));
  catalog->plain_ = catalog->spec_.topics;
  if (!extra.empty()) catalog->plain_.push_back(extra);
  catalog->control_ = std::move(control);
  for (const std::string& source : catalog->spec_.sources()) {
    WT_ASSIGN(auto store, stream::SchemaStore::open(client, source, on_ready));
    catalog->stores_.emplace(source, std::move(store));
  }
  WT_TRY(catalog->catch_up());
  return catalog;
}

void Catalog::select() {
  tables_ = select_tables(spec_, stores_);
  topics_ = select_topics(spec_, tables_, *control_, plain_, existing_);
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
  WT_ASSIGN(bool may_have_topics, control_->refresh());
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
    may_have_topics = true;
  }
  if (changed ||
      (may_have_topics && select_topics(spec_, tables_, *control_, plain_, existing_).size() != topics_.size()))
    select();
  return {};
}

Result<const schemas::TableSchema*> Catalog::schema(std::string_view topic, int32_t version) {
  const auto selected = topics_.find(topic);
  if (selected == topics_.end() || selected->second.source.empty()) {
    return base::fail("the sink does not read topic {}", topic).fix("add its table to `from`");
  }
  stream::SchemaStore& store = stores_.at(selected->second.source);
  if (!selected->second.side_of.empty()) topic = selected->second.side_of;
  looked_ahead_ |= version > store.latest(topic)->version;
  WT_ASSIGN(const schemas::TableSchema* logged, store.get(topic, version));
  const auto [named, is_new] = with_later_names_.try_emplace(logged);
  if (is_new) named->second = store.with_later_names(*logged);
  return &named->second;
}

std::vector<const schemas::TableSchema*> Catalog::versions(std::string_view topic) const {
  const auto selected = topics_.find(topic);
  if (selected == topics_.end() || selected->second.source.empty()) return {};
  return stores_.at(selected->second.source).versions(topic);
}

}  // namespace sinks::hook
