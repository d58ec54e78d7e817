// The part of GroupCoordinator that serves the consumer protocol.

#include "base/logging/log.h"
#include "broker/groups/coordinator.h"

namespace broker {

using enum ErrorCode;

void GroupCoordinator::heartbeat(const ConsumerGroupHeartbeatRequest& request, const JoiningClient& client,
                                 Membership::HeartbeatReply reply) {
  if (const Answer<> valid = validate(request); !valid) return reply(std::unexpected(valid.error()));
  if (const ErrorCode error = check(request.group_id); error != kNone) {
    return reply(reject(error, "This broker cannot coordinate the group now."));
  }
  // An older node could not read the group's records, if it came to lead their partition.
  if (!metadata_.is_upgraded()) {
    constexpr std::string_view kCause = "group.protocol=consumer is served once every node has been upgraded";
    if (may_complain()) base::log_warn("A consumer is waiting: {}. Fix: finish the upgrade", kCause);
    return reply(reject(kCoordinatorLoadInProgress, "{}.", kCause));
  }
  if (request.member_epoch == ConsumerGroupHeartbeatRequest::kJoinEpoch) {
    groups_[request.group_id].active_at_ms = scheduler_.unix_ms();
  }
  const auto beat = [&](Membership& group, base::Instant now) {
    group.heartbeat(request, client, consumer_context_, std::move(reply), now);
  };
  if (!drive(request.group_id, beat)) reply(reject(kUnknownMemberId, "The group has no such member."));
}

Answer<ConsumerGroupDescribeResponse::Group> GroupCoordinator::describe_consumers(const std::string& group) {
  if (group.empty()) return reject(kInvalidGroupId, "The group has no name.");
  if (const ErrorCode error = check(group); error != kNone) {
    return reject(error, "This broker cannot coordinate the group now.");
  }
  const auto found = groups_.find(group);
  if (found == groups_.end()) return reject(kGroupIdNotFound, "There is no such group.");
  const ConsumerGroup* consumers = found->second.group.consumer_group();
  // Clients ask again with DescribeGroups.
  if (consumers == nullptr) return reject(kGroupIdNotFound, "The group has the classic protocol.");
  return consumers->describe();
}

ErrorCode GroupCoordinator::check_fetch(const std::string& group, const MemberClaim& claim) {
  if (const ErrorCode error = check(group); error != kNone) return error;
  const auto found = groups_.find(group);
  const ConsumerGroup* consumers = found == groups_.end() ? nullptr : found->second.group.consumer_group();
  const bool is_anonymous = claim.member_id.empty() && claim.generation < 0;
  return consumers == nullptr || is_anonymous ? kNone : consumers->check_fetch(claim);
}

}  // namespace broker
