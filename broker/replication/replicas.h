#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "broker/replication/found_logs.h"
#include "broker/replication/partition.h"
#include "controller/metadata/metadata.h"

namespace broker {

/// The partitions that this broker holds, kept in step with the metadata.
class Replicas {
 public:
  Replicas(ReplicaHost host, std::string data_folder, const controller::Metadata& metadata)
      : host_(std::move(host)), data_folder_(std::move(data_folder)), metadata_(metadata) {}

  /// Opens the logs that the metadata assigns to this broker, and removes the others. So the metadata must be current,
  /// which is known once it shows this process's own registration.
  void open(FoundLogs found);
  /// Follows records that the metadata has just replayed.
  void follow(std::span<const controller::Record> records);
  /// Follows metadata that has been replaced as a whole.
  void follow_all();

  /// This broker's replica, or null. The pointers, here and below, last until the current task ends.
  Partition* find(PartitionKey key);
  Partition* find(std::string_view topic, int32_t index);
  /// The partition, if this broker leads it.
  Answer<Partition*> leader_of(std::string_view topic, int32_t index, LeaderEpoch clients_epoch = kNoLeaderEpoch);
  /// The first replica whose key is not below `key`, or null.
  Partition* first_from(PartitionKey key);
  void for_each(const std::function<void(Partition&)>& visit);

  [[nodiscard]] const std::string& data_folder() const { return data_folder_; }

  /// The replicas that were removed, and that the list of held logs on the disk may still name. A new, empty replica of
  /// one would look lost after a crash. So it is not opened until unlisted() is called for it.
  [[nodiscard]] const std::set<PartitionKey>& still_listed() const { return still_listed_; }
  void unlisted(const std::set<PartitionKey>& keys);

  void maintain();
  /// Calls `done` once every log is durable and checkpointed. The metadata is followed no further.
  void close(const base::Scheduler::Task& done);

 private:
  struct Topic {
    Uuid id;
    controller::TopicConfig config{};
    std::vector<std::shared_ptr<Partition>> partitions;  ///< Null where this broker has no replica.
  };

  void reconcile(const std::string& name);
  void reconcile(PartitionKey key);
  void reconcile(Topic& held, const controller::TopicInfo& topic, int32_t index);
  std::shared_ptr<Partition> open_replica(const controller::TopicInfo& topic, int32_t index,
                                          const controller::TopicConfig& config);
  void remove_replica(std::shared_ptr<Partition>& partition);

  ReplicaHost host_;
  std::string data_folder_;
  const controller::Metadata& metadata_;
  FoundLogs found_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::map<Uuid, Topic*> topics_by_id_;
  std::set<PartitionKey> departing_;  ///< Partitions whose folders are being removed. A new replica of one has to wait.
  std::set<PartitionKey> still_listed_;
  PartitionKey next_maintained_;
  bool closing_ = false;
};

}  // namespace broker
