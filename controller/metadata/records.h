#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "controller/ids.h"
#include "controller/metadata/access.h"
#include "controller/metadata/quotas.h"
#include "controller/metadata/topic_config.h"

/// The facts that the metadata log holds. They are stored, so a change to one needs a new format version.
namespace controller {

/// The versions of the cluster protocol that this release speaks. A version covers the messages between nodes, and all
/// that one node stores for another to read. A cluster uses a version only once every node speaks it.
inline constexpr uint16_t kOldestProtocol = 1;
inline constexpr uint16_t kNewestProtocol = 2;

/// | State   | Becomes | When                                                          |
/// |---------|---------|---------------------------------------------------------------|
/// | any     | Live    | a new process registers, unless on a retired folder           |
/// | Live    | Fenced  | its heartbeats stop                                           |
/// | Fenced  | Live    | they resume                                                   |
/// | Live    | Stopped | it asks to, before it exits                                   |
/// | any     | Retired | it is being decommissioned, and has no replica and no vote    |
///
/// Only a live broker leads a partition or is in an in-sync set.
enum class BrokerState : uint8_t { kLive, kFenced, kStopped, kRetired };

struct BrokerStatus {
  Uuid process;  ///< The process that registered. Each start has a new id.
  std::string cluster_address;
  BrokerState state = BrokerState::kLive;
  bool draining = false;  ///< It is being decommissioned.

  void fields(auto& io) { io(process, cluster_address, state, draining); }
};

struct BrokerInfo {
  NodeId id;
  int64_t epoch = 0;  ///< Rises each time the broker starts.
  Uuid folder_id;
  std::string host;
  uint16_t port = 0;
  std::optional<std::string> rack;
  BrokerStatus status;  ///< Stored by BrokerChanged.

  [[nodiscard]] bool live() const { return status.state == BrokerState::kLive; }
  [[nodiscard]] bool retired() const { return status.state == BrokerState::kRetired; }
  [[nodiscard]] bool takes_replicas() const { return !retired() && !status.draining; }
  void fields(auto& io) { io(id, epoch, folder_id, host, port, rack); }
};

/// Of two replicas, the one whose end compares higher has all the committed records that the other has.
struct LogEnd {
  LeaderEpoch epoch;
  int64_t offset = 0;

  auto operator<=>(const LogEnd&) const = default;
  void fields(auto& io) { io(epoch, offset); }
};

/// A replica that was eligible to lead until it truncated a bad tail of its log. Most likely that was a torn write that
/// was never acknowledged, but it may have been damage to an acknowledged one.
struct TruncatedReplica {
  NodeId node;
  LogEnd end;

  bool operator==(const TruncatedReplica&) const = default;
  void fields(auto& io) { io(node, end); }
};

struct PartitionInfo {
  std::vector<NodeId> replicas;  ///< The first is the preferred leader.
  std::vector<NodeId> in_sync;
  NodeId leader;                ///< Or kNoNode.
  LeaderEpoch leader_epoch;     ///< Rises with each change of leader.
  int32_t partition_epoch = 0;  ///< Rises with each change to any of these fields.

  // These are stored by PartitionChanged.
  /// Replicas that left the in-sync set while it was below its minimum. Nothing has been committed since.
  std::vector<NodeId> eligible;
  std::vector<TruncatedReplica> truncated;
  /// During a move (a reassignment, in Kafka's terms), the replicas that are to remain. `replicas` then holds the old
  /// and the new together.
  std::vector<NodeId> target;
  int32_t factor_before_move = 0;

  [[nodiscard]] bool moving() const { return !target.empty(); }
  [[nodiscard]] int64_t factor() const { return moving() ? factor_before_move : std::ssize(replicas); }
  bool operator==(const PartitionInfo&) const = default;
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

struct BrokerChanged {
  NodeId id;
  BrokerStatus status;
  void fields(auto& io) { io(id, status); }
};

struct PartitionChanged {
  PartitionKey key;
  PartitionInfo info;
  void fields(auto& io) { io(key, info, info.eligible, info.truncated, info.target, info.factor_before_move); }
};

/// How fast each broker sends old records to the new replicas of a move.
struct CopyRateSet {
  int64_t bytes_per_second = 0;
  void fields(auto& io) { io(bytes_per_second); }
};

struct UserChanged {
  std::string name;
  std::optional<User> user;  ///< Nothing if it is removed.
  void fields(auto& io) { io(name, user); }
};

struct AclChanged {
  Acl acl;
  bool holds = true;
  void fields(auto& io) { io(acl, holds); }
};

/// Every node speaks this version of the cluster protocol, so what it adds may be used.
struct ProtocolRaised {
  uint16_t protocol = 0;
  void fields(auto& io) { io(protocol); }
};

struct QuotaChanged {
  std::string user;  ///< Or kEveryUser.
  Quota quota;       ///< With no rate, it is removed.
  void fields(auto& io) { io(user, quota); }
};

/// A kind's position here is its tag on disk, so new kinds go at the end. Those from ProtocolRaised on are of
/// protocol 2.
using Record = std::variant<ClusterFounded, BrokerRegistered, TopicCreated, TopicDeleted, PartitionsAdded,
                            TopicConfigured, ProducerIdsReserved, BrokerChanged, PartitionChanged, CopyRateSet,
                            UserChanged, AclChanged, ProtocolRaised, QuotaChanged>;

}  // namespace controller
