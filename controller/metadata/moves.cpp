#include <fmt/format.h>

#include "base/text/command_text.h"
#include "controller/metadata/proposal.h"

namespace controller {
namespace {

using enum Refusal::Kind;

/// The replicas of every partition once its reassignment, if any, has ended, ordered by topic and index.
Assignment settled_assignment(const Metadata& metadata) {
  Assignment assignment;
  assignment.reserve(metadata.partition_count());
  for (const auto& [name, topic] : metadata.topics()) {
    for (const PartitionInfo& partition : topic.partitions) assignment.push_back(settled_replicas(partition));
  }
  return assignment;
}

/// Drops a topic's own min.insync.replicas if it is below the default for the new replication factor, or could not be
/// met.
ConfigOverrides suited_to(ConfigOverrides config, int64_t factor) {
  const int64_t minimum = min_in_sync(config, factor);
  if (minimum < min_in_sync({}, factor) || minimum > factor) config.erase(std::string(kMinInSyncSetting));
  return config;
}

}  // namespace

void Proposal::reshape(const TopicInfo& topic, const ConfigOverrides& config,
                       std::span<const std::vector<NodeId>> targets) {
  if (topic.config != config) records_.emplace_back(TopicConfigured{topic.name, config});
  for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
    // Even without a reassignment, a lower minimum ends the eligibility of the replicas outside the in-sync set.
    PartitionEdit change(topic.partitions[index], config);
    if (!targets.empty()) change.move_to(targets[index]);
    record({topic.id, index}, change);
  }
}

Decided<> Proposal::rebalance(std::optional<int32_t> factor) {
  if (factor && (*factor < 1 || *factor > metadata_.usable_brokers())) {
    return refuse(kNotYet, "The number of replicas must be from 1 to {}, the number of brokers, not {}.",
                  metadata_.usable_brokers(), *factor);
  }
  if (metadata_.topics().empty()) return {};
  Placer placer(metadata_);
  Assignment assignment = settled_assignment(metadata_);
  for (std::vector<NodeId>& replicas : assignment) placer.repair(replicas, factor.value_or(replicas.size()));
  placer.even_out(assignment);
  std::span<const std::vector<NodeId>> rest = assignment;
  for (const auto& [name, topic] : metadata_.topics()) {
    reshape(topic, factor ? suited_to(topic.config, *factor) : topic.config, rest.first(topic.partitions.size()));
    rest = rest.subspan(topic.partitions.size());
  }
  return {};
}

Decided<> Proposal::drain(NodeId broker) {
  const BrokerInfo* leaving = metadata_.find_broker(broker);
  if (leaving == nullptr) return refuse(kForbidden, "There is no broker {}.", broker);
  if (!leaving->takes_replicas()) return {};
  const int64_t left = metadata_.usable_brokers() - 1;
  if (left == 0) return refuse(kForbidden, "Broker {} is the last one. Add another first.", broker);
  for (const PartitionKey key : metadata_.partitions_on(broker)) {
    const int64_t factor = std::ssize(settled_replicas(*metadata_.find_partition(key)));
    if (factor <= left) continue;
    return refuse(kForbidden,
                  "Topic '{}' has {} replicas, and {} brokers would be left. Add a broker first, or run "
                  "`{}`.",
                  metadata_.find_topic(key.topic)->name, factor, left,
                  base::waltide_command("cluster rebalance --replicas {}", left));
  }
  BrokerStatus status = leaving->status;
  status.draining = true;
  records_.emplace_back(BrokerChanged{broker, status});
  Placer placer(metadata_, broker);
  for (const PartitionKey key : metadata_.partitions_on(broker)) {
    std::vector<NodeId> replicas = settled_replicas(*metadata_.find_partition(key));
    placer.repair(replicas, replicas.size());
    PartitionEdit change = edit(key);
    change.move_to(replicas);
    record(key, change);
  }
  return {};
}

void Proposal::set_copy_rate(int64_t bytes_per_second) {
  if (bytes_per_second != metadata_.copy_rate()) records_.emplace_back(CopyRateSet{bytes_per_second});
}

}  // namespace controller
