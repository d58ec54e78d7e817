#include <fmt/format.h>

#include "controller/metadata/proposal.h"

namespace controller {

using enum Refusal::Kind;

PartitionEdit Proposal::edit(PartitionKey key) const {
  const TopicInfo& topic = *metadata_.find_topic(key.topic);
  return {topic.partitions.at(key.index), topic.config};
}

void Proposal::record(PartitionKey key, PartitionEdit& edit) {
  if (auto changed = edit.finish(election_)) records_.emplace_back(PartitionChanged{key, *std::move(changed)});
}

void Proposal::register_broker(BrokerInfo broker, std::span<const LogDefect> defects) {
  if (!metadata_.cluster_id()) records_.emplace_back(ClusterFounded{Uuid::random(random_)});
  const BrokerInfo* known = metadata_.find_broker(broker.id);
  const bool wiped = known != nullptr && known->folder_id != broker.folder_id;
  broker.epoch = known == nullptr ? 1 : known->epoch + 1;
  broker.status.draining = known != nullptr && !known->retired() && known->status.draining;
  records_.insert(records_.end(), {BrokerRegistered{broker}, BrokerChanged{broker.id, broker.status}});

  election_.turning[broker.id] = true;
  std::map<PartitionKey, std::optional<LogEnd>> troubled;
  for (const auto& [key, end] : defects) troubled[key] = end;
  for (const PartitionKey key : metadata_.partitions_on(broker.id)) {
    PartitionEdit change = edit(key);
    if (const auto found = troubled.find(key); wiped || found != troubled.end()) {
      change.revoke_eligibility(broker.id, wiped ? std::nullopt : found->second);
    } else if (metadata_.find_partition(key)->replicas.size() > 1) {
      change.drop(broker.id);
    }
    record(key, change);
  }
}

void Proposal::set_broker_state(NodeId broker, BrokerState state) {
  BrokerStatus status = metadata_.brokers().at(broker).status;
  status.state = state;
  records_.emplace_back(BrokerChanged{broker, status});
  election_.turning[broker] = state == BrokerState::kLive;
  for (const PartitionKey key : metadata_.partitions_on(broker)) {
    PartitionEdit change = edit(key);
    if (state != BrokerState::kLive) change.drop(broker);
    record(key, change);
  }
}

void Proposal::change_in_sync(std::span<const InSyncChange> changes) {
  for (const InSyncChange& in_sync_change : changes) {
    const PartitionInfo* partition = metadata_.find_partition(in_sync_change.key);
    if (partition == nullptr || partition->partition_epoch != in_sync_change.partition_epoch) continue;
    PartitionEdit change = edit(in_sync_change.key);
    for (const NodeId replica : in_sync_change.leaving) change.drop(replica);
    for (const auto& [replica, broker_epoch] : in_sync_change.joining) {
      // The broker epoch must match, or the leader may have seen an earlier process, whose disk has been wiped since.
      if (metadata_.is_live(replica) && metadata_.find_broker(replica)->epoch == broker_epoch) change.admit(replica);
    }
    // A refusal raises the partition epoch too. That tells the leader, and voids any repeat of its request.
    change.touch();
    record(in_sync_change.key, change);
  }
}

Decided<> Proposal::withdraw_replica(NodeId broker, PartitionKey key, LeaderEpoch epoch) {
  const PartitionInfo* partition = metadata_.find_partition(key);
  if (partition == nullptr || partition->leader_epoch != epoch) return refuse(kForbidden, "The partition has changed.");
  PartitionEdit change = edit(key);
  const auto can_stand_in = [&](NodeId replica) { return replica != broker && change.may_be_complete(replica); };
  if (change.may_be_complete(broker) && std::ranges::none_of(partition->replicas, can_stand_in)) {
    return refuse(kForbidden, "No other replica has all of its records.");
  }
  change.revoke_eligibility(broker, std::nullopt);
  change.renew_leader_epoch();
  record(key, change);
  return {};
}

void Proposal::restore_leaders(const std::function<bool(NodeId)>& steady) {
  for (const PartitionKey key : metadata_.displaced()) {
    const PartitionInfo& partition = *metadata_.find_partition(key);
    const NodeId preferred = partition.replicas.front();
    if (partition.moving() || !has(partition.in_sync, preferred) || !steady(preferred)) continue;
    PartitionEdit change = edit(key);
    change.hand_to(preferred);
    record(key, change);
  }
}

Decided<> Proposal::accept_loss(NodeId broker, const std::optional<std::string>& topic) {
  if (!metadata_.is_live(broker)) return refuse(kForbidden, "Broker {} is not live. Name one that is.", broker);
  for (const PartitionKey key : metadata_.partitions_on(broker)) {
    if (metadata_.find_partition(key)->leader != kNoNode) continue;
    if (topic && metadata_.find_topic(key.topic)->name != *topic) continue;
    PartitionEdit change = edit(key);
    change.elect_unclean(broker);
    record(key, change);
  }
  if (records_.empty())
    return refuse(kForbidden, "Broker {} has no replica of such a partition without a leader.", broker);
  return {};
}

}  // namespace controller
