#include "stream/group_lag.h"

#include <algorithm>
#include <set>

#include "stream/leader_offsets.h"

namespace stream {
namespace {

using GroupPartitions = std::map<TopicPartition, GroupPartition>;

/// A GroupLease is the assignment of a partition that is never read, and so has no lag.
bool is_lease(const GroupPartition& partition) {
  return !partition.committed && partition.place.topic.starts_with("_waltide.");
}

/// Adds the other partitions of the topics that have a commit, and finds the offsets of all.
base::Result<> measure(const Client& client, GroupPartitions& partitions) {
  if (partitions.empty()) return {};
  std::set<std::string> topics;
  std::set<std::string> begun;
  for (const auto& [place, partition] : partitions) {
    topics.insert(place.topic);
    if (partition.committed) begun.insert(place.topic);
  }
  WT_ASSIGN(Metadata metadata, client.metadata());
  std::erase_if(metadata.topics, [&](const auto& topic) { return !topics.contains(topic.first); });
  for (const auto& [topic, all] : metadata.topics) {
    if (!begun.contains(topic)) continue;
    for (int32_t index = 0; index < std::ssize(all); ++index) partitions.try_emplace({topic, index});
  }
  WT_ASSIGN(const LeaderOffsets offsets, read_leader_offsets(client, metadata));
  for (auto& [place, partition] : partitions) {
    partition.place = place;
    partition.unread_from = partition.committed;
    const auto range = offsets.ranges.find(place);
    if (range == offsets.ranges.end()) continue;
    const auto [first, end] = range->second;
    partition.end = end;
    if (!partition.committed && !is_lease(partition) && (begun.contains(place.topic) || first == end)) {
      partition.unread_from = first;
    }
  }
  return {};
}

}  // namespace

std::optional<int64_t> GroupPartition::lag() const {
  if (!unread_from || !end) return std::nullopt;
  return std::max<int64_t>(*end - *unread_from, 0);
}

std::optional<int64_t> GroupLag::lag() const {
  std::optional<int64_t> sum;
  for (const GroupPartition& partition : partitions) {
    if (const std::optional<int64_t> lag = partition.lag()) sum = sum.value_or(0) + *lag;
  }
  return sum;
}

bool GroupLag::is_partial() const {
  const auto is_left_out = [](const GroupPartition& partition) { return !partition.lag() && !is_lease(partition); };
  return lag() && std::ranges::any_of(partitions, is_left_out);
}

base::Result<std::optional<GroupLag>> read_group_lag(const Client& client, const std::string& group) {
  WT_ASSIGN(GroupDescription description, client.describe_group(group));
  WT_ASSIGN(const Commits commits, client.committed(group));
  GroupLag found{std::move(description)};
  if (found.state == "Dead") {
    if (commits.empty()) return std::nullopt;
    // Kafka answers this way for a group of its newer protocol, whose members librdkafka 2.0 cannot ask about.
    found.state = "Unknown";
  }
  GroupPartitions partitions;
  for (const auto& [place, committed] : commits) partitions[place].committed = committed.offset;
  for (const MemberDescription& member : found.members) {
    for (const TopicPartition& place : member.assigned) partitions[place].member = member.id;
  }
  WT_TRY(measure(client, partitions));
  found.partitions.reserve(partitions.size());
  for (auto& [place, partition] : partitions) found.partitions.push_back(std::move(partition));
  return found;
}

}  // namespace stream
