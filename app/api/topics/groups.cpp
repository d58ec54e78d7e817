#include "app/api/topics/groups.h"

#include <set>

#include "base/text/text.h"
#include "stream/group_lag.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::GroupLag;

/// Groups are described one by one. Those that are left after this long are listed without their members and lag.
constexpr base::Seconds kMaxListTime{3};
constexpr size_t kMaxQuotedNameBytes = 255;

Json or_null(const std::optional<int64_t>& number) { return number ? Json(*number) : Json(); }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json summary_of(const stream::GroupSummary& group, const std::optional<GroupLag>& described) {
  Json json = Json::object({{"name", group.name}, {"state", described ? described->state : group.state}});
  std::set<std::string> topics;
  if (described) {
    for (const auto& partition : described->partitions) topics.insert(partition.place.topic);
  }
  json.set("members", described ? Json(described->members.size()) : Json());
  json.set("topics", described ? Json(topics.size()) : Json());
  json.set("lag", described ? or_null(described->lag()) : Json());
  json.set("partial", described && described->is_partial());
  return json;
}

}  // namespace

Result<Json> list_groups(const stream::Client& client) {
  WT_ASSIGN(const auto listed, client.list_groups());
  const base::Instant deadline = base::now() + kMaxListTime;
  Json groups = Json::array();
  for (const stream::GroupSummary& group : listed) {
    const bool in_time = base::now() < deadline;
    groups.push(
        summary_of(group, in_time ? stream::read_group_lag(client, group.name).value_or(std::nullopt) : std::nullopt));
  }
  return Json::object({{"groups", groups}});
}

Result<Json> describe_group(const stream::Client& client, const Json& request) {
  const std::string& name = request["name"].text();
  if (name.empty()) return base::bad_usage("the request has no group's 'name'");
  WT_ASSIGN(const std::optional<GroupLag> group, stream::read_group_lag(client, name));
  if (!group) return base::bad_usage("there is no group '{}'", base::abbreviate(name, kMaxQuotedNameBytes));
  Json members = Json::array();
  for (const stream::MemberDescription& member : group->members) {
    members.push(Json::object({{"id", member.id},
                               {"instance", or_null(member.instance)},
                               {"client_id", member.client_id},
                               {"host", member.host},
                               {"partitions", member.assigned.size()}}));
  }
  Json partitions = Json::array();
  for (const stream::GroupPartition& partition : group->partitions) {
    partitions.push(Json::object({{"topic", partition.place.topic},
                                  {"partition", partition.place.partition},
                                  {"committed", or_null(partition.committed)},
                                  {"end_offset", or_null(partition.end)},
                                  {"lag", or_null(partition.lag())},
                                  {"member", or_null(partition.member)}}));
  }
  Json answer = Json::object({{"name", name},
                              {"state", group->state},
                              {"assignor", or_null(group->assignor)},
                              {"coordinator", group->coordinator < 0 ? Json() : Json(group->coordinator)},
                              {"lag", or_null(group->lag())},
                              {"partial", group->is_partial()},
                              {"members", members}});
  answer.set("partitions", std::move(partitions));
  return answer;
}

}  // namespace app
