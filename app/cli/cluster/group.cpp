#include <set>

#include "app/cli/cluster/topic_catalog.h"
#include "app/cli/cluster/topic_commands.h"
#include "app/cli/common/output.h"
#include "app/pipeline/point_in_time.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "stream/group_lag.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::GroupLag;
using stream::Offsets;
using stream::TopicPartition;

base::Failure no_such_group(const stream::Client& client, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& group : client.list_groups().value_or(std::vector<stream::GroupSummary>()))
    names.push_back(group.name);
  return base::fail("there is no group '{}'", name).fix("{}", base::spelling_advice(name, names));
}

Result<> check_not_pipeline_owned(const GroupArguments& arguments) {
  if (arguments.force || arguments.dry_run || !arguments.name.starts_with("waltide.")) return {};
  return base::fail("group {} belongs to a pipeline, which could miss or repeat events", arguments.name)
      .fix("use `waltide replay`, or add --force if that is what you want");
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json members_json(const GroupLag& group) {
  Json members = Json::array();
  for (const stream::MemberDescription& member : group.members) {
    members.push(Json::object({{"id", member.id},
                               {"instance", text_or_null(member.instance)},
                               {"client_id", member.client_id},
                               {"host", member.host},
                               {"partitions", member.assigned.size()}}));
  }
  return members;
}

Json partitions_json(const GroupLag& group) {
  Json partitions = Json::array();
  for (const stream::GroupPartition& partition : group.partitions) {
    partitions.push(Json::object({{"topic", partition.place.topic},
                                  {"partition", partition.place.partition},
                                  {"committed", or_null(partition.committed)},
                                  {"end", or_null(partition.end)},
                                  {"lag", or_null(partition.lag())},
                                  {"member", text_or_null(partition.member)}}));
  }
  return partitions;
}

/// Where --to points: an offset, or else a time as Client::offsets_at() takes it.
struct Destination {
  std::optional<int64_t> offset;
  int64_t time = 0;
};

Result<Destination> parse_destination(const std::string& text) {
  if (text == "start" || text == "earliest") return Destination{.time = stream::kEarliest};
  if (text == "end" || text == "latest") return Destination{.time = stream::kLatest};
  if (const auto offset = base::parse_number<int64_t>(text)) return Destination{offset};
  if (const Result<int64_t> time = parse_point_in_time(text, base::unix_ms())) return Destination{.time = *time};
  return base::bad_usage("--to: '{}' is no place in a topic", text)
      .fix("write start, end, an offset, a duration such as 1h, or a time such as 2025-03-01T12:00:00Z");
}

Result<Offsets> offsets_for(const TopicCatalog& catalog, const std::set<std::string>& topics,
                            std::optional<int32_t> partition, const Destination& destination) {
  std::vector<TopicPartition> places;
  for (const std::string& topic : topics) {
    WT_ASSIGN(const auto selected, catalog.select(topic, partition));
    places.insert(places.end(), selected.begin(), selected.end());
  }
  if (!destination.offset) return catalog.offsets_at(places, destination.time);
  Offsets offsets;
  for (const TopicPartition& place : places) {
    WT_TRY(catalog.check_offset(place, *destination.offset));
    offsets[place] = *destination.offset;
  }
  return offsets;
}

}  // namespace

Result<> group_list_command(const GroupArguments& arguments) {
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const auto summaries, catalog.client().list_groups());
  Json list = Json::array();
  for (const stream::GroupSummary& summary : summaries) {
    WT_ASSIGN(const std::optional<GroupLag> group, stream::read_group_lag(catalog.client(), summary.name));
    if (!group) continue;
    list.push(Json::object({{"name", group->name},
                            {"state", summary.state},
                            {"members", group->members.size()},
                            {"lag", or_null(group->lag())}}));
  }
  print_line(arguments.json ? list.dump() : table_of({"GROUP", "STATE", "MEMBERS", "LAG"}, list));
  return {};
}

Result<> group_describe_command(const GroupArguments& arguments) {
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const std::optional<GroupLag> group, stream::read_group_lag(catalog.client(), arguments.name));
  if (!group) return no_such_group(catalog.client(), arguments.name);
  const Json members = members_json(*group);
  const Json partitions = partitions_json(*group);
  if (arguments.json) {
    print_line(Json::object({{"name", group->name},
                             {"state", group->state},
                             {"coordinator", group->coordinator},
                             {"assignor", text_or_null(group->assignor)},
                             {"lag", or_null(group->lag())},
                             {"members", members},
                             {"partitions", partitions}})
                   .dump());
    return {};
  }
  print_line(fmt::format("Group {} is {}, at broker {}.\n", group->name, group->state, group->coordinator));
  print_line(table_of({"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"}, partitions));
  if (!group->members.empty())
    print_line("\n" + table_of({"MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"}, members));
  return {};
}

Result<> group_seek_command(const GroupArguments& arguments) {
  WT_ASSIGN(const Destination destination, parse_destination(arguments.to));
  WT_TRY(check_not_pipeline_owned(arguments));
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const std::optional<GroupLag> group, stream::read_group_lag(catalog.client(), arguments.name));
  std::set<std::string> topics(arguments.topics.begin(), arguments.topics.end());
  std::map<TopicPartition, std::optional<int64_t>> before;
  for (const stream::GroupPartition& partition : group ? group->partitions : decltype(group->partitions)()) {
    before[partition.place] = partition.committed;
    if (arguments.topics.empty()) topics.insert(partition.place.topic);
  }
  if (topics.empty()) {
    return base::fail("group {} has no offsets to move", arguments.name).fix("check its name, or add --topic");
  }
  WT_ASSIGN(const Offsets offsets, offsets_for(catalog, topics, arguments.partition, destination));
  if (!arguments.dry_run) WT_TRY(catalog.client().set_group_offsets(arguments.name, offsets));
  Json moves = Json::array();
  for (const auto& [place, offset] : offsets) {
    moves.push(Json::object(
        {{"topic", place.topic}, {"partition", place.partition}, {"from", or_null(before[place])}, {"to", offset}}));
  }
  print_line(arguments.json ? moves.dump() : table_of({"TOPIC", "PARTITION", "FROM", "TO"}, moves));
  if (arguments.dry_run && !arguments.json) print_line("\nNothing was moved.");
  return {};
}

Result<> group_delete_command(const GroupArguments& arguments) {
  WT_TRY(check_not_pipeline_owned(arguments));
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_TRY(catalog.client().delete_group(arguments.name));
  print_line(arguments.json ? Json::object({{"deleted", arguments.name}}).dump() : "Deleted group " + arguments.name);
  return {};
}

}  // namespace app
