#pragma once

#include <functional>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "controller/metadata/metadata.h"
#include "controller/metadata/partition_edit.h"
#include "controller/metadata/placer.h"

namespace controller {

/// The replicas of each partition, preferred leader first.
using Assignment = std::vector<std::vector<NodeId>>;

struct NewTopic {
  std::string name;
  std::optional<int32_t> partitions;          ///< One by default.
  std::optional<int32_t> replication_factor;  ///< By default three, or as many brokers as there are.
  Assignment assignment;                      ///< If not empty, takes the place of both numbers.
  ConfigOverrides config;
};

inline constexpr int32_t kMaxPartitionsPerTopic = 10'000;
inline constexpr size_t kMaxPartitionsPerCluster = 200'000;

Decided<> validate_topic_name(std::string_view name);
int64_t default_replication_factor(const Metadata& metadata);

/// What a starting broker has found wrong with one of its logs.
struct LogDefect {
  PartitionKey key;
  /// Where the log ends now that a bad tail is truncated. Nothing if it is damaged or gone.
  std::optional<LogEnd> end;
  void fields(auto& io) { io(key, end); }
};

/// A leader's request to change the in-sync set, like Kafka's AlterPartition. It applies only if the partition epoch
/// still matches.
struct InSyncChange {
  struct Replica {
    NodeId id;
    int64_t broker_epoch = 0;
    void fields(auto& io) { io(id, broker_epoch); }
  };

  PartitionKey key;
  int32_t partition_epoch = 0;
  std::vector<NodeId> leaving;
  std::vector<Replica> joining;
  void fields(auto& io) { io(key, partition_epoch, leaving, joining); }
};

/// Decides changes against the metadata and collects the records that would make them. It changes nothing itself. Later
/// decisions do not see earlier ones. So a topic can be changed only once in a proposal, and a decision about brokers
/// or replicas must be the only one in its proposal.
class Proposal {
 public:
  Proposal(const Metadata& metadata, std::mt19937_64& random) : metadata_(metadata), random_(random) {}

  Decided<TopicInfo> create_topic(const NewTopic& topic);
  Decided<> delete_topic(const std::string& name);
  /// `assignment` is empty, or covers just the new partitions.
  Decided<> grow_topic(const std::string& name, int32_t total_partitions, const Assignment& assignment);
  Decided<> configure_topic(const std::string& name, const ConfigOverrides& config);
  /// The first of `count` ids that nobody has had.
  int64_t reserve_producer_ids(int64_t count);
  void raise_protocol() { records_.emplace_back(ProtocolRaised{kNewestProtocol}); }

  // failover.cpp
  /// Founds the cluster too, if this is its first broker. The epoch is chosen here.
  void register_broker(BrokerInfo broker, std::span<const LogDefect> defects = {});
  /// Removes a broker from every in-sync set, or if it is live again, lets it lead partitions that have no leader.
  void set_broker_state(NodeId broker, BrokerState state);
  void change_in_sync(std::span<const InSyncChange> changes);
  /// Makes a damaged replica ineligible until it has been copied again. Refused if no other replica has the committed
  /// records.
  Decided<> withdraw_replica(NodeId broker, PartitionKey key, LeaderEpoch epoch);
  /// Gives partitions back to those of their preferred leaders that are in sync and `steady`.
  void restore_leaders(const std::function<bool(NodeId)>& steady);
  /// Lets `broker` lead, with whatever it has, those of its partitions that have no leader.
  Decided<> accept_loss(NodeId broker, const std::optional<std::string>& topic);

  // moves.cpp
  /// Starts the moves that spread replicas and leaders evenly, and that give every topic `factor` replicas.
  Decided<> rebalance(std::optional<int32_t> factor);
  /// Starts moving every replica off a broker.
  Decided<> drain(NodeId broker);
  void set_copy_rate(int64_t bytes_per_second);

  // partition_admin.cpp
  /// Starts moving a partition to `replicas`, or with none, back to where its move began.
  Decided<> reassign(const std::string& topic, int32_t index, const std::optional<std::vector<NodeId>>& replicas);
  Decided<> elect_preferred(const std::string& topic, int32_t index);
  /// Lets the first live replica of a partition that has no leader lead, with whatever it has.
  Decided<> elect_unclean(const std::string& topic, int32_t index);

  // users_and_acls.cpp
  /// Creates or replaces it.
  Decided<> put_user(const std::string& name, User user);
  /// Also removes its ACLs and its quota, which a later user of the same name must not inherit.
  void remove_user(const std::string& name);
  Decided<> add_acl(const Acl& acl);
  /// Gives those that it removes.
  std::vector<Acl> remove_acls(const AclFilter& filter);

  // quotas.cpp
  /// `user` may be kEveryUser.
  Decided<> edit_quota(const std::string& user, const QuotaEdit& edit);

  /// Forgets what has been decided, for requests that only ask whether it would be allowed.
  void discard() { records_.clear(); }

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

 private:
  PartitionEdit edit(PartitionKey key) const;
  void record(PartitionKey key, PartitionEdit& edit);
  /// For new partitions that start below min.insync.replicas: records the replicas that are down as eligible, since
  /// they lack nothing.
  void record_eligible(const TopicInfo& topic, int32_t index, std::vector<PartitionInfo> partitions);
  /// Records a topic's new settings, and starts its partitions' moves to `targets` if there are any.
  void reshape(const TopicInfo& topic, const ConfigOverrides& config, std::span<const std::vector<NodeId>> targets);
  Decided<const TopicInfo*> claim_existing(const std::string& name);
  Decided<PartitionKey> claim_partition(const std::string& topic, int32_t index);
  Decided<std::vector<PartitionInfo>> place(int64_t count, int64_t replication_factor, Assignment assignment);
  [[nodiscard]] Decided<> check_assignment(const Assignment& assignment, size_t count, size_t replication_factor) const;

  const Metadata& metadata_;
  std::mt19937_64& random_;
  std::vector<Record> records_;
  std::set<std::string> claimed_topics_;
  std::set<PartitionKey> claimed_partitions_;
  size_t added_partitions_ = 0;
  int64_t reserved_producer_ids_ = 0;
  std::optional<Placer> placer_;
  ElectionContext election_{metadata_};
};

}  // namespace controller
