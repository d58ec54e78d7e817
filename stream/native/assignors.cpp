#include "stream/native/assignors.h"

#include <algorithm>
#include <set>

#include "stream/native/wire.h"

namespace stream::native {
namespace {

using PartitionLists = std::vector<broker::PerTopic<int32_t>>;
using Shares = std::map<std::string, std::vector<TopicPartition>>;

/// The first version that has a member's own partitions. Later ones only add fields at the end.
constexpr int16_t kSubscriptionVersion = 1;

PartitionLists to_lists(std::span<const TopicPartition> partitions) {
  PartitionLists lists;
  for (const TopicPartition& partition : partitions)
    partitions_in(lists, partition.topic).push_back(partition.partition);
  return lists;
}

std::vector<TopicPartition> from_lists(const PartitionLists& lists) {
  std::vector<TopicPartition> partitions;
  for (const auto& [topic, indexes] : lists) {
    for (const int32_t index : indexes) partitions.push_back({topic, index});
  }
  std::ranges::sort(partitions);
  return partitions;
}

std::string encode_fields(const auto&... fields) {
  broker::Encoder encoder(0, false);
  encoder(fields...);
  return std::move(encoder).finish().front().bytes.substr(sizeof(int32_t));
}

}  // namespace

std::string encode_subscription(const MemberSubscription& subscription) {
  return encode_fields(kSubscriptionVersion, subscription.topics, broker::Blob(), to_lists(subscription.owned));
}

MemberSubscription decode_subscription(std::string_view bytes) {
  broker::Decoder decoder(bytes, 0, false);
  decoder.lift_limits();
  int16_t version = 0;
  std::vector<std::string> topics;
  broker::Blob user_data;
  PartitionLists owned;
  decoder(version, topics, user_data);
  if (version >= kSubscriptionVersion) decoder(owned);
  return decoder.ok() ? MemberSubscription{std::move(topics), from_lists(owned)} : MemberSubscription();
}

std::string encode_assignment(std::span<const TopicPartition> partitions) {
  return encode_fields(int16_t{0}, to_lists(partitions), broker::Blob());
}

std::vector<TopicPartition> decode_assignment(std::string_view bytes) {
  broker::Decoder decoder(bytes, 0, false);
  decoder.lift_limits();
  int16_t version = 0;
  PartitionLists lists;
  decoder(version, lists);
  return from_lists(decoder.ok() ? lists : PartitionLists());
}

std::string protocol_name(Assignor assignor) {
  return assignor == Assignor::kRoundRobin ? "roundrobin"
         : assignor == Assignor::kRange    ? "range"
                                           : "cooperative-sticky";
}

Shares assign_partitions(Assignor assignor, const std::map<std::string, MemberSubscription>& members,
                         const PartitionCounts& topics) {
  Shares shares;
  std::map<std::string, std::vector<std::string>> subscribers;
  std::map<TopicPartition, std::string> owners;
  for (const auto& [id, member] : members) {
    shares[id];
    const std::set<std::string> subscribed(member.topics.begin(), member.topics.end());
    for (const std::string& topic : subscribed) subscribers[topic].push_back(id);
    for (const TopicPartition& partition : member.owned) {
      if (assignor == Assignor::kCooperativeSticky && subscribed.contains(partition.topic))
        owners.emplace(partition, id);
    }
  }
  for (const auto& [topic, candidates] : subscribers) {
    const int64_t count = topics.contains(topic) ? topics.at(topic) : 0;
    for (int32_t index = 0; index < count; ++index) {
      const TopicPartition partition{topic, index};
      // Giving each partition to the first of those with the fewest deals them out in turn.
      const std::string& member =
          owners.contains(partition) ? owners.at(partition)
          : assignor == Assignor::kRange
              ? candidates[index * std::ssize(candidates) / count]
              : *std::ranges::min_element(candidates, {}, [&](const std::string& id) { return shares[id].size(); });
      shares[member].push_back(partition);
    }
  }
  return shares;
}

}  // namespace stream::native
