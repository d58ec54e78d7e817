#include "controller/metadata/metadata.h"

#include "base/stored.h"

namespace controller {
namespace {

constexpr uint8_t kRecordsVersion = 1;

}  // namespace

void Metadata::replay(const Record& record) {
  std::visit([this](const auto& fact) { apply(fact); }, record);
}

std::vector<Record> Metadata::snapshot() const {
  std::vector<Record> records;
  if (cluster_id_) records.emplace_back(ClusterFounded{*cluster_id_});
  for (const auto& [id, broker] : brokers_) records.emplace_back(BrokerRegistered{broker});
  for (const auto& [name, topic] : topics_) records.emplace_back(TopicCreated{topic});
  records.emplace_back(ProducerIdsReserved{next_producer_id_});
  return records;
}

const TopicInfo* Metadata::find_topic(std::string_view name) const {
  const auto found = topics_.find(name);
  return found == topics_.end() ? nullptr : &found->second;
}

const TopicInfo* Metadata::find_topic(Uuid id) const {
  const auto found = topic_names_.find(id);
  return found == topic_names_.end() ? nullptr : find_topic(found->second);
}

void Metadata::apply(const TopicCreated& record) {
  topics_[record.topic.name] = record.topic;
  topic_names_[record.topic.id] = record.topic.name;
  partition_count_ += record.topic.partitions.size();
}

void Metadata::apply(const TopicDeleted& record) {
  const TopicInfo& topic = topics_.at(record.name);
  partition_count_ -= topic.partitions.size();
  topic_names_.erase(topic.id);
  topics_.erase(record.name);
}

void Metadata::apply(const PartitionsAdded& record) {
  std::vector<PartitionInfo>& partitions = topics_.at(record.topic).partitions;
  partitions.insert(partitions.end(), record.partitions.begin(), record.partitions.end());
  partition_count_ += record.partitions.size();
}

std::string encode_records(const std::vector<Record>& records) { return base::encode_stored(kRecordsVersion, records); }

base::Result<std::vector<Record>> decode_records(std::string_view bytes) {
  return base::decode_stored<std::vector<Record>>(kRecordsVersion, bytes, "a record of the metadata log");
}

}  // namespace controller
