// Serves the members that speak the consumer protocol.

#include <algorithm>

#include "base/text/text.h"
#include "broker/groups/consumer/consumer_group.h"

namespace broker {
namespace {

using enum ErrorCode;
using Heartbeat = ConsumerGroupHeartbeatRequest;

/// Nobody reads a partition from when it is given up until its next owner's heartbeat. So that one asks more often.
constexpr base::Millis kReconcilingInterval{250};
constexpr size_t kMaxIdBytes = 1000;

ConsumerGroupHeartbeatResponse::Assignment by_topic(const MemberOwnership::Held& partitions) {
  std::vector<PartitionsOfTopic> topics;
  for (const auto& [partition, epoch] : partitions) {
    if (topics.empty() || topics.back().topic_id != partition.topic) topics.push_back({partition.topic});
    topics.back().partitions.push_back(partition.index);
  }
  return {std::move(topics)};
}

std::optional<std::set<PartitionKey>> owned_in(const Heartbeat& request) {
  if (!request.owned) return std::nullopt;
  std::set<PartitionKey> owned;
  for (const auto& [topic, indexes] : *request.owned) {
    for (const int32_t index : indexes) owned.insert({topic, index});
  }
  return owned;
}

/// A client says everything after it has joined, had an error, or lost an answer.
bool is_complete(const Heartbeat& request) {
  return request.rebalance_timeout_ms != -1 && (request.topics || request.regex) && request.owned;
}

}  // namespace

Answer<> validate(const Heartbeat& request) {
  const auto is_blank = [](const std::optional<std::string>& text) { return text && base::trim(*text).empty(); };
  if (is_blank(request.group_id)) return reject(kInvalidRequest, "The group has no name. Set group.id.");
  if (is_blank(request.member_id) || is_blank(request.instance_id) || is_blank(request.rack)) {
    return reject(kInvalidRequest, "A member's id, instance id and rack cannot be empty.");
  }
  if (request.member_id.size() > kMaxIdBytes) {
    return reject(kInvalidRequest, "A member's id may have {} bytes at most.", kMaxIdBytes);
  }
  if (request.member_epoch < Heartbeat::kStaticLeaveEpoch || request.rebalance_timeout_ms < -1) {
    return reject(kInvalidRequest, "The member's epoch or its rebalance timeout is out of range.");
  }
  if (request.member_epoch == Heartbeat::kJoinEpoch && (!is_complete(request) || !request.owned->empty())) {
    return reject(
        kInvalidRequest,
        "To join, a member must give its rebalance timeout, its subscription and an empty list of partitions.");
  }
  if (request.assignor && find_assignor(*request.assignor) == nullptr) {
    return reject(kUnsupportedAssignor, "There is no such assignor. Set group.remote.assignor to uniform or range.");
  }
  size_t bytes = 0;
  if (request.topics) {
    for (const std::string& topic : *request.topics) bytes += topic.size();
  }
  if (bytes > ConsumerGroup::kMaxSubscriptionBytes) {
    return reject(kInvalidRequest, "The names of the topics take more than {} bytes. Use a regular expression.",
                  ConsumerGroup::kMaxSubscriptionBytes);
  }
  return request.regex ? TopicCatalog::check_regex(*request.regex) : Answer<>();
}

Answer<ConsumerGroupHeartbeatResponse> ConsumerGroup::heartbeat(const Heartbeat& request, const JoiningClient& client,
                                                                base::Instant now) {
  if (request.member_epoch < Heartbeat::kJoinEpoch) return depart(request, now);
  const Owned owned = owned_in(request);
  const bool joins = request.member_epoch == Heartbeat::kJoinEpoch;
  const Answer<Member*> found = joins ? admit(request) : find_current(request, owned);
  if (!found) return std::unexpected(found.error());
  Member& member = **found;
  update_profile(member, request, client);
  hear(member, now);
  update_targets();

  // A heartbeat of the previous epoch may have been overtaken, so what it owns proves nothing.
  const bool has_missed_answer = !joins && request.member_epoch != member.ownership.epoch;
  if (!has_missed_answer) reconcile(member, owned, now);

  const base::Millis interval = context_->timing.heartbeat_interval;
  ConsumerGroupHeartbeatResponse response{
      .member_id = member.id,
      .member_epoch = member.ownership.epoch,
      .heartbeat_interval_ms =
          static_cast<int32_t>((is_reconciled(member) ? interval : std::min(interval, kReconcilingInterval)).count())};
  if (!std::exchange(member.knows_assignment, true) || is_complete(request) || has_missed_answer) {
    response.assignment = by_topic(member.ownership.assigned);
  }
  return response;
}

Answer<ConsumerGroup::Member*> ConsumerGroup::admit(const Heartbeat& request) {
  const auto namesake = members_.find(request.member_id);
  Member* member = namesake == members_.end() ? nullptr : &namesake->second;
  if (Member* instance = find_instance(request.instance_id); instance != nullptr && instance != member) {
    // A static member of the classic protocol does not say when it leaves.
    if (!instance->ownership.is_away && !instance->profile.classic) {
      return reject(kUnreleasedInstanceId,
                    "A member with this instance id has not left. Stop it, wait {} ms if it has crashed, or give each "
                    "its own group.instance.id.",
                    context_->timing.session_timeout.count());
    }
    if (member != nullptr) remove(*member);
    member = &rename(*instance, request.member_id);
  }
  if (member == nullptr) return add(request.member_id);
  member->rebalance_deadline.reset();
  if (std::exchange(member->ownership.is_away, false)) note_change(*member, MemberKey::Part::kOwnership);
  return member;
}

Answer<ConsumerGroup::Member*> ConsumerGroup::find_current(const Heartbeat& request, const Owned& owned) {
  Answer<Member*> found = find(request.member_id, request.instance_id);
  if (!found) return found;
  if ((*found)->profile.classic) return reject(kUnknownMemberId, "This member speaks the classic protocol.");
  const MemberOwnership& ownership = (*found)->ownership;
  const auto is_assigned = [&](PartitionKey partition) { return ownership.assigned.contains(partition); };
  const bool has_missed_answer =
      request.member_epoch == ownership.previous_epoch && owned && std::ranges::all_of(*owned, is_assigned);
  if (!ownership.is_away && (request.member_epoch == ownership.epoch || has_missed_answer)) return found;
  return reject(kFencedMemberEpoch, "The member's epoch is not {}. It must give up its partitions and join again.",
                request.member_epoch);
}

Answer<ConsumerGroupHeartbeatResponse> ConsumerGroup::depart(const Heartbeat& request, base::Instant now) {
  const Answer<Member*> found = find(request.member_id, request.instance_id);
  if (!found) return std::unexpected(found.error());
  Member& member = **found;
  if (request.member_epoch == Heartbeat::kStaticLeaveEpoch && member.profile.instance_id && !member.profile.classic) {
    member.ownership.is_away = true;
    note_change(member, MemberKey::Part::kOwnership);
    revoke_outside_target(member);
    release_revoked(member);
    hear(member, now);
  } else {
    remove(member);
  }
  update_targets();
  return ConsumerGroupHeartbeatResponse{.member_id = request.member_id, .member_epoch = request.member_epoch};
}

void ConsumerGroup::update_profile(Member& member, const Heartbeat& request, const JoiningClient& client) {
  const bool says_more =
      request.rack || request.rebalance_timeout_ms != -1 || request.topics || request.regex || request.assignor;
  if (!says_more && client.caller == member.profile.subscription.caller) return;
  const bool joins = request.member_epoch == Heartbeat::kJoinEpoch;
  MemberProfile profile = joins ? MemberProfile{request.instance_id} : member.profile;
  profile.client_id = client.client_id;
  profile.client_host = client.client_host;
  profile.subscription.caller = client.caller;
  if (request.rack) profile.rack = request.rack;
  if (request.rebalance_timeout_ms != -1) profile.rebalance_timeout_ms = request.rebalance_timeout_ms;
  if (request.topics) profile.subscription.topics = *request.topics;
  if (request.regex) profile.subscription.regex = *request.regex;
  if (request.assignor) profile.assignor = request.assignor;
  set_profile(member, std::move(profile));
}

}  // namespace broker
