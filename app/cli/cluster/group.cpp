#include <set>

#include "app/cli/cluster/topic_catalog.h"
#include "app/cli/cluster/topic_commands.h"
#include "app/cli/common/output.h"
#include "app/pipeline/given_offset.h"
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
      .fix("use a hook's `replay` command, or add --force if that is what you want");
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string lag_text(const GroupLag& group) {
  const std::optional<int64_t> lag = group.lag();
  return lag ? fmt::format("{}{}", group.is_partial() ? "at least " : "", *lag) : "-";
}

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
  std::optional<int32_t> partition;  ///< The only one to move.
  std::optional<int64_t> offset;
  int64_t time = 0;
};

Result<Destination> parse_destination(const std::string& text, std::optional<int32_t> partition) {
  if (text == "start" || text == "earliest") return Destination{.partition = partition, .time = stream::kEarliest};
  if (text == "end" || text == "latest") return Destination{.partition = partition, .time = stream::kLatest};
  Result<int64_t> time = parse_point_in_time(text, base::unix_ms());
  const Result<GivenOffset> place = parse_offset(text);
  // 0:5 passes for a time, but nobody writes one so.
  const bool may_be_time = time && (!place || text.size() - text.find(':') > 2);
  if (place && may_be_time && place->partition != partition) {
    return base::bad_usage("--to: '{}' may be a time of day, or a partition and an offset", text)
        .fix("write `--to {}:00` for the time, or `--partition {} --to {}` for the offset", text,
             place->partition.value_or(0), place->offset);
  }
  if (place) {
    WT_ASSIGN(const GivenOffset given, parse_offset(text, partition));
    return Destination{.partition = given.partition, .offset = given.offset};
  }
  if (time) return Destination{.partition = partition, .time = *time};
  time.error().fix += "; or else start, end, or an offset such as 1000 or 0:1000";
  return base::within(time.error(), "--to is no place in a topic");
}

Result<Offsets> offsets_for(const TopicCatalog& catalog, const std::set<std::string>& topics,
                            const Destination& destination) {
  std::vector<TopicPartition> places;
  for (const std::string& topic : topics) {
    WT_ASSIGN(const auto selected, catalog.select(topic, destination.partition));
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
  std::vector<std::vector<std::string>> rows = {{"GROUP", "STATE", "MEMBERS", "LAG"}};
  for (const stream::GroupSummary& summary : summaries) {
    WT_ASSIGN(const std::optional<GroupLag> group, stream::read_group_lag(catalog.client(), summary.name));
    if (!group) continue;
    list.push(Json::object({{"name", group->name},
                            {"state", summary.state},
                            {"members", group->members.size()},
                            {"lag", or_null(group->lag())},
                            {"partial", group->is_partial()}}));
    rows.push_back({group->name, summary.state, std::to_string(group->members.size()), lag_text(*group)});
  }
  print_line(arguments.json ? list.dump() : format_table(rows));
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
                             {"partial", group->is_partial()},
                             {"members", members},
                             {"partitions", partitions}})
                   .dump());
    return {};
  }
  print_line(fmt::format("Group {} is {}, at broker {}.{}\n", group->name, group->state, group->coordinator,
                         group->lag() ? fmt::format(" Its lag is {}.", lag_text(*group)) : ""));
  print_line(table_of({"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"}, partitions));
  if (!group->members.empty())
    print_line("\n" + table_of({"MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"}, members));
  return {};
}

Result<> group_seek_command(const GroupArguments& arguments) {
  WT_ASSIGN(const Destination destination, parse_destination(arguments.to, arguments.partition));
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
  WT_ASSIGN(const Offsets offsets, offsets_for(catalog, topics, destination));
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
