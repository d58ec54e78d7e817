#include "controller/metadata/metadata.h"

#include "base/assert.h"
#include "base/storage/stored.h"

namespace controller {
namespace {

/// Version 2 only adds kinds of record. A list without them is written in version 1, which every release reads.
constexpr uint8_t kRecordsVersion = 2;

}  // namespace

void Metadata::replay(const Record& record) {
  std::visit([this](const auto& fact) { apply(fact); }, record);
}

std::vector<Record> Metadata::snapshot() const {
  std::vector<Record> records;
  if (cluster_id_) records.emplace_back(ClusterFounded{*cluster_id_});
  if (protocol_ != kOldestProtocol) records.emplace_back(ProtocolRaised{protocol_});
  for (const auto& [id, broker] : brokers_) {
    records.insert(records.end(), {BrokerRegistered{broker}, BrokerChanged{id, broker.status}});
  }
  for (const auto& [name, topic] : topics_) {
    records.emplace_back(TopicCreated{topic});
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      const PartitionInfo& partition = topic.partitions[index];
      if (partition.eligible.empty() && partition.truncated.empty() && !partition.moving()) continue;
      records.emplace_back(PartitionChanged{{topic.id, index}, partition});
    }
  }
  if (copy_rate_ != kDefaultCopyRate) records.emplace_back(CopyRateSet{copy_rate_});
  for (const auto& [name, user] : access_.users) records.emplace_back(UserChanged{name, user});
  for (const Acl& acl : access_.acls) records.emplace_back(AclChanged{acl});
  for (const auto& [user, quota] : quotas_.by_user) records.emplace_back(QuotaChanged{user, quota});
  records.emplace_back(ProducerIdsReserved{next_producer_id_});
  return records;
}

const TopicInfo* Metadata::find_topic(std::string_view name) const {
  const auto found = topics_.find(name);
  return found == topics_.end() ? nullptr : &found->second;
}

const TopicInfo* Metadata::find_topic(Uuid id) const {
  const auto found = topics_by_id_.find(id);
  return found == topics_by_id_.end() ? nullptr : found->second;
}

const PartitionInfo* Metadata::find_partition(PartitionKey key) const {
  const TopicInfo* topic = find_topic(key.topic);
  const bool exists = topic != nullptr && key.index >= 0 && key.index < std::ssize(topic->partitions);
  return exists ? &topic->partitions[key.index] : nullptr;
}

const BrokerInfo* Metadata::find_broker(NodeId id) const {
  const auto found = brokers_.find(id);
  return found == brokers_.end() ? nullptr : &found->second;
}

bool Metadata::is_live(NodeId broker) const {
  const BrokerInfo* found = find_broker(broker);
  return found != nullptr && found->live();
}

int64_t Metadata::usable_brokers() const {
  return std::ranges::count_if(brokers_, [](const auto& entry) { return entry.second.takes_replicas(); });
}

const std::set<PartitionKey>& Metadata::partitions_on(NodeId broker) const {
  static const std::set<PartitionKey> kNone;
  WT_ASSERT(indexed_);
  const auto found = hosted_.find(broker);
  return found == hosted_.end() ? kNone : found->second;
}

void Metadata::apply(const TopicCreated& record) {
  TopicInfo& topic = topics_[record.topic.name] = {record.topic.name, record.topic.id, record.topic.config};
  topics_by_id_[topic.id] = &topic;
  add_partitions(topic, record.topic.partitions);
}

void Metadata::apply(const TopicDeleted& record) {
  const TopicInfo& topic = topics_.at(record.name);
  for (int32_t index = 0; const PartitionInfo& partition : topic.partitions)
    reindex({topic.id, index++}, partition, {});
  partition_count_ -= topic.partitions.size();
  topics_by_id_.erase(topic.id);
  topics_.erase(record.name);
}

void Metadata::apply(const PartitionsAdded& record) { add_partitions(topics_.at(record.topic), record.partitions); }

void Metadata::apply(const PartitionChanged& record) {
  PartitionInfo& partition = topics_by_id_.at(record.key.topic)->partitions.at(record.key.index);
  reindex(record.key, partition, record.info);
  partition = record.info;
}

void Metadata::apply(const UserChanged& record) {
  record.user ? void(access_.users[record.name] = *record.user) : void(access_.users.erase(record.name));
}

void Metadata::apply(const AclChanged& record) {
  record.holds ? void(access_.acls.insert(record.acl)) : void(access_.acls.erase(record.acl));
}

void Metadata::apply(const QuotaChanged& record) {
  record.quota == Quota() ? void(quotas_.by_user.erase(record.user))
                          : void(quotas_.by_user[record.user] = record.quota);
}

void Metadata::add_partitions(TopicInfo& topic, const std::vector<PartitionInfo>& partitions) {
  auto index = static_cast<int32_t>(topic.partitions.size());
  for (const PartitionInfo& partition : partitions) reindex({topic.id, index++}, {}, partition);
  topic.partitions.insert(topic.partitions.end(), partitions.begin(), partitions.end());
  partition_count_ += partitions.size();
}

void Metadata::reindex(PartitionKey key, const PartitionInfo& before, const PartitionInfo& after) {
  if (!indexed_) return;
  if (before.replicas != after.replicas) {
    for (const NodeId replica : before.replicas) hosted_[replica].erase(key);
    for (const NodeId replica : after.replicas) hosted_[replica].insert(key);
  }
  if (after.replicas.empty() || after.leader == after.replicas.front()) {
    displaced_.erase(key);
  } else {
    displaced_.insert(key);
  }
}

std::string encode_records(const std::vector<Record>& records) {
  const auto is_new = [first = Record(ProtocolRaised()).index()](const Record& record) {
    return record.index() >= first;
  };
  return base::encode_stored(std::ranges::any_of(records, is_new) ? kRecordsVersion : 1, records);
}

base::Result<std::vector<Record>> decode_records(std::string_view bytes) {
  return base::decode_stored<std::vector<Record>>(kRecordsVersion, bytes, "a record of the metadata log");
}

}  // namespace controller
