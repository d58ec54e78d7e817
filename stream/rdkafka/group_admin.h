#pragma once

#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

struct GroupSummary {
  std::string name;
  std::string state;  ///< Empty, PreparingRebalance, CompletingRebalance, Stable or Unknown.
};

struct GroupMember {
  std::string id;
  std::string instance;  ///< Empty unless it is static.
  std::string client_id;
  std::string host;
  std::vector<TopicPartition> assigned;  ///< Empty during a rebalance.
};

/// A partition that a group has committed an offset for, or that one of its members is assigned.
struct GroupPartition {
  TopicPartition place;
  std::optional<int64_t> committed;
  std::optional<int64_t> end;  ///< Nothing while the partition has no leader.
  std::string member;          ///< The id of the one that reads it, if any does.

  /// How many offsets lie between the commit and the end, if both are known.
  [[nodiscard]] std::optional<int64_t> lag() const;
};

struct GroupDescription : GroupSummary {
  std::string assignor;
  int32_t coordinator = -1;
  std::vector<GroupMember> members;        ///< By id.
  std::vector<GroupPartition> partitions;  ///< By topic and number.

  /// The sum of the lags that are known. Nothing if none is.
  [[nodiscard]] std::optional<int64_t> lag() const;
};

/// Asks a cluster about its consumer groups and changes them. Each request blocks for up to the timeout. Any thread
/// may call it, and calls take turns.
class GroupAdmin {
 public:
  static base::Result<GroupAdmin> connect(const Cluster& cluster, base::Millis timeout = base::Seconds(5));

  /// By name. Fails, and gives no partial list, if a broker does not answer. Groups that are not of consumers, such
  /// as Kafka Connect's, are left out.
  base::Result<std::vector<GroupSummary>> list() const;

  /// Nothing if there is no such group.
  base::Result<std::optional<GroupDescription>> describe(const std::string& group) const;

  /// Commits these offsets for a group that has no members, and creates it if need be.
  base::Result<> seek(const std::string& group, const Offsets& offsets) const;

  /// Deletes a group that has no members, with its offsets.
  base::Result<> remove(const std::string& group) const;

 private:
  struct Link;
  explicit GroupAdmin(std::shared_ptr<Link> link) : link_(std::move(link)) {}

  std::shared_ptr<Link> link_;
};

}  // namespace stream
