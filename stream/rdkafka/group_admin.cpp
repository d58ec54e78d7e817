#include "stream/rdkafka/group_admin.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

#include "stream/rdkafka/admin_call.h"

namespace stream {
namespace {

constexpr base::Millis kPause{200};

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

GroupMember to_member(const rd_kafka_MemberDescription_t* described) {
  GroupMember member{text_of(rd_kafka_MemberDescription_consumer_id(described)),
                     text_of(rd_kafka_MemberDescription_group_instance_id(described)),
                     text_of(rd_kafka_MemberDescription_client_id(described)),
                     text_of(rd_kafka_MemberDescription_host(described))};
  if (member.host.starts_with('/')) member.host.erase(0, 1);
  if (const auto* list = rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(described))) {
    for (const auto& entry : entries(*list)) member.assigned.push_back({entry.topic, entry.partition});
  }
  std::ranges::sort(member.assigned);
  return member;
}

base::Failure group_failure(rd_kafka_resp_err_t code, std::string_view action) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
      return base::fail("cannot {}: it has members", action).fix("stop its consumers first");
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
      return base::fail("cannot {}: there is no such group", action);
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
      return base::fail("cannot {}: that is no name for a group", action);
    default:
      return failure(code, action);
  }
}

/// The offsets in the one result of a request about one group.
base::Result<Offsets> offsets_in(const rd_kafka_group_result_t** results, size_t count, std::string_view action) {
  Offsets offsets;
  for (const rd_kafka_group_result_t* result : std::span(results, count)) {
    if (const auto* error = rd_kafka_group_result_error(result)) {
      return group_failure(rd_kafka_error_code(error), action);
    }
    const rd_kafka_topic_partition_list_t* list = rd_kafka_group_result_partitions(result);
    if (list == nullptr) continue;
    for (const auto& entry : entries(*list)) {
      if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return group_failure(entry.err, action);
      if (entry.offset >= 0) offsets[{entry.topic, entry.partition}] = entry.offset;
    }
  }
  return offsets;
}

base::Result<std::vector<GroupSummary>> list_groups(rd_kafka_t* client, int timeout_ms) {
  constexpr std::string_view kAction = "list groups";
  // librdkafka asks the brokers that it last heard of, which may include one that has since gone.
  if (!fetch_metadata(client, timeout_ms)) return failure(RD_KAFKA_RESP_ERR__TRANSPORT, kAction);
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout_ms, kAction, [&](auto* options, auto* queue) {
              rd_kafka_ListConsumerGroups(client, options, queue);
            }));
  const auto* result = rd_kafka_event_ListConsumerGroups_result(event.get());
  size_t count = 0;
  const rd_kafka_error_t** errors = rd_kafka_ListConsumerGroups_result_errors(result, &count);
  if (count > 0) return failure(rd_kafka_error_code(errors[0]), kAction);
  const auto** listings = rd_kafka_ListConsumerGroups_result_valid(result, &count);
  // Two brokers list a group while it moves from one to the other.
  std::map<std::string, std::string> states;
  for (const rd_kafka_ConsumerGroupListing_t* listing : std::span(listings, count)) {
    states[rd_kafka_ConsumerGroupListing_group_id(listing)] =
        rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupListing_state(listing));
  }
  std::vector<GroupSummary> groups;
  groups.reserve(states.size());
  for (const auto& [name, state] : states) groups.push_back({name, state});
  return groups;
}

base::Result<GroupDescription> membership(rd_kafka_t* client, int timeout_ms, const std::string& group) {
  const std::string action = "describe group " + group;
  const char* name = group.c_str();
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout_ms, action, [&](auto* options, auto* queue) {
              rd_kafka_DescribeConsumerGroups(client, &name, 1, options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConsumerGroups_result_groups(rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
  if (count != 1) return failure(RD_KAFKA_RESP_ERR__BAD_MSG, action);
  const rd_kafka_ConsumerGroupDescription_t* result = results[0];
  if (const auto* error = rd_kafka_ConsumerGroupDescription_error(result)) {
    return group_failure(rd_kafka_error_code(error), action);
  }
  GroupDescription description{
      {group, rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupDescription_state(result))},
      text_of(rd_kafka_ConsumerGroupDescription_partition_assignor(result))};
  if (const rd_kafka_Node_t* node = rd_kafka_ConsumerGroupDescription_coordinator(result)) {
    description.coordinator = rd_kafka_Node_id(node);
  }
  for (size_t at = 0; at < rd_kafka_ConsumerGroupDescription_member_count(result); ++at) {
    description.members.push_back(to_member(rd_kafka_ConsumerGroupDescription_member(result, at)));
  }
  std::ranges::sort(description.members, {}, &GroupMember::id);
  return description;
}

base::Result<Offsets> committed(rd_kafka_t* client, int timeout_ms, const std::string& group) {
  const std::string action = "read the offsets of group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout_ms, action, [&](auto* options, auto* queue) {
              auto* request = rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr);
              rd_kafka_ListConsumerGroupOffsets(client, &request, 1, options, queue);
              rd_kafka_ListConsumerGroupOffsets_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_ListConsumerGroupOffsets_result_groups(
      rd_kafka_event_ListConsumerGroupOffsets_result(event.get()), &count);
  return offsets_in(results, count, action);
}

base::Result<> find_ends(rd_kafka_t* client, int timeout_ms, std::vector<GroupPartition>& partitions) {
  if (partitions.empty()) return {};
  // A look-up that names one partition without a leader fails as a whole.
  WT_ASSIGN(const ClusterMetadata metadata, fetch_metadata(client, timeout_ms));
  std::set<TopicPartition> led;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      if (partition.leader >= 0) led.insert({topic.topic, partition.id});
    }
  }
  Offsets times;
  for (const GroupPartition& partition : partitions) {
    if (led.contains(partition.place)) times[partition.place] = kLatest;
  }
  WT_ASSIGN(const Offsets ends, look_up_offsets(client, timeout_ms, times));
  for (GroupPartition& partition : partitions) {
    if (const auto end = ends.find(partition.place); end != ends.end()) partition.end = end->second;
  }
  return {};
}

