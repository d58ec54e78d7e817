#pragma once

#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "controller/metadata/metadata.h"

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

/// Decides changes against the metadata and collects the records that would make them. It changes nothing itself.
/// A topic can be changed only once in a proposal, since later decisions do not see earlier ones.
class Proposal {
 public:
  Proposal(const Metadata& metadata, std::mt19937_64& random) : metadata_(metadata), random_(random) {}

  /// Founds the cluster too, if this is its first broker. The epoch is chosen here.
  void register_broker(BrokerInfo broker);
  Decided<TopicInfo> create_topic(const NewTopic& topic);
  Decided<> delete_topic(const std::string& name);
  /// `assignment` is empty, or covers just the new partitions.
  Decided<> grow_topic(const std::string& name, int32_t total_partitions, const Assignment& assignment);
  Decided<> configure_topic(const std::string& name, const ConfigOverrides& config);
  /// The first of `count` ids that nobody has had.
  int64_t reserve_producer_ids(int64_t count);

  /// Forgets what has been decided, for requests that only ask whether it would be allowed.
  void discard() { records_.clear(); }

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

 private:
  Decided<const TopicInfo*> claim_existing(const std::string& name);
  Decided<std::vector<PartitionInfo>> place(int64_t count, int64_t replication_factor, Assignment assignment);
  [[nodiscard]] Decided<> check_assignment(const Assignment& assignment, size_t count, size_t replication_factor) const;

  const Metadata& metadata_;
  std::mt19937_64& random_;
  std::vector<Record> records_;
  std::set<std::string> claimed_topics_;
  size_t added_partitions_ = 0;
  int64_t reserved_producer_ids_ = 0;
};

}  // namespace controller
