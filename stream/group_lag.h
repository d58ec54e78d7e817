#pragma once

#include "stream/client/client.h"

namespace stream {

/// A partition that a group has committed an offset for, or that one of its members is assigned.
struct GroupPartition {
  TopicPartition place;
  std::optional<int64_t> committed;
  std::optional<int64_t> end;  ///< Nothing while the partition has no leader.
  std::string member;          ///< The id of the one that reads it, if any does.

  /// How many offsets lie between the commit and the end, if both are known.
  [[nodiscard]] std::optional<int64_t> lag() const;
};

struct GroupLag : GroupDescription {
  std::vector<GroupPartition> partitions;  ///< By topic and number.

  /// The sum of the lags that are known. Nothing if none is.
  [[nodiscard]] std::optional<int64_t> lag() const;
};

/// Any consumer group's members, and how far behind it is. Nothing if there is no such group.
base::Result<std::optional<GroupLag>> read_group_lag(const Client& client, const std::string& group);

}  // namespace stream
