#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "broker/replication/partition.h"
#include "controller/metadata/metadata.h"

namespace broker {

/// The partitions that this broker holds, kept in step with the metadata.
class Replicas {
 public:
  Replicas(ReplicaHost host, std::string folder, const controller::Metadata& metadata)
      : host_(std::move(host)), folder_(std::move(folder)), metadata_(metadata) {}

  /// Opens every log that the metadata names, and removes those of deleted topics. Blocks.
  base::Result<> recover();
  /// Follows records that the metadata has just replayed.
  void follow(std::span<const controller::Record> records);

  /// The partition, if this broker leads it. The pointer lasts until the current task ends.
  Answer<Partition*> leader_of(std::string_view topic, int32_t index, LeaderEpoch clients_epoch = kNoLeaderEpoch);

  void maintain();
  /// Calls `done` once every log is durable and checkpointed.
  void close(const base::Scheduler::Task& done);

 private:
  using Opener = std::function<base::Result<Log>(const std::string& folder, const controller::TopicConfig&)>;

  base::Result<> reconcile(const controller::TopicInfo& topic, const Opener& open);

  ReplicaHost host_;
  std::string folder_;
  const controller::Metadata& metadata_;
  /// By topic and index. Null for a partition of which this broker has no replica.
  std::map<std::string, std::vector<std::shared_ptr<Partition>>, std::less<>> topics_;
};

}  // namespace broker
