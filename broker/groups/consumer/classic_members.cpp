// Serves the members of a consumer group that speak the classic protocol, and converts a group from and to that.

#include <algorithm>

#include "broker/groups/consumer/consumer_group.h"

namespace broker {
namespace {

using enum ErrorCode;

/// The conversion of a group is one batch of the offsets topic.
constexpr size_t kMaxConvertedBytes = 16 << 20;

size_t bytes_of(const std::vector<GroupProtocol>& protocols) {
  size_t bytes = 0;
  for (const GroupProtocol& protocol : protocols) bytes += protocol.name.size() + protocol.metadata.bytes.size();
  return bytes;
}

/// The clients' own assignors use their data only to choose well. Any other's, such as that of Kafka Streams, may be
/// vital, and the broker cannot supply it.
bool can_do_without(std::string_view assignor, const Blob& user_data) {
  constexpr std::string_view kStandard[] = {"range", "roundrobin", "sticky", "cooperative-sticky"};
  return user_data.bytes.empty() || std::ranges::count(kStandard, assignor) > 0;
}

/// The favourite protocol's subscription, with what the member owns under any of them. Nothing if the broker cannot
/// assign to such a member.
std::optional<ClassicSubscription> subscription_in(const std::vector<GroupProtocol>& protocols) {
  std::optional<ClassicSubscription> merged;
  for (const GroupProtocol& protocol : protocols) {
    std::optional<ClassicSubscription> parsed = ClassicSubscription::parse(protocol.metadata);
    if (!parsed || !can_do_without(protocol.name, parsed->user_data)) return std::nullopt;
    if (merged) {
      std::ranges::move(parsed->owned, std::back_inserter(merged->owned));
    } else {
      merged = std::move(parsed);
    }
  }
  return merged;
}

/// Partitions that do not exist are left out.
std::set<PartitionKey> keys_of(const controller::Metadata& metadata, const std::vector<PerTopic<int32_t>>& topics) {
  std::set<PartitionKey> keys;
  for (const auto& [name, indexes] : topics) {
    const controller::TopicInfo* topic = metadata.find_topic(name);
    for (const int32_t index : indexes) {
      if (topic != nullptr && index >= 0 && index < std::ssize(topic->partitions)) keys.insert({topic->id, index});
    }
  }
  return keys;
}

MemberProfile profile_of(const StoredMember& member, const ClassicSubscription& subscription) {
  const std::set<std::string> topics(subscription.topics.begin(), subscription.topics.end());
  return {.instance_id = member.instance_id,
          .rack = subscription.rack == "" ? std::nullopt : subscription.rack,
          .client_id = member.client_id,
          .client_host = member.client_host,
          .rebalance_timeout_ms = member.rebalance_timeout_ms,
          .subscription = {{topics.begin(), topics.end()}},
          .classic = MemberProfile::Classic{member.session_timeout_ms, member.protocols}};
}

std::optional<StoredConsumer> convert(const controller::Metadata& metadata, const StoredGroup& group,
                                      const StoredMember& member) {
  const std::optional<ClassicSubscription> subscription = subscription_in(member.protocols);
  if (!subscription) return std::nullopt;
  // Between generations a member has no assignment, and holds what it owned when it joined.
  const std::optional<ClassicAssignment> assignment = member.assignment.bytes.empty()
                                                          ? ClassicAssignment{subscription->owned}
                                                          : ClassicAssignment::parse(member.assignment);
  if (!assignment || !can_do_without(group.protocol, assignment->user_data)) return std::nullopt;

  MemberOwnership ownership{group.generation, group.generation};
  for (const PartitionKey partition : keys_of(metadata, assignment->topics)) {
    ownership.assigned[partition] = group.generation;
    ownership.target.push_back(partition);
  }
  // A cooperative member may still be reading what its last assignment took from it.
  for (const PartitionKey partition : keys_of(metadata, subscription->owned)) {
    if (!ownership.assigned.contains(partition)) ownership.revoking[partition] = group.generation;
  }
  return StoredConsumer{profile_of(member, *subscription), std::move(ownership)};
}

}  // namespace

Answer<ConsumerGroup> ConsumerGroup::from_classic(ConsumerGroupContext& context, const StoredGroup& classic,
                                                  base::Instant now) {
  const auto refuse = [](std::string_view cause) {
    return reject(kGroupIdNotFound,
                  "The group cannot change to the consumer protocol while it has members, since {}. Stop them first, "
                  "or set group.protocol=classic.",
                  cause);
  };
  ConsumerGroup group(context);
  if (classic.members.empty()) return group;
  if (classic.protocol_type != kConsumerProtocolType) return refuse("they are no consumers");
  size_t bytes = 0;
  for (const StoredMember& member : classic.members) bytes += bytes_of(member.protocols);
  if (bytes > kMaxConvertedBytes) return refuse("their subscriptions are too large");

  for (const StoredMember& stored : classic.members) {
    std::optional<StoredConsumer> converted = convert(context.topics.metadata(), classic, stored);
    if (!converted) return refuse("their assignor exchanges data of its own");
    const Member& member = group.restore(stored.id, *std::move(converted), now);
    group.note_change(member, MemberKey::Part::kProfile);
    group.note_change(member, MemberKey::Part::kOwnership);
  }
  group.epoch_ = classic.generation;
  group.reassign_ = Reassign::kInNewEpoch;
  return group;
}

std::optional<StoredGroup> ConsumerGroup::to_classic() const {
  if (members_.empty()) return std::nullopt;
  const Member& first = members_.begin()->second;
  const bool is_ready = std::ranges::all_of(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    return member.profile.classic && member.ownership.epoch == first.ownership.epoch &&
           member.ownership.revoking.empty();
  });
  if (!is_ready) return std::nullopt;
  StoredGroup group{first.ownership.epoch, std::string(kConsumerProtocolType),
                    shared_protocol(first.profile.classic->protocols, "", std::nullopt).value_or("")};
  for (const auto& [id, member] : members_) {
    const MemberProfile& profile = member.profile;
    group.members.push_back({id, profile.instance_id, profile.client_id, profile.client_host,
                             profile.classic->session_timeout_ms, profile.rebalance_timeout_ms,
                             profile.classic->protocols, classic_assignment_of(member)});
  }
  return group;
}

