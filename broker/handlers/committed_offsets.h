#pragma once

#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"

namespace broker {

/// The offsets of an OffsetCommit or TxnOffsetCommit that may be stored. The response is laid out, with an error for
/// each of the others.
GroupCoordinator::Offsets accept_offsets(const Services& services, const Call& call, const auto& request,
                                         auto& response) {
  constexpr size_t kMaxMetadataBytes = 4096;
  GroupCoordinator::Offsets offsets;
  const bool may_commit = call.check_group(Operation::kRead, request.group_id).has_value();
  for_each_partition(request.topics, response.topics, [&](const auto& name, const auto& sent, auto& answer) {
    const controller::TopicInfo* topic = services.metadata.find_topic(name);
    if (!may_commit || !call.check_topic(Operation::kRead, name)) {
      answer.error = may_commit ? ErrorCode::kTopicAuthorizationFailed : ErrorCode::kGroupAuthorizationFailed;
    } else if (topic == nullptr || sent.index < 0 || sent.index >= std::ssize(topic->partitions)) {
      answer.error = ErrorCode::kUnknownTopicOrPartition;
    } else if (sent.metadata.size() > kMaxMetadataBytes) {
      answer.error = ErrorCode::kOffsetMetadataTooLarge;
    } else {
      offsets[{name, sent.index}] = {sent.offset, sent.leader_epoch, sent.metadata, topic->id};
    }
  });
  return offsets;
}

}  // namespace broker
