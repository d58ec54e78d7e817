#include <algorithm>
#include <set>

#include "broker/groups/group.h"

namespace broker {
namespace {

using enum ErrorCode;
using enum GroupState;

/// The topics that a consumer's metadata begins with. The rest, such as what it owns now, differs after any restart.
std::set<std::string_view> subscription_of(const GroupProtocol& protocol) {
  base::ByteReader in(protocol.metadata.bytes);
  in.read<int16_t>();
  std::set<std::string_view> topics;
  for (auto left = in.read<int32_t>(); left > 0 && in.ok(); --left) topics.insert(in.take(in.read<uint16_t>()));
  return topics;
}

void adopt_request(StoredMember& member, const JoinGroupRequest& request) {
  member.session_timeout_ms = request.session_timeout_ms;
  member.rebalance_timeout_ms =
      request.rebalance_timeout_ms < 0 ? request.session_timeout_ms : request.rebalance_timeout_ms;
  member.protocols = request.protocols;
}

}  // namespace

void Group::join(const JoinGroupRequest& request, const JoiningClient& client, JoinReply reply, base::Instant now) {
  const auto refuse = [&](ErrorCode error) { reply({.error = error, .member_id = request.member_id}); };
  if (!accepts_protocols(request)) return refuse(kInconsistentGroupProtocol);
  if (!request.member_id.empty()) {
    if (!request.instance_id && promised_ids_.erase(request.member_id) > 0) {
      return join_as_new(request.member_id, request, client, std::move(reply), now);
    }
    const auto found = find_member(request.member_id, request.instance_id);
    if (!found) return refuse(found.error());
    return rejoin(**found, request, std::move(reply), now);
  }
  if (Member* old = find_instance(request.instance_id)) return take_over(*old, request, client, std::move(reply), now);
  if (members_.size() + promised_ids_.size() >= kMaxMembers) return refuse(kGroupMaxSizeReached);
  if (client.learns_id_first && !request.instance_id) {
    promised_ids_[client.fresh_member_id] = now + base::Millis(request.session_timeout_ms);
    return reply({.error = kMemberIdRequired, .member_id = client.fresh_member_id});
  }
  join_as_new(client.fresh_member_id, request, client, std::move(reply), now);
}

bool Group::subscribes(std::string_view topic) const {
  return std::ranges::any_of(members_, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.protocols,
                               [&](const GroupProtocol& offered) { return subscription_of(offered).contains(topic); });
  });
}

/// Whether the joining client shares a protocol with all the other members. Unheard members do not count, since a
/// restarted program may have changed its assignor. await_rebalance() removes those that are incompatible with it.
bool Group::accepts_protocols(const JoinGroupRequest& request) const {
  if (request.protocol_type.empty() || request.protocols.size() > kMaxProtocols) return false;
  return std::ranges::any_of(request.protocols, [&](const GroupProtocol& protocol) {
    return std::ranges::all_of(members_, [&](const auto& entry) {
      const Member& member = entry.second;
      const bool is_joiner =
          member.id == request.member_id || (member.instance_id && member.instance_id == request.instance_id);
      return is_joiner || member.unheard ||
             (request.protocol_type == protocol_type_ && member.find_protocol(protocol.name) != nullptr);
    });
  });
}

void Group::join_as_new(const std::string& id, const JoinGroupRequest& request, const JoiningClient& client,
                        JoinReply reply, base::Instant now) {
  Member& member = members_[id] = {{id, request.instance_id, client.client_id, client.client_host}};
  await_rebalance(member, request, std::move(reply), now);
}

void Group::take_over(Member& old, const JoinGroupRequest& request, const JoiningClient& client, JoinReply reply,
                      base::Instant now) {
  old.fail_pending(kFencedInstanceId);
  auto node = members_.extract(old.id);
  const std::string old_id = std::exchange(node.key(), client.fresh_member_id);
  Member& member = members_.insert(std::move(node)).position->second;
  member.id = client.fresh_member_id;
  member.client_id = client.client_id;
  member.client_host = client.client_host;

  // A lone member disturbs nobody by rebalancing, and so learns of partitions that appeared while it was away.
  const auto offered = std::ranges::find(request.protocols, protocol_, &GroupProtocol::name);
  const bool keeps_assignment =
      state_ == kStable && members_.size() > 1 && request.protocol_type == protocol_type_ &&
      offered != request.protocols.end() &&
      (protocol_type_ != "consumer" || subscription_of(*offered) == subscription_of(*member.find_protocol(protocol_)));
  // The member is not told that it is the leader, or it would compute an assignment that nobody would receive.
  const JoinGroupResponse response = generation_for(member.id);
  if (leader_ == old_id) leader_ = member.id;
  if (!keeps_assignment) return await_rebalance(member, request, std::move(reply), now);
  adopt_request(member, request);
  member.hear(now);
  unsaved_ = true;
  reply(response);
}