JoinGroupResponse ConsumerGroup::join(const JoinGroupRequest& request, const JoiningClient& client, base::Instant now) {
  const auto refuse = [&](ErrorCode error) {
    return JoinGroupResponse{.error = error, .member_id = request.member_id};
  };
  const bool fits = request.protocol_type == kConsumerProtocolType &&
                    request.protocols.size() <= Group::kMaxProtocols &&
                    bytes_of(request.protocols) <= kMaxSubscriptionBytes;
  const std::optional<ClassicSubscription> subscription = fits ? subscription_in(request.protocols) : std::nullopt;
  if (!subscription || !shared_protocol(request.protocols, request.member_id, request.instance_id)) {
    return refuse(kInconsistentGroupProtocol);
  }
  if (request.member_id.empty() && client.learns_id_first && !request.instance_id) {
    return {.error = kMemberIdRequired, .member_id = client.fresh_member_id};
  }
  const Owned owned = keys_of(context_->topics.metadata(), subscription->owned);
  const Answer<Member*> found = admit(request, client, !owned->empty());
  if (!found) return refuse(found.error().code);

  Member& member = **found;
  const int32_t rebalance_timeout_ms =
      request.rebalance_timeout_ms < 0 ? request.session_timeout_ms : request.rebalance_timeout_ms;
  MemberProfile profile = profile_of({member.id, request.instance_id, client.client_id, client.client_host,
                                      request.session_timeout_ms, rebalance_timeout_ms, request.protocols},
                                     *subscription);
  profile.subscription.caller = client.caller;
  set_profile(member, std::move(profile));
  hear(member, now);
  update_targets();
  if (member.ownership.revoking.empty()) member.rebalance_deadline.reset();
  reconcile(member, owned, now);
  start_rebalance_timeout(member, now);  // For its SyncGroup.
  // No member is told that it leads, so none works out an assignment.
  return {.generation = member.ownership.epoch,
          .protocol_type = request.protocol_type,
          .protocol = request.protocols.front().name,
          .member_id = member.id};
}

