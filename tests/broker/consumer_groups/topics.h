#pragma once

#include "broker/groups/consumer/consumer_group.h"

namespace broker {

/// A cluster's topics and ACLs, as the consumer groups of a broker see them.
struct TestTopics {
  /// Creates the topic, or adds partitions until it has so many.
  void grow(const std::string& name, int32_t partitions) {
    if (metadata.find_topic(name) == nullptr) change(controller::TopicCreated{{name, Uuid{0, ++created}}});
    const size_t more = partitions - metadata.find_topic(name)->partitions.size();
    change(controller::PartitionsAdded{name, std::vector<controller::PartitionInfo>(more)});
  }
  void remove(const std::string& name) { change(controller::TopicDeleted{name}); }
  void change(const controller::Record& record) {
    metadata.replay(record);
    context.topics.invalidate();
  }
  [[nodiscard]] Uuid id_of(const std::string& name) const { return metadata.find_topic(name)->id; }

  controller::Metadata metadata{controller::Metadata::Indexes::kNone};
  ConsumerGroupContext context{TopicCatalog(metadata)};
  uint64_t created = 0;
};

inline std::vector<PartitionsOfTopic> by_topic_id(const std::set<PartitionKey>& partitions) {
  std::vector<PartitionsOfTopic> topics;
  for (const PartitionKey partition : partitions) {
    if (topics.empty() || topics.back().topic_id != partition.topic) topics.push_back({partition.topic});
    topics.back().partitions.push_back(partition.index);
  }
  return topics;
}

inline std::set<PartitionKey> keys_in(const ConsumerGroupHeartbeatResponse::Assignment& assignment) {
  std::set<PartitionKey> keys;
  for (const auto& [topic, indexes] : assignment.topics) {
    for (const int32_t index : indexes) keys.insert({topic, index});
  }
  return keys;
}

}  // namespace broker
