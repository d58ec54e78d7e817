#include "controller/metadata/proposal.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace controller {
namespace {

using enum Refusal::Kind;

constexpr size_t kMaxTopicNameBytes = 249;
constexpr int64_t kDefaultReplicationFactor = 3;

bool allowed_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' || c == '-';
}

}  // namespace

Decided<> validate_topic_name(std::string_view name) {
  if (name.empty() || name == "." || name == ".." || name.size() > kMaxTopicNameBytes ||
      !std::ranges::all_of(name, allowed_in_name)) {
    return refuse(kInvalidName, "'{}' is no topic name. Use 1 to {} ASCII letters, digits, '.', '_' and '-'.",
                  base::abbreviate(name, 300), kMaxTopicNameBytes);
  }
  return {};
}

int64_t default_replication_factor(const Metadata& metadata) {
  return std::min(kDefaultReplicationFactor, metadata.usable_brokers());
}

Decided<TopicInfo> Proposal::create_topic(const NewTopic& topic) {
  if (auto valid = validate_topic_name(topic.name); !valid) return std::unexpected(valid.error());
  if (metadata_.find_topic(topic.name) != nullptr || claimed_topics_.contains(topic.name)) {
    return refuse(kTopicExists, "Topic '{}' already exists.", topic.name);
  }
  if (auto valid = validate(topic.config); !valid) return std::unexpected(valid.error());
  const int64_t default_factor = default_replication_factor(metadata_);
  auto partitions = topic.assignment.empty()
                        ? place(topic.partitions.value_or(1), topic.replication_factor.value_or(default_factor), {})
                        : place(std::ssize(topic.assignment), std::ssize(topic.assignment.front()), topic.assignment);
  if (!partitions) return std::unexpected(partitions.error());
  TopicInfo created{topic.name, Uuid::random(random_), topic.config, *std::move(partitions)};
  claimed_topics_.insert(topic.name);
  records_.emplace_back(TopicCreated{created});
  record_eligible(created, 0, created.partitions);
  return created;
}

void Proposal::record_eligible(const TopicInfo& topic, int32_t index, std::vector<PartitionInfo> partitions) {
  for (PartitionInfo& partition : partitions) {
    const PartitionKey key{topic.id, index++};
    if (std::ssize(partition.in_sync) >= commit_quorum(min_in_sync(topic.config, partition.factor()), partition))
      continue;
    std::ranges::copy_if(partition.replicas, std::back_inserter(partition.eligible),
                         [&](NodeId replica) { return !has(partition.in_sync, replica); });
    records_.emplace_back(PartitionChanged{key, std::move(partition)});
  }
}

Decided<> Proposal::delete_topic(const std::string& name) {
  if (const auto topic = claim_existing(name); !topic) return std::unexpected(topic.error());
  records_.emplace_back(TopicDeleted{name});
  return {};
}

Decided<> Proposal::grow_topic(const std::string& name, int32_t total_partitions, const Assignment& assignment) {
  const auto topic = claim_existing(name);
  if (!topic) return std::unexpected(topic.error());
  const std::vector<PartitionInfo>& present = (*topic)->partitions;
  if (total_partitions <= std::ssize(present) || total_partitions > kMaxPartitionsPerTopic) {
    return refuse(kInvalidPartitions, "Topic '{}' has {} partitions and can only grow, up to {}. {} was asked for.",
                  name, present.size(), kMaxPartitionsPerTopic, total_partitions);
  }
  auto added = place(total_partitions - std::ssize(present), std::ssize(settled_replicas(present.front())), assignment);
  if (!added) return std::unexpected(added.error());
  records_.emplace_back(PartitionsAdded{name, *added});
  record_eligible(**topic, static_cast<int32_t>(present.size()), *added);
  return {};
}

Decided<> Proposal::configure_topic(const std::string& name, const ConfigOverrides& config) {
  const auto topic = claim_existing(name);
  if (!topic) return std::unexpected(topic.error());
  if (auto valid = validate(config); !valid) return valid;
  reshape(**topic, config, {});
  return {};
}

int64_t Proposal::reserve_producer_ids(int64_t count) {
  const int64_t first = metadata_.next_producer_id() + reserved_producer_ids_;
  reserved_producer_ids_ += count;
  records_.emplace_back(ProducerIdsReserved{first + count});
  return first;
}

Decided<const TopicInfo*> Proposal::claim_existing(const std::string& name) {
  const TopicInfo* topic = metadata_.find_topic(name);
  if (topic == nullptr) return refuse(kUnknownTopic, "There is no topic '{}'.", base::abbreviate(name, 300));
  if (!claimed_topics_.insert(name).second) {
    return refuse(kRepeated, "Topic '{}' is named twice in one request. Name it once.", name);
  }
  return topic;
}

Decided<std::vector<PartitionInfo>> Proposal::place(int64_t count, int64_t replication_factor, Assignment assignment) {
  if (count < 1 || count > kMaxPartitionsPerTopic) {
    return refuse(kInvalidPartitions, "A topic has 1 to {} partitions, not {}.", kMaxPartitionsPerTopic, count);
  }
  const size_t existing = metadata_.partition_count() + added_partitions_;
  if (existing + count > kMaxPartitionsPerCluster) {
    return refuse(kInvalidPartitions, "A cluster holds at most {} partitions. Delete topics that are not needed.",
                  kMaxPartitionsPerCluster);
  }
  if (!assignment.empty()) {
    if (auto valid = check_assignment(assignment, count, replication_factor); !valid) {
      return std::unexpected(valid.error());
    }
  } else if (replication_factor < 1 || replication_factor > metadata_.usable_brokers()) {
    return refuse(kInvalidReplicationFactor,
                  "The replication factor must be from 1 to {}, the number of brokers, not {}.",
                  metadata_.usable_brokers(), replication_factor);
  }
  if (!placer_) placer_.emplace(metadata_);
  while (std::ssize(assignment) < count) assignment.push_back(placer_->place(replication_factor));
  std::vector<PartitionInfo> partitions;
  partitions.reserve(count);
  for (const std::vector<NodeId>& replicas : assignment) {
    std::vector<NodeId> live = replicas;
    std::erase_if(live, [this](NodeId replica) { return !metadata_.is_live(replica); });
    if (live.empty()) return refuse(kInvalidAssignment, "Broker {} is down. Start it first.", replicas.front());
    partitions.push_back({replicas, live, live.front()});
  }
  added_partitions_ += count;
  return partitions;
}

Decided<> Proposal::check_assignment(const Assignment& assignment, size_t count, size_t replication_factor) const {
  if (assignment.size() != count) {
    return refuse(kInvalidAssignment, "{} partitions are new, but {} are assigned.", count, assignment.size());
  }
  for (const std::vector<NodeId>& replicas : assignment) {
    const std::set<NodeId> distinct(replicas.begin(), replicas.end());
    if (replicas.empty() || replicas.size() != replication_factor || distinct.size() != replicas.size()) {
      return refuse(kInvalidAssignment, "Give every partition the same number of different brokers, at least one.");
    }
    for (const NodeId replica : replicas) {
      const BrokerInfo* broker = metadata_.find_broker(replica);
      if (broker == nullptr || !broker->takes_replicas()) {
        return refuse(kInvalidAssignment, "There is no broker {}, or it is being decommissioned.", replica);
      }
    }
  }
  return {};
}

}  // namespace controller