SyncGroupResponse ConsumerGroup::sync(const SyncGroupRequest& request, base::Instant now) {
  const Answer<Member*> found = find_classic(request.claim, now);
  if (!found) return {.error = found.error().code};
  Member& member = **found;
  const std::string& protocol = member.profile.classic->protocols.front().name;
  const std::string type(kConsumerProtocolType);
  if (request.protocol_type.value_or(type) != type || request.protocol.value_or(protocol) != protocol) {
    return {.error = kInconsistentGroupProtocol};
  }
  // A member that must give partitions up stays in its old epoch, and learns here which ones.
  if (member.ownership.revoking.empty()) {
    if (member.ownership.epoch != epoch_) return {.error = kRebalanceInProgress};
    member.rebalance_deadline.reset();
  }
  return {.protocol_type = type, .protocol = protocol, .assignment = classic_assignment_of(member)};
}

ErrorCode ConsumerGroup::heartbeat(const MemberClaim& claim, base::Instant now) {
  const Answer<Member*> found = find_classic(claim, now);
  if (!found) return found.error().code;
  update_targets();
  if (!can_advance(**found)) return kNone;
  start_rebalance_timeout(**found, now);  // For its JoinGroup.
  return kRebalanceInProgress;
}

DescribeGroupsResponse::Group ConsumerGroup::describe_as_classic() const {
  DescribeGroupsResponse::Group group{.state = std::string(name_of(classic_state())),
                                      .protocol_type = std::string(kConsumerProtocolType),
                                      .protocol = std::string(is_empty() ? "" : choose_assignor().name)};
  for (const auto& [id, member] : members_) {
    const MemberProfile& profile = member.profile;
    group.members.push_back({id, profile.instance_id, profile.client_id, profile.client_host,
                             ClassicSubscription{profile.subscription.topics}.encode(), classic_assignment_of(member)});
  }
  return group;
}

/// One that all classic members offer, apart from the one with either id. They need it if the group becomes classic.
std::optional<std::string> ConsumerGroup::shared_protocol(const std::vector<GroupProtocol>& offered,
                                                          const std::string& member_id,
                                                          const std::optional<std::string>& instance_id) const {
  const auto found = std::ranges::find_if(offered, [&](const GroupProtocol& protocol) {
    return std::ranges::all_of(members_, [&](const auto& entry) {
      const MemberProfile& profile = entry.second.profile;
      return !profile.classic || entry.first == member_id || (instance_id && profile.instance_id == instance_id) ||
             std::ranges::count(profile.classic->protocols, protocol.name, &GroupProtocol::name) > 0;
    });
  });
  return found == offered.end() ? std::nullopt : std::optional(found->name);
}

Answer<ConsumerGroup::Member*> ConsumerGroup::admit(const JoinGroupRequest& request, const JoiningClient& client,
                                                    bool owns_partitions) {
  if (request.member_id.empty()) {
    Member* instance = find_instance(request.instance_id);
    if (instance == nullptr) return add(client.fresh_member_id);
    instance->ownership.is_away = false;
    return &rename(*instance, client.fresh_member_id);
  }
  // The ids that were handed out are not kept. A member that was removed must first learn that it has lost what it
  // owns.
  if (!members_.contains(request.member_id) && !request.instance_id && !owns_partitions) return add(request.member_id);
  Answer<Member*> found = find(request.member_id, request.instance_id);
  if (found && !(*found)->profile.classic) return reject(kUnknownMemberId, "This member is not classic.");
  return found;
}

Answer<ConsumerGroup::Member*> ConsumerGroup::find_classic(const MemberClaim& claim, base::Instant now) {
  Answer<Member*> found = find(claim.member_id, claim.instance_id);
  if (!found) return found;
  if (!(*found)->profile.classic) return reject(kUnknownMemberId, "This member is not classic.");
  if (claim.generation != (*found)->ownership.epoch) return reject(kIllegalGeneration, "This is not its epoch.");
  hear(**found, now);
  return found;
}

Blob ConsumerGroup::classic_assignment_of(const Member& member) const {
  ClassicAssignment assignment;
  for (const auto& [partition, epoch] : member.ownership.assigned) {
    const controller::TopicInfo* topic = context_->topics.metadata().find_topic(partition.topic);
    if (topic == nullptr) continue;
    if (assignment.topics.empty() || assignment.topics.back().name != topic->name) {
      assignment.topics.push_back({topic->name});
    }
    assignment.topics.back().partitions.push_back(partition.index);
  }
  return assignment.encode();
}

}  // namespace broker