base::Result<> seek_group(rd_kafka_t* client, int timeout_ms, const std::string& group, const Offsets& offsets) {
  if (offsets.empty()) return {};
  const std::string action = "move the offsets of group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout_ms, action, [&](auto* options, auto* queue) {
              auto* request = rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), make_list(offsets).get());
              rd_kafka_AlterConsumerGroupOffsets(client, &request, 1, options, queue);
              rd_kafka_AlterConsumerGroupOffsets_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_AlterConsumerGroupOffsets_result_groups(
      rd_kafka_event_AlterConsumerGroupOffsets_result(event.get()), &count);
  WT_TRY(offsets_in(results, count, action));
  return {};
}

base::Result<> remove_group(rd_kafka_t* client, int timeout_ms, const std::string& group) {
  const std::string action = "delete group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout_ms, action, [&](auto* options, auto* queue) {
              rd_kafka_DeleteGroup_t* request = rd_kafka_DeleteGroup_new(group.c_str());
              rd_kafka_DeleteGroups(client, &request, 1, options, queue);
              rd_kafka_DeleteGroup_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_DeleteGroups_result_groups(rd_kafka_event_DeleteGroups_result(event.get()), &count);
  WT_TRY(offsets_in(results, count, action));
  return {};
}

base::Result<std::optional<GroupDescription>> describe_group(rd_kafka_t* client, int timeout_ms,
                                                             const std::string& group) {
  WT_ASSIGN(GroupDescription description, membership(client, timeout_ms, group));
  WT_ASSIGN(const Offsets offsets, committed(client, timeout_ms, group));
  if (description.state == "Dead") {
    if (offsets.empty()) return std::nullopt;
    // Kafka answers this way for a group of its newer protocol, whose members this librdkafka cannot ask about.
    description.state = "Unknown";
  }
  std::map<TopicPartition, GroupPartition> partitions;
  for (const auto& [place, offset] : offsets) partitions[place].committed = offset;
  for (const GroupMember& member : description.members) {
    for (const TopicPartition& place : member.assigned) partitions[place].member = member.id;
  }
  for (auto& [place, partition] : partitions) {
    partition.place = place;
    description.partitions.push_back(std::move(partition));
  }
  WT_TRY(find_ends(client, timeout_ms, description.partitions));
  return description;
}

}  // namespace

std::optional<int64_t> GroupPartition::lag() const {
  if (!committed || !end) return std::nullopt;
  return std::max<int64_t>(*end - *committed, 0);
}

std::optional<int64_t> GroupDescription::lag() const {
  std::optional<int64_t> sum;
  for (const GroupPartition& partition : partitions) {
    if (const std::optional<int64_t> lag = partition.lag()) sum = sum.value_or(0) + *lag;
  }
  return sum;
}

/// Keeps clear of two crashes in librdkafka. It follows a null pointer if a broker answers NOT_COORDINATOR to a client
/// that has no group of its own, so this one names a group, which it never joins. And it trips an assertion if a
/// coordinator turns up after a request for it has timed out, so a client is dropped after any failure.
struct GroupAdmin::Link {
  base::Result<> open() {
    WT_ASSIGN(client, make_client(RD_KAFKA_CONSUMER, cluster, {{"group.id", "waltide-admin"}}));
    return {};
  }

  template <typename T, typename... Arguments>
  base::Result<T> call(base::Result<T> (*request)(rd_kafka_t*, int, const Arguments&...),
                       const Arguments&... arguments) {
    const std::lock_guard lock(mutex);
    // librdkafka does not ask again when a coordinator is moving or loading.
    for (const base::Instant deadline = base::now() + base::Millis(timeout_ms);; std::this_thread::sleep_for(kPause)) {
      if (!client) WT_TRY(open());
      base::Result<T> outcome = request(client.get(), timeout_ms, arguments...);
      if (!outcome) client.reset();
      if (outcome || outcome.error().kind != base::ErrorKind::kTransient || base::now() >= deadline) return outcome;
    }
  }

  Cluster cluster;
  int timeout_ms = 0;
  std::mutex mutex;
  Owned<rd_kafka_t> client;
};

base::Result<GroupAdmin> GroupAdmin::connect(const Cluster& cluster, base::Millis timeout) {
  auto link = std::make_shared<Link>();
  link->cluster = cluster;
  link->timeout_ms = static_cast<int>(timeout.count());
  WT_TRY(link->open());
  return GroupAdmin(std::move(link));
}

base::Result<std::vector<GroupSummary>> GroupAdmin::list() const { return link_->call(list_groups); }

base::Result<std::optional<GroupDescription>> GroupAdmin::describe(const std::string& group) const {
  return link_->call(describe_group, group);
}

base::Result<> GroupAdmin::seek(const std::string& group, const Offsets& offsets) const {
  return link_->call(seek_group, group, offsets);
}

base::Result<> GroupAdmin::remove(const std::string& group) const { return link_->call(remove_group, group); }

}  // namespace stream
