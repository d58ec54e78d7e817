#pragma once

#include "stream/client/client.h"

namespace stream {

/// A partition of a topic that a group has committed an offset in, or one that a member is assigned.
struct GroupPartition {
  TopicPartition place;
  std::optional<int64_t> committed;
  /// Where the records that the group has yet to read begin. That is its commit, or else the first offset if the group
  /// has commits elsewhere in the topic, or if the partition is empty.
  std::optional<int64_t> unread_from;
  std::optional<int64_t> end;  ///< Nothing while no leader answers for the partition.
  std::string member;          ///< The id of the one that reads it, if any does.

  /// How many offsets lie between `unread_from` and the end, if both are known.
  [[nodiscard]] std::optional<int64_t> lag() const;
};

struct GroupLag : GroupDescription {
  std::vector<GroupPartition> partitions;  ///< By topic and number.

  /// The sum of the lags that are known. Nothing if none is.
  [[nodiscard]] std::optional<int64_t> lag() const;
  /// Whether lag() is a sum that leaves out a partition.
  [[nodiscard]] bool is_partial() const;
};

/// Any consumer group's members, and how far behind it is. Nothing if there is no such group.
base::Result<std::optional<GroupLag>> read_group_lag(const Client& client, const std::string& group);

}  // namespace stream