void Group::rejoin(Member& member, const JoinGroupRequest& request, JoinReply reply, base::Instant now) {
  // A follower that rejoins unchanged has only lost its reply, but a leader rejoins to ask for a rebalance.
  const bool unchanged = member.protocols == request.protocols && request.protocol_type == protocol_type_;
  if (unchanged && (state_ == kCompletingRebalance || (state_ == kStable && member.id != leader_))) {
    member.hear(now);
    return reply(generation_for(member.id));
  }
  await_rebalance(member, request, std::move(reply), now);
}

void Group::await_rebalance(Member& member, const JoinGroupRequest& request, JoinReply reply, base::Instant now) {
  adopt_request(member, request);
  member.hear(now);
  member.fail_pending(kRebalanceInProgress);
  member.awaiting_join = std::move(reply);
  const bool type_changed = std::exchange(protocol_type_, request.protocol_type) != request.protocol_type;
  const auto is_unheard = [](const auto& entry) { return entry.second.unheard; };
  if (std::ranges::any_of(members_, is_unheard) && (type_changed || choose_protocol().empty())) {
    std::erase_if(members_, is_unheard);
  }
  rebalance(now);
}

void Group::rebalance(base::Instant now) {
  if (state_ != kPreparingRebalance) {
    state_ = kPreparingRebalance;
    phase_deadline_ = rebalance_deadline_from(now);
    unsaved_ = false;
    for (auto& [id, member] : members_) {
      if (!member.awaiting_sync) continue;
      member.hear(now);
      member.fail_pending(kRebalanceInProgress);
    }
  }
  if (std::ranges::all_of(members_, [](const auto& entry) { return entry.second.awaiting_join != nullptr; })) {
    begin_generation(now);
  }
}

void Group::begin_generation(base::Instant now) {
  ++generation_;
  assigned_ = false;
  protocol_ = choose_protocol();
  if (members_.empty()) {
    state_ = kEmpty;
    leader_.clear();
    unsaved_ = true;
    return;
  }
  state_ = kCompletingRebalance;
  phase_deadline_ = rebalance_deadline_from(now);
  if (!members_.contains(leader_)) leader_ = members_.begin()->first;
  for (auto& [id, member] : members_) {
    member.assignment = {};
    member.hear(now);
    std::exchange(member.awaiting_join, {})(generation_for(id));
  }
}

/// Each member votes for its favourite among those that all support. Empty if there is none.
std::string Group::choose_protocol() const {
  std::map<std::string_view, size_t> supporters;
  for (const auto& [id, member] : members_) {
    std::set<std::string_view> names;
    for (const GroupProtocol& protocol : member.protocols) names.insert(protocol.name);
    for (const std::string_view name : names) ++supporters[name];
  }
  std::map<std::string_view, size_t> votes;
  for (const auto& [id, member] : members_) {
    const auto favourite = std::ranges::find_if(
        member.protocols, [&](const GroupProtocol& protocol) { return supporters[protocol.name] == members_.size(); });
    if (favourite != member.protocols.end()) ++votes[favourite->name];
  }
  const auto winner = std::ranges::max_element(votes, {}, [](const auto& tally) { return tally.second; });
  return winner == votes.end() ? "" : std::string(winner->first);
}

base::Instant Group::rebalance_deadline_from(base::Instant now) const {
  int32_t longest_ms = 0;
  for (const auto& [id, member] : members_) longest_ms = std::max(longest_ms, member.rebalance_timeout_ms);
  return now + base::Millis(longest_ms);
}

JoinGroupResponse Group::generation_for(const std::string& member_id) const {
  JoinGroupResponse response{.generation = generation_,
                             .protocol_type = protocol_type_,
                             .protocol = protocol_,
                             .leader = leader_,
                             .member_id = member_id};
  if (member_id != leader_) return response;
  for (const auto& [id, member] : members_) {
    response.members.push_back({id, member.instance_id, member.find_protocol(protocol_)->metadata});
  }
  return response;
}

}  // namespace broker
