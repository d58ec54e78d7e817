#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stream {

/// The settings of a topic, a broker or librdkafka, by name.
using Settings = std::map<std::string, std::string>;

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
};

using Offsets = std::map<TopicPartition, int64_t>;

/// Stand in for an offset where reading starts, and for a time in Client::offsets_at().
inline constexpr int64_t kLatest = -1;
inline constexpr int64_t kEarliest = -2;

/// One compacted partition for the whole cluster. control_log.h describes it.
inline constexpr const char* kControlTopic = "_waltide.control";

/// The largest record that we write or read. librdkafka goes up to a thousand million bytes.
inline constexpr int64_t kMaxRecordBytes = 900 << 20;

/// The offsets from `first` up to, and not including, `end`.
struct OffsetRange {
  int64_t first = 0;
  int64_t end = 0;

  bool operator==(const OffsetRange&) const = default;
};

struct NewTopic {
  std::string name;
  int32_t partitions = -1;  ///< -1 for the cluster's default, here and below.
  int32_t replicas = -1;
  Settings config;
};

struct TopicInfo {
  int32_t partitions = 0;
  int32_t replicas = 0;
};

/// The live brokers, and where each partition's replicas are.
struct Metadata {
  struct Partition {
    std::optional<int32_t> leader;
    std::vector<int32_t> replicas;
    std::vector<int32_t> in_sync;
  };

  std::map<int32_t, std::string> brokers;  ///< Their addresses, by id.
  std::map<std::string, std::vector<Partition>> topics;
};

/// A consumer group's offset in one partition.
struct Committed {
  int64_t offset = 0;
  std::string metadata;
};

using Commits = std::map<TopicPartition, Committed>;

struct GroupSummary {
  std::string name;
  std::string state;  ///< Empty, PreparingRebalance, CompletingRebalance, Stable, Dead or Unknown.
};

struct MemberDescription {
  std::string id;        ///< A static member's starts with its instance name and a hyphen.
  std::string instance;  ///< Empty unless it is static.
  std::string client_id;
  std::string host;
  std::vector<TopicPartition> assigned;  ///< Empty during a rebalance.
};

struct GroupDescription : GroupSummary {
  std::string assignor;
  int32_t coordinator = -1;
  std::vector<MemberDescription> members;
};

}  // namespace stream
