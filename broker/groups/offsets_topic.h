#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/groups/stored_membership.h"
#include "broker/internal_topics.h"
#include "broker/replication/replicas.h"
#include "controller/metadata/proposal.h"

/// The compacted internal topic that holds groups and their offsets.
namespace broker {

/// Must never change, since it decides which partition holds each group.
inline constexpr int32_t kOffsetsPartitions = 16;

controller::NewTopic offsets_topic_definition();

/// The partition that holds `group`, whose leader coordinates it.
int32_t offsets_partition_of(std::string_view group);

/// One record of a group's membership, or with `partition`, of its offset there. Without a value it is a tombstone.
struct GroupRecord {
  std::string group;
  std::optional<TopicPartition> partition;
  MembershipRecord membership;
  std::optional<CommittedOffset> offset;
};

/// Where and when a record was written.
struct RecordOrigin {
  Offset offset;
  int64_t written_at_ms = 0;
  std::optional<int64_t> producer_id;  ///< Of the transaction that it is part of.
};

/// Appends the records of one group, all or none, and perhaps as part of a producer's transaction.
std::expected<Placement, ErrorCode> append_group_records(Partition& partition, const std::vector<GroupRecord>& records,
                                                         int64_t now_ms, std::optional<ProducerEpoch> producer);

/// Visits the committed records and markers in order. Blocks.
base::Result<> read_group_records(Partition& partition,
                                  const std::function<void(GroupRecord, const RecordOrigin&)>& visit,
                                  const std::function<void(const Marker&, Offset)>& visit_marker);

}  // namespace broker
