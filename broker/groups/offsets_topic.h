#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/groups/stored_group.h"
#include "broker/replication/replicas.h"
#include "controller/metadata/proposal.h"

/// The compacted internal topic that holds groups and their offsets.
namespace broker {

inline constexpr std::string_view kOffsetsTopic = "__consumer_offsets";

/// Must never change, since it decides which partition holds each group.
inline constexpr int32_t kOffsetsPartitions = 16;

controller::NewTopic offsets_topic_definition();

/// The partition that holds `group`, whose leader coordinates it.
int32_t offsets_partition_of(std::string_view group);

/// One record: a group's membership, or with `partition`, its offset there. With neither value it is a tombstone.
struct GroupRecord {
  std::string group;
  std::optional<TopicPartition> partition;
  std::optional<StoredGroup> membership;
  std::optional<CommittedOffset> offset;
};

/// Appends the records of one group, all or none, and calls `done`, perhaps at once, when they are committed.
void write_group_records(Partition& partition, const std::vector<GroupRecord>& records, int64_t now_ms,
                         const std::function<void(ErrorCode)>& done);

/// Visits the committed records in order, with the time of each. Blocks.
base::Result<> read_group_records(Partition& partition, const std::function<void(GroupRecord, int64_t)>& visit);

}  // namespace broker
