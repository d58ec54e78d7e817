#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "controller/metadata/records.h"

namespace controller {

/// What the cluster has agreed on. Only replaying committed records changes it.
class Metadata {
 public:
  using Topics = std::map<std::string, TopicInfo, std::less<>>;

  void replay(const Record& record);
  /// Records whose replay builds this state from nothing.
  [[nodiscard]] std::vector<Record> snapshot() const;

  [[nodiscard]] const std::optional<Uuid>& cluster_id() const { return cluster_id_; }
  [[nodiscard]] const std::map<NodeId, BrokerInfo>& brokers() const { return brokers_; }
  [[nodiscard]] const Topics& topics() const { return topics_; }
  /// Null if there is none. Valid until the next replay.
  [[nodiscard]] const TopicInfo* find_topic(std::string_view name) const;
  [[nodiscard]] const TopicInfo* find_topic(Uuid id) const;
  [[nodiscard]] size_t partition_count() const { return partition_count_; }
  [[nodiscard]] int64_t next_producer_id() const { return next_producer_id_; }

 private:
  void apply(const ClusterFounded& record) { cluster_id_ = record.cluster_id; }
  void apply(const BrokerRegistered& record) { brokers_[record.broker.id] = record.broker; }
  void apply(const TopicCreated& record);
  void apply(const TopicDeleted& record);
  void apply(const PartitionsAdded& record);
  void apply(const TopicConfigured& record) { topics_.at(record.topic).config = record.config; }
  void apply(const ProducerIdsReserved& record) { next_producer_id_ = record.end; }

  std::optional<Uuid> cluster_id_;
  std::map<NodeId, BrokerInfo> brokers_;
  Topics topics_;
  std::map<Uuid, std::string> topic_names_;
  size_t partition_count_ = 0;
  int64_t next_producer_id_ = 0;
};

/// The form of a Raft command, and of a snapshot's state.
std::string encode_records(const std::vector<Record>& records);
base::Result<std::vector<Record>> decode_records(std::string_view bytes);

}  // namespace controller
