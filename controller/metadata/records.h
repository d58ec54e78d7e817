#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "controller/ids.h"
#include "controller/metadata/topic_config.h"

/// The facts that the metadata log holds. They are stored, so a change to one needs a new format version.
namespace controller {

struct BrokerInfo {
  NodeId id;
  int64_t epoch = 0;  ///< Rises each time the broker starts.
  Uuid folder_id;
  std::string host;
  uint16_t port = 0;
  std::optional<std::string> rack;

  void fields(auto& io) { io(id, epoch, folder_id, host, port, rack); }
};

struct PartitionInfo {
  std::vector<NodeId> replicas;  ///< The first is the preferred leader.
  std::vector<NodeId> in_sync;
  NodeId leader;
  LeaderEpoch leader_epoch;     ///< Rises with each change of leader.
  int32_t partition_epoch = 0;  ///< Rises with each change to any of these fields.

  void fields(auto& io) { io(replicas, in_sync, leader, leader_epoch, partition_epoch); }
};

struct TopicInfo {
  std::string name;
  Uuid id;
  ConfigOverrides config;
  std::vector<PartitionInfo> partitions;

  void fields(auto& io) { io(name, id, config, partitions); }
};

struct ClusterFounded {
  Uuid cluster_id;
  void fields(auto& io) { io(cluster_id); }
};

struct BrokerRegistered {
  BrokerInfo broker;
  void fields(auto& io) { io(broker); }
};

struct TopicCreated {
  TopicInfo topic;
  void fields(auto& io) { io(topic); }
};

struct TopicDeleted {
  std::string name;
  void fields(auto& io) { io(name); }
};

struct PartitionsAdded {
  std::string topic;
  std::vector<PartitionInfo> partitions;
  void fields(auto& io) { io(topic, partitions); }
};

struct TopicConfigured {
  std::string topic;
  ConfigOverrides config;  ///< Replaces all overrides.
  void fields(auto& io) { io(topic, config); }
};

struct ProducerIdsReserved {
  int64_t end = 0;  ///< Every id below this is taken.
  void fields(auto& io) { io(end); }
};

/// A kind's position here is its tag on disk, so new kinds go at the end.
using Record = std::variant<ClusterFounded, BrokerRegistered, TopicCreated, TopicDeleted, PartitionsAdded,
                            TopicConfigured, ProducerIdsReserved>;

}  // namespace controller
