#pragma once

#include <map>
#include <string>
#include <vector>

#include "stream/client/group_member.h"

/// What the members of a consumer group tell each other through the coordinator, and how their leader shares out the
/// partitions. It is Kafka's consumer protocol, so other clients can be members of the same group. No I/O.
namespace stream::native {

struct MemberSubscription {
  std::vector<std::string> topics;
  std::vector<TopicPartition> owned;  ///< What a cooperative member still holds as it joins.
};

std::string encode_subscription(const MemberSubscription& subscription);
/// What is malformed reads as empty, here and below.
MemberSubscription decode_subscription(std::string_view bytes);

/// `partitions` are in order.
std::string encode_assignment(std::span<const TopicPartition> partitions);
std::vector<TopicPartition> decode_assignment(std::string_view bytes);

std::string protocol_name(Assignor assignor);

using PartitionCounts = std::map<std::string, int32_t>;

/// Each member's partitions, in order, by its id. Every partition goes to one member that subscribes to its topic.
std::map<std::string, std::vector<TopicPartition>> assign_partitions(
    Assignor assignor, const std::map<std::string, MemberSubscription>& members, const PartitionCounts& topics);

}  // namespace stream::native
