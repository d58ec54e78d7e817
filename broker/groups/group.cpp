#include "broker/groups/group.h"

#include <algorithm>

namespace broker {

using enum ErrorCode;
using enum GroupState;

std::string_view name_of(GroupState state) {
  constexpr std::string_view kNames[] = {"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};
  return kNames[std::to_underlying(state)];
}

const GroupProtocol* Group::Member::find_protocol(std::string_view name) const {
  const auto found = std::ranges::find(protocols, name, &GroupProtocol::name);
  return found == protocols.end() ? nullptr : &*found;
}

void Group::Member::hear(base::Instant now) {
  unheard = false;
  session_deadline = now + base::Millis(session_timeout_ms);
}

void Group::Member::fail_pending(ErrorCode error) {
  if (awaiting_join) std::exchange(awaiting_join, {})({.error = error, .member_id = id});
  if (awaiting_sync) std::exchange(awaiting_sync, {})({.error = error});
}

Group::Group(const StoredGroup& stored, base::Instant now, base::Millis grace)
    : state_(stored.members.empty() ? kEmpty : kStable),
      generation_(stored.generation),
      protocol_type_(stored.protocol_type),
      protocol_(stored.protocol),
      leader_(stored.leader),
      grace_deadline_(now + grace) {
  for (const StoredMember& member : stored.members) {
    members_[member.id] = {member, now + base::Millis(member.session_timeout_ms), true};
  }
  if (!members_.empty() && leader_.empty()) rebalance(now);
}

void Group::sync(const SyncGroupRequest& request, SyncReply reply, base::Instant now) {
  const auto found = find_current(request.claim, now);
  if (!found) return reply({.error = found.error()});
  if (request.protocol_type.value_or(protocol_type_) != protocol_type_ ||
      request.protocol.value_or(protocol_) != protocol_) {
    return reply({.error = kInconsistentGroupProtocol});
  }
  Member& member = **found;
  if (state_ == kPreparingRebalance) return reply({.error = kRebalanceInProgress});
  if (state_ == kStable) return reply(assignment_of(member));

  member.fail_pending(kRebalanceInProgress);
  member.awaiting_sync = std::move(reply);
  if (member.id != leader_ || std::exchange(assigned_, true)) return;
  for (const auto& [member_id, assignment] : request.assignments) {
    if (const auto assignee = members_.find(member_id); assignee != members_.end()) {
      assignee->second.assignment = assignment;
    }
  }
  unsaved_ = true;
}

ErrorCode Group::heartbeat(const MemberClaim& claim, base::Instant now) {
  if (const auto found = find_current(claim, now); !found) return found.error();
  return state_ == kPreparingRebalance ? kRebalanceInProgress : kNone;
}

ErrorCode Group::leave(const std::string& member_id, const std::optional<std::string>& instance_id, base::Instant now) {
  if (promised_ids_.erase(member_id) > 0) return kNone;
  // An operator removes a static member by its instance id alone.
  const Member* instance = member_id.empty() ? find_instance(instance_id) : nullptr;
  const auto found = find_member(instance != nullptr ? instance->id : member_id, instance_id);
  if (!found) return found.error();
  remove_if([&](const Member& member) { return &member == *found; }, now);
  return kNone;
}

ErrorCode Group::check_commit(const MemberClaim& claim, base::Instant now) {
  if (claim.generation < 0 && claim.member_id.empty()) {
    drop_unheard(now);
    return state_ == kEmpty ? kNone : kUnknownMemberId;
  }
  if (claim.generation < 0 && state_ == kEmpty) return kNone;
  if (const auto found = find_current(claim, now); !found) return found.error();
  return state_ == kCompletingRebalance ? kRebalanceInProgress : kNone;
}

void Group::drop_unheard(base::Instant now) {
  if (now >= grace_deadline_) remove_if([](const Member& member) { return member.unheard; }, now);
}

void Group::abandon(ErrorCode error) {
  for (auto& [id, member] : members_) member.fail_pending(error);
}

void Group::tick(base::Instant now) {
  std::erase_if(promised_ids_, [&](const auto& promise) { return promise.second <= now; });
  remove_if([&](const Member& member) { return !member.waits() && member.session_deadline <= now; }, now);
  if (state_ == kPreparingRebalance) drop_unheard(now);
  const bool rebalancing = state_ == kPreparingRebalance || (state_ == kCompletingRebalance && !assigned_);
  if (rebalancing && now >= phase_deadline_) remove_if([](const Member& member) { return !member.waits(); }, now);
}

std::optional<base::Instant> Group::next_deadline() const {
  std::optional<base::Instant> next;
  const auto consider = [&](base::Instant deadline) { next = std::min(deadline, next.value_or(deadline)); };
  for (const auto& [id, deadline] : promised_ids_) consider(deadline);
  for (const auto& [id, member] : members_) {
    if (!member.waits()) consider(member.session_deadline);
    if (member.unheard && state_ == kPreparingRebalance) consider(grace_deadline_);
  }
  if (state_ == kPreparingRebalance || (state_ == kCompletingRebalance && !assigned_)) consider(phase_deadline_);
  return next;
}

std::optional<StoredGroup> Group::take_unsaved() {
  if (!std::exchange(unsaved_, false)) return std::nullopt;
  return stored();
}

StoredGroup Group::stored() const {
  StoredGroup stored{generation_, protocol_type_, protocol_, leader_};
  for (const auto& [id, member] : members_) stored.members.push_back(member);
  return stored;
}

void Group::saved(int32_t generation, ErrorCode outcome, base::Instant now) {
  if (state_ != kCompletingRebalance || generation != generation_ || !assigned_) return;
  for (auto& [id, member] : members_) {
    if (!member.awaiting_sync) continue;
    member.hear(now);
    std::exchange(member.awaiting_sync,
                  {})(outcome == kNone ? assignment_of(member) : SyncGroupResponse{.error = outcome});
  }
  if (outcome == kNone) {
    state_ = kStable;
  } else {
    rebalance(now);
  }
}

DescribeGroupsResponse::Group Group::describe() const {
  const bool stable = state_ == kStable;
  DescribeGroupsResponse::Group group{
      .state = std::string(name_of(state_)), .protocol_type = protocol_type_, .protocol = stable ? protocol_ : ""};
  for (const auto& [id, member] : members_) {
    group.members.push_back({id, member.instance_id, member.client_id, member.client_host, {}, member.assignment});
    if (stable) group.members.back().metadata = member.find_protocol(protocol_)->metadata;
  }
  return group;
}

std::expected<Group::Member*, ErrorCode> Group::find_member(const std::string& id,
                                                            const std::optional<std::string>& instance_id) {
  const auto found = members_.find(id);
  if (found != members_.end() && (!instance_id || found->second.instance_id == instance_id)) return &found->second;
  // Being fenced is fatal to a client, so a holder that is unheard since the restore fences nobody. It may be an
  // earlier instance of this client, whose replacement was never saved.
  const Member* holder = find_instance(instance_id);
  return std::unexpected(holder != nullptr && !holder->unheard ? kFencedInstanceId : kUnknownMemberId);
}

std::expected<Group::Member*, ErrorCode> Group::find_current(const MemberClaim& claim, base::Instant now) {
  const auto found = find_member(claim.member_id, claim.instance_id);
  if (!found) return found;
  if (claim.generation != generation_) return std::unexpected(kIllegalGeneration);
  (*found)->hear(now);
  return found;
}

Group::Member* Group::find_instance(const std::optional<std::string>& instance_id) {
  if (!instance_id) return nullptr;
  const auto found =
      std::ranges::find_if(members_, [&](const auto& entry) { return entry.second.instance_id == instance_id; });
  return found == members_.end() ? nullptr : &found->second;
}

void Group::remove_if(const std::function<bool(const Member&)>& doomed, base::Instant now) {
  const size_t before = members_.size();
  for (auto entry = members_.begin(); entry != members_.end();) {
    if (doomed(entry->second)) {
      entry->second.fail_pending(kUnknownMemberId);
      entry = members_.erase(entry);
    } else {
      ++entry;
    }
  }
  if (members_.size() < before) rebalance(now);
}

SyncGroupResponse Group::assignment_of(const Member& member) const {
  return {.protocol_type = protocol_type_, .protocol = protocol_, .assignment = member.assignment};
}

}  // namespace broker
