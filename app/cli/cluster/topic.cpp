#include "app/cli/cluster/topic_catalog.h"
#include "app/cli/cluster/topic_commands.h"
#include "app/cli/common/output.h"
#include "base/text/command_text.h"
#include "stream/client/client.h"
#include "stream/leader_offsets.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::Settings;

Result<Settings> own_settings(const TopicCatalog& catalog, const std::string& topic) {
  WT_ASSIGN(auto settings, catalog.client().topic_settings({&topic, 1}));
  return settings[topic];
}

Result<Json> describe_partitions(const TopicCatalog& catalog, const std::string& topic) {
  WT_ASSIGN(const TopicCatalog::Partitions partitions, catalog.partitions_of(topic));
  WT_ASSIGN(const stream::LeaderOffsets offsets,
            stream::read_leader_offsets(catalog.client().with_timeout(stream::Client::kDefaultTimeout),
                                        {.topics = {{topic, partitions}}}));
  Json list = Json::array();
  for (int32_t index = 0; index < std::ssize(partitions); ++index) {
    const auto& [leader, replicas, in_sync] = partitions[index];
    const auto range = offsets.ranges.find({topic, index});
    const bool measured = range != offsets.ranges.end();
    list.push(Json::object({{"partition", index},
                            {"leader", or_null(leader)},
                            {"replicas", Json::array_of(replicas)},
                            {"in_sync", Json::array_of(in_sync)},
                            {"start", measured ? Json(range->second.first) : Json()},
                            {"end", measured ? Json(range->second.end) : Json()},
                            {"stale", offsets.unanswered.contains({topic, index})}}));
  }
  return list;
}

std::string partitions_table(const Json& partitions) {
  Json rows = Json::array();
  bool any_stale = false;
  for (const Json& partition : partitions.items()) {
    const bool stale = partition["stale"].boolean();
    any_stale |= stale;
    const auto current = [&](const char* key) { return stale ? Json("unknown") : partition[key]; };
    rows.push(Json::object({{"partition", partition["partition"]},
                            {"leader", current("leader")},
                            {"replicas", partition["replicas"]},
                            {"in_sync", current("in_sync")},
                            {"start", current("start")},
                            {"end", current("end")}}));
  }
  std::string table = table_of({"PARTITION", "LEADER", "REPLICAS", "IN SYNC", "START", "END"}, rows);
  if (!any_stale) return table;
  return table +
         "\n\nWarning: where it says unknown, the last known leader does not answer, or cannot confirm that it "
         "still leads. Check that the nodes of its replicas are up.";
}

/// This librdkafka can only replace all of a topic's own settings, so the others are read and written back.
Result<> change_settings(const TopicCatalog& catalog, const TopicOptions& arguments) {
  WT_ASSIGN(const auto changes, parse_pairs("--config", arguments.config));
  WT_ASSIGN(Settings settings, own_settings(catalog, arguments.name));
  for (const std::string& name : arguments.unset) {
    if (settings.erase(name) > 0) continue;
    return base::fail("topic {} has no setting {} of its own", arguments.name, name)
        .fix("see those that it has with `{}`", base::waltide_command("topic describe {}", arguments.name));
  }
  for (const auto& [name, value] : changes) settings[name] = value;
  return catalog.client().set_topic_settings(arguments.name, settings);
}

}  // namespace

Result<> topic_list_command(const TopicOptions& arguments) {
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  Json list = Json::array();
  for (const auto& [name, partitions] : catalog.topics()) {
    if (name.starts_with('_') && !arguments.all) continue;
    const size_t replicas = partitions.empty() ? 0 : partitions.front().replicas.size();
    list.push(Json::object({{"name", name}, {"partitions", partitions.size()}, {"replicas", replicas}}));
  }
  print_line(arguments.json ? list.dump() : table_of({"TOPIC", "PARTITIONS", "REPLICAS"}, list));
  return {};
}

Result<> topic_create_command(const TopicOptions& arguments) {
  stream::NewTopic topic{arguments.name, arguments.partitions, arguments.replicas};
  WT_ASSIGN(const auto settings, parse_pairs("--config", arguments.config));
  for (const auto& [name, value] : settings) topic.config[name] = value;
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const size_t created, catalog.client().create_topics({&topic, 1}));
  if (created == 0) return base::fail("topic {} already exists", topic.name);
  print_line(arguments.json ? Json::object({{"created", topic.name}}).dump() : "Created topic " + topic.name);
  return {};
}

Result<> topic_describe_command(const TopicOptions& arguments) {
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const Json partitions, describe_partitions(catalog, arguments.name));
  WT_ASSIGN(const Settings settings, own_settings(catalog, arguments.name));
  Json config = Json::object();
  std::vector<std::vector<std::string>> rows = {{"SETTING", "VALUE"}};
  for (const auto& [name, value] : settings) {
    config.set(name, value);
    rows.push_back({name, value});
  }
  if (arguments.json) {
    print_line(Json::object({{"name", arguments.name}, {"config", config}, {"partitions", partitions}}).dump());
    return {};
  }
  print_line(partitions_table(partitions));
  print_line("\n" + (settings.empty() ? "Every setting has its default." : format_table(rows)));
  return {};
}

Result<> topic_alter_command(const TopicOptions& arguments) {
  const bool grows = arguments.partitions > 0;
  const bool configures = !arguments.config.empty() || !arguments.unset.empty();
  if (!grows && !configures) return base::bad_usage("nothing to alter").fix("add --config, --unset or --partitions");
  WT_TRY(parse_pairs("--config", arguments.config));
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const TopicCatalog::Partitions partitions, catalog.partitions_of(arguments.name));
  if (grows && arguments.partitions < std::ssize(partitions)) {
    return base::fail("topic {} has {} partitions, and a topic cannot shrink", arguments.name, partitions.size());
  }
  const bool adds = arguments.partitions > std::ssize(partitions);
  if (adds && !arguments.force) {
    WT_TRY(catalog.check_not_pipeline_owned(arguments.name,
                                            "its number of partitions is fixed, and more would stay unused"));
  }
  if (configures) WT_TRY(change_settings(catalog, arguments));
  if (adds) WT_TRY(catalog.client().grow_topic(arguments.name, arguments.partitions));
  print_line(arguments.json ? Json::object({{"altered", arguments.name}}).dump() : "Altered topic " + arguments.name);
  return {};
}

Result<> topic_delete_command(const TopicOptions& arguments) {
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_TRY(catalog.partitions_of(arguments.name));
  if (!arguments.force) WT_TRY(catalog.check_not_pipeline_owned(arguments.name, "its sinks would lose what it holds"));
  if (!arguments.yes) WT_TRY(confirm(fmt::format("Delete topic {} and all its records?", arguments.name), "deleted"));
  WT_TRY(catalog.client().delete_topic(arguments.name));
  print_line(arguments.json ? Json::object({{"deleted", arguments.name}}).dump() : "Deleted topic " + arguments.name);
  return {};
}

}  // namespace app
