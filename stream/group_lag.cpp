#include "stream/group_lag.h"

#include <algorithm>

namespace stream {
namespace {

base::Result<> find_ends(const Client& client, std::vector<GroupPartition>& partitions) {
  if (partitions.empty()) return {};
  // A look-up that names one partition without a leader fails as a whole.
  WT_ASSIGN(const Metadata metadata, client.metadata());
  Offsets times;
  for (const GroupPartition& partition : partitions) {
    const auto topic = metadata.topics.find(partition.place.topic);
    const int32_t index = partition.place.partition;
    if (topic == metadata.topics.end() || index < 0 || index >= std::ssize(topic->second)) continue;
    if (topic->second[index].leader) times[partition.place] = kLatest;
  }
  WT_ASSIGN(const Offsets ends, client.offsets_at(times));
  for (GroupPartition& partition : partitions) {
    if (const auto end = ends.find(partition.place); end != ends.end()) partition.end = end->second;
  }
  return {};
}

}  // namespace

std::optional<int64_t> GroupPartition::lag() const {
  if (!committed || !end) return std::nullopt;
  return std::max<int64_t>(*end - *committed, 0);
}

std::optional<int64_t> GroupLag::lag() const {
  std::optional<int64_t> sum;
  for (const GroupPartition& partition : partitions) {
    if (const std::optional<int64_t> lag = partition.lag()) sum = sum.value_or(0) + *lag;
  }
  return sum;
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
  std::map<TopicPartition, GroupPartition> partitions;
  for (const auto& [place, committed] : commits) partitions[place].committed = committed.offset;
  for (const MemberDescription& member : found.members) {
    for (const TopicPartition& place : member.assigned) partitions[place].member = member.id;
  }
  for (auto& [place, partition] : partitions) {
    partition.place = place;
    found.partitions.push_back(std::move(partition));
  }
  WT_TRY(find_ends(client, found.partitions));
  return found;
}

}  // namespace stream
