#include "app/api/topics/lookout.h"

#include <algorithm>

#include "base/text/text.h"
#include "stream/topic_owner.h"

namespace app {

using base::Result;
using stream::Layout;
using stream::Offsets;

Result<stream::Cluster> Lookout::cluster() const {
  stream::Cluster found = find_();
  if (found.brokers.empty())
    return base::transient("this node knows no broker yet").fix("see `waltide cluster status`");
  return found;
}

Result<> Lookout::connect() {
  const std::scoped_lock lock(connect_mutex_);
  if (inspector_) return {};
  WT_ASSIGN(const auto found, cluster());
  WT_ASSIGN(admin_, stream::Admin::connect(found, kTimeout));
  WT_ASSIGN(inspector_, stream::Inspector::connect(found, kTimeout));
  return {};
}

Result<const stream::Admin*> Lookout::admin() {
  WT_TRY(connect());
  return &*admin_;
}

Result<const stream::GroupAdmin*> Lookout::groups() {
  const std::scoped_lock lock(connect_mutex_);
  if (!groups_) {
    WT_ASSIGN(const auto found, cluster());
    WT_ASSIGN(groups_, stream::GroupAdmin::connect(found, kTimeout));
  }
  return &*groups_;
}

Result<Layout> Lookout::layout() {
  WT_TRY(connect());
  return inspector_->layout();
}

Result<Layout> Lookout::layout_of(const std::string& topic) {
  if (topic.empty()) return base::bad_usage("the request has no topic's 'name'");
  WT_ASSIGN(Layout all, layout());
  if (const auto found = all.topics.find(topic); found != all.topics.end()) {
    return Layout{std::move(all.brokers), {*found}};
  }
  std::vector<std::string> names;
  names.reserve(all.topics.size());
  for (const auto& [name, partitions] : all.topics) names.push_back(name);
  constexpr size_t kLongestName = 255;
  const std::string asked = base::abbreviate(topic, kLongestName);
  base::Failure unknown = base::bad_usage("there is no topic '{}'", asked);
  return names.empty() ? std::move(unknown) : std::move(unknown).fix("did you mean '{}'?", base::nearest(asked, names));
}

Result<Lookout::Held> Lookout::held(const Layout& layout) {
  WT_TRY(connect());
  Offsets earliest;
  Offsets latest;
  for (const auto& [topic, partitions] : layout.topics) {
    for (int32_t index = 0; index < std::ssize(partitions); ++index) {
      if (!partitions[index].leader) continue;
      earliest[{topic, index}] = stream::kEarliest;
      latest[{topic, index}] = stream::kLatest;
    }
  }
  WT_ASSIGN(const Offsets firsts, admin_->offsets_at(earliest));
  WT_ASSIGN(const Offsets ends, admin_->offsets_at(latest));
  Held found;
  for (const auto& [place, first] : firsts) found[place] = {first, std::max(first, ends.at(place))};
  return found;
}

Result<const stream::SchemaStore*> Lookout::current_schemas(const std::string& source) {
  if (!reader_) {
    WT_ASSIGN(const auto found, cluster());
    WT_ASSIGN(reader_, stream::Reader::connect(found, {{"fetch.wait.max.ms", "500"}}));
  }
  if (!stores_.contains(source)) {
    WT_ASSIGN(stream::SchemaStore opened, stream::SchemaStore::open(*admin_, *reader_, source));
    stores_.emplace(source, std::move(opened));
  }
  if (Result<> caught_up = stores_.at(source).catch_up(*admin_); !caught_up) {
    stores_.erase(source);
    return base::Failure(std::move(caught_up).error());
  }
  return &stores_.at(source);
}

Result<std::vector<schemas::TableSchema>> Lookout::versions_of(const std::string& topic) {
  std::vector<schemas::TableSchema> versions;
  if (std::ranges::count(topic, '.') < 2) return versions;
  WT_ASSIGN(const Layout all, layout());
  const std::scoped_lock lock(schema_mutex_);
  for (const auto& [name, partitions] : all.topics) {
    const std::optional<std::string> source = stream::source_of_schemas(name);
    if (!source || !versions.empty()) continue;
    WT_ASSIGN(const stream::SchemaStore* store, current_schemas(*source));
    for (const schemas::TableSchema* table : store->versions(topic)) versions.push_back(*table);
  }
  return versions;
}

}  // namespace app
