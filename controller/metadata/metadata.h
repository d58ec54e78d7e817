#pragma once

#include <map>
#include <set>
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

  static constexpr int64_t kDefaultCopyRate = 50 << 20;

  /// Controllers keep indexes, so that the work of a failover does not depend on the partitions that it leaves alone.
  enum class Indexes { kKept, kNone };

  explicit Metadata(Indexes indexes = Indexes::kKept) : indexed_(indexes == Indexes::kKept) {}
  Metadata(Metadata&&) = default;
  Metadata& operator=(Metadata&&) = default;

  void replay(const Record& record);
  /// Records whose replay builds this state from nothing.
  [[nodiscard]] std::vector<Record> snapshot() const;

  [[nodiscard]] const std::optional<Uuid>& cluster_id() const { return cluster_id_; }
  [[nodiscard]] const std::map<NodeId, BrokerInfo>& brokers() const { return brokers_; }
  [[nodiscard]] const Topics& topics() const { return topics_; }
  /// Null if there is none. Valid until the next replay.
  [[nodiscard]] const TopicInfo* find_topic(std::string_view name) const;
  [[nodiscard]] const TopicInfo* find_topic(Uuid id) const;
  [[nodiscard]] const PartitionInfo* find_partition(PartitionKey key) const;
  [[nodiscard]] const BrokerInfo* find_broker(NodeId id) const;
  [[nodiscard]] bool is_live(NodeId broker) const;
  /// The number of brokers that new replicas may be placed on.
  [[nodiscard]] int64_t usable_brokers() const;
  [[nodiscard]] int64_t copy_rate() const { return copy_rate_; }
  /// The version of the cluster protocol that is in use.
  [[nodiscard]] uint16_t protocol() const { return protocol_; }
  /// False during a rolling upgrade, until every node runs this release.
  [[nodiscard]] bool is_upgraded() const { return protocol_ >= kNewestProtocol; }
  [[nodiscard]] const Access& access() const { return access_; }
  [[nodiscard]] const Quotas& quotas() const { return quotas_; }

  /// The indexes: the partitions of which a broker has a replica, and those not led by their preferred leader.
  [[nodiscard]] const std::set<PartitionKey>& partitions_on(NodeId broker) const;
  [[nodiscard]] const std::set<PartitionKey>& displaced() const { return displaced_; }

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
  void apply(const BrokerChanged& record) { brokers_.at(record.id).status = record.status; }
  void apply(const PartitionChanged& record);
  void apply(const CopyRateSet& record) { copy_rate_ = record.bytes_per_second; }
  void apply(const UserChanged& record);
  void apply(const AclChanged& record);
  void apply(const ProtocolRaised& record) { protocol_ = record.protocol; }
  void apply(const QuotaChanged& record);
  void add_partitions(TopicInfo& topic, const std::vector<PartitionInfo>& partitions);
  void reindex(PartitionKey key, const PartitionInfo& before, const PartitionInfo& after);

  std::optional<Uuid> cluster_id_;
  std::map<NodeId, BrokerInfo> brokers_;
  Topics topics_;
  std::map<Uuid, TopicInfo*> topics_by_id_;
  size_t partition_count_ = 0;
  int64_t next_producer_id_ = 0;
  int64_t copy_rate_ = kDefaultCopyRate;
  uint16_t protocol_ = kOldestProtocol;
  Access access_;
  Quotas quotas_;

  bool indexed_;
  std::map<NodeId, std::set<PartitionKey>> hosted_;
  std::set<PartitionKey> displaced_;
};

/// The form of a Raft command, and of a snapshot's state.
std::string encode_records(const std::vector<Record>& records);
base::Result<std::vector<Record>> decode_records(std::string_view bytes);

}  // namespace controller
