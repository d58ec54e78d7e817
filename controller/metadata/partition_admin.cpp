#include <fmt/format.h>

#include "base/text/text.h"
#include "controller/metadata/proposal.h"

namespace controller {

using enum Refusal::Kind;

Decided<PartitionKey> Proposal::claim_partition(const std::string& topic, int32_t index) {
  const TopicInfo* found = metadata_.find_topic(topic);
  if (found == nullptr || index < 0 || index >= std::ssize(found->partitions)) {
    return refuse(kUnknownTopic, "There is no partition {} of topic '{}'.", index, base::abbreviate(topic, 300));
  }
  const PartitionKey key{found->id, index};
  if (!claimed_partitions_.insert(key).second) {
    return refuse(kRepeated, "Partition {} of topic '{}' is named twice in one request. Name it once.", index, topic);
  }
  return key;
}

Decided<> Proposal::reassign(const std::string& topic, int32_t index,
                             const std::optional<std::vector<NodeId>>& replicas) {
  const Decided<PartitionKey> key = claim_partition(topic, index);
  if (!key) return std::unexpected(key.error());
  const PartitionInfo& partition = *metadata_.find_partition(*key);
  if (!replicas && !partition.moving()) return refuse(kNotMoving, "The partition is not being moved.");
  const std::vector<NodeId> target = replicas.value_or(replicas_before_move(partition));
  if (auto valid = check_assignment({target}, 1, target.size()); !valid) return valid;
  PartitionEdit change = edit(*key);
  change.move_to(target);
  record(*key, change);
  return {};
}

Decided<> Proposal::elect_preferred(const std::string& topic, int32_t index) {
  const Decided<PartitionKey> key = claim_partition(topic, index);
  if (!key) return std::unexpected(key.error());
  const PartitionInfo& partition = *metadata_.find_partition(*key);
  const NodeId preferred = settled_replicas(partition).front();
  if (partition.leader == preferred) return refuse(kElectionNotNeeded, "Broker {} leads already.", preferred);
  if (!has(partition.in_sync, preferred)) return refuse(kPreferredNotInSync, "Broker {} is not in sync.", preferred);
  PartitionEdit change = edit(*key);
  change.hand_to(preferred);
  record(*key, change);
  return {};
}

Decided<> Proposal::elect_unclean(const std::string& topic, int32_t index) {
  const Decided<PartitionKey> key = claim_partition(topic, index);
  if (!key) return std::unexpected(key.error());
  const PartitionInfo& partition = *metadata_.find_partition(*key);
  if (partition.leader != kNoNode) return refuse(kElectionNotNeeded, "Broker {} leads.", partition.leader);
  const auto live = std::ranges::find_if(partition.replicas, [this](NodeId id) { return metadata_.is_live(id); });
  if (live == partition.replicas.end()) return refuse(kNoLiveReplica, "No broker that has the partition is live.");
  PartitionEdit change = edit(*key);
  change.elect_unclean(*live);
  record(*key, change);
  return {};
}

}  // namespace controller
