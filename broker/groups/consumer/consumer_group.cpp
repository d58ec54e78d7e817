#include "broker/groups/consumer/consumer_group.h"

#include <algorithm>
#include <ranges>

namespace broker {
namespace {

using enum ErrorCode;
using enum MemberKey::Part;

/// Topics that have been deleted are left out.
ConsumerGroupDescribeResponse::Assignment with_names(const controller::Metadata& metadata, const auto& partitions) {
  std::vector<ConsumerGroupDescribeResponse::Topic> topics;
  for (const PartitionKey partition : partitions) {
    const controller::TopicInfo* topic = metadata.find_topic(partition.topic);
    if (topic == nullptr) continue;
    if (topics.empty() || topics.back().id != topic->id) topics.push_back({topic->id, topic->name});
    topics.back().partitions.push_back(partition.index);
  }
  std::ranges::sort(topics, {}, &ConsumerGroupDescribeResponse::Topic::name);
  return {std::move(topics)};
}

}  // namespace

ConsumerGroup::ConsumerGroup(ConsumerGroupContext& context, const StoredConsumerGroup& stored,
                             const std::map<std::string, StoredConsumer>& members, base::Instant now)
    : context_(&context), epoch_(stored.epoch), reassign_(Reassign::kIfMoved) {
  for (const auto& [id, member] : members) restore(id, member, now);
  update_targets();
}

ErrorCode ConsumerGroup::leave(const std::string& member_id, const std::optional<std::string>& instance_id) {
  // An operator removes a static member by its instance id alone.
  const Member* instance = member_id.empty() ? find_instance(instance_id) : nullptr;
  const Answer<Member*> found = find(instance != nullptr ? instance->id : member_id, instance_id);
  if (!found) return found.error().code;
  remove(**found);
  update_targets();
  return kNone;
}

ErrorCode ConsumerGroup::check_commit(const MemberClaim& claim, const Partitions& partitions) const {
  if (claim.generation < 0 && members_.empty()) return kNone;
  const Answer<const Member*> found = find(claim.member_id, claim.instance_id);
  if (!found) return found.error().code;
  const MemberOwnership& ownership = (*found)->ownership;
  const auto has_held_since = [&](PartitionKey partition) {
    return std::ranges::any_of(std::array{&ownership.assigned, &ownership.revoking}, [&](const Held* held) {
      const auto given = held->find(partition);
      return given != held->end() && given->second <= claim.generation;
    });
  };
  const bool is_current = claim.generation == ownership.epoch ||
                          (claim.generation < ownership.epoch && std::ranges::all_of(partitions, has_held_since));
  if (is_current && !ownership.is_away) return kNone;
  return (*found)->profile.classic ? kIllegalGeneration : kStaleMemberEpoch;
}

ErrorCode ConsumerGroup::check_fetch(const MemberClaim& claim) const {
  const Answer<const Member*> found = find(claim.member_id, std::nullopt);
  if (!found) return found.error().code;
  return (*found)->profile.classic || claim.generation == (*found)->ownership.epoch ? kNone : kStaleMemberEpoch;
}

void ConsumerGroup::tick(base::Instant now) {
  next_deadline_.reset();
  for (auto entry = members_.begin(); entry != members_.end();) {
    const Member& member = entry++->second;
    const base::Instant deadline =
        std::min(member.session_deadline, member.rebalance_deadline.value_or(member.session_deadline));
    deadline <= now ? remove(member) : watch(deadline);
  }
  update_targets();
}

const StoredConsumer* ConsumerGroup::find_stored(const std::string& member_id) const {
  const auto found = members_.find(member_id);
  return found == members_.end() ? nullptr : &found->second;
}

std::set<MemberKey> ConsumerGroup::keys() const {
  std::set<MemberKey> keys;
  for (const auto& [id, member] : members_) keys.insert({{id, kProfile}, {id, kOwnership}});
  return keys;
}

void ConsumerGroup::resend_assignments() {
  for (auto& [id, member] : members_) member.knows_assignment = false;
}

bool ConsumerGroup::is_stable() const {
  return std::ranges::all_of(members_, [this](const auto& entry) { return is_reconciled(entry.second); });
}

std::string_view ConsumerGroup::state() const {
  return classic_state() == GroupState::kPreparingRebalance ? "Reconciling" : name_of(classic_state());
}

GroupState ConsumerGroup::classic_state() const {
  if (is_empty()) return GroupState::kEmpty;
  return is_stable() ? GroupState::kStable : GroupState::kPreparingRebalance;
}

ConsumerGroupDescribeResponse::Group ConsumerGroup::describe() const {
  using enum ConsumerGroupDescribeResponse::MemberType;
  const controller::Metadata& metadata = context_->topics.metadata();
  ConsumerGroupDescribeResponse::Group group{.state = std::string(state()),
                                             .epoch = epoch_,
                                             .assignment_epoch = epoch_,
                                             .assignor = std::string(choose_assignor().name)};
  for (const auto& [id, member] : members_) {
    const auto& [profile, ownership] = static_cast<const StoredConsumer&>(member);
    Held held = ownership.assigned;
    held.insert(ownership.revoking.begin(), ownership.revoking.end());
    group.members.push_back({id, profile.instance_id, profile.rack,
                             ownership.is_away ? ConsumerGroupHeartbeatRequest::kStaticLeaveEpoch : ownership.epoch,
                             profile.client_id, profile.client_host, profile.subscription.topics,
                             profile.subscription.regex, with_names(metadata, std::views::keys(held)),
                             with_names(metadata, ownership.target), profile.classic ? kClassic : kConsumer});
  }
  return group;
}

bool ConsumerGroup::subscribes(std::string_view topic) const {
  const controller::TopicInfo* found = context_->topics.metadata().find_topic(topic);
  return std::ranges::any_of(members_, [&](const auto& entry) {
    return std::ranges::binary_search(entry.second.profile.subscription.topics, topic) ||
           (found != nullptr && entry.second.topics->contains(found->id));
  });
}

ConsumerGroup::Member& ConsumerGroup::restore(const std::string& id, StoredConsumer stored, base::Instant now) {
  Member& member = members_[id];
  member.id = id;
  member.profile = std::move(stored.profile);
  member.ownership = std::move(stored.ownership);
  member.topics = context_->topics.resolve(member.profile.subscription);
  for (const auto& [partition, epoch] : member.ownership.assigned) ++holders_[partition];
  for (const auto& [partition, epoch] : member.ownership.revoking) ++holders_[partition];
  hear(member, now);
  if (!member.ownership.revoking.empty()) start_rebalance_timeout(member, now);
  return member;
}

Answer<ConsumerGroup::Member*> ConsumerGroup::add(const std::string& id) {
  if (members_.size() >= Group::kMaxMembers) {
    return reject(kGroupMaxSizeReached, "The group has {} members, and can have no more.", members_.size());
  }
  Member& member = members_[id];
  member.id = id;
  note_change(member, kProfile);
  note_change(member, kOwnership);
  reassign_ = Reassign::kInNewEpoch;
  return &member;
}

ConsumerGroup::Member& ConsumerGroup::rename(Member& member, const std::string& id) {
  for (const MemberKey::Part part : {kProfile, kOwnership}) note_change(member, part);
  auto node = members_.extract(member.id);
  node.key() = node.mapped().id = id;
  Member& renamed = members_.insert(std::move(node)).position->second;
  for (const MemberKey::Part part : {kProfile, kOwnership}) note_change(renamed, part);
  return renamed;
}

void ConsumerGroup::remove(const Member& member) {
  auto node = members_.extract(member.id);
  Member& removed = node.mapped();
  removed.ownership.revoking.merge(removed.ownership.assigned);
  release_revoked(removed);
  for (const MemberKey::Part part : {kProfile, kOwnership}) note_change(removed, part);
  reassign_ = Reassign::kInNewEpoch;
}

Answer<const ConsumerGroup::Member*> ConsumerGroup::find(const std::string& id,
                                                         const std::optional<std::string>& instance_id) const {
  const auto found = members_.find(id);
  if (found != members_.end() && (!instance_id || found->second.profile.instance_id == instance_id)) {
    return &found->second;
  }
  const auto has_instance = [&](const auto& entry) { return entry.second.profile.instance_id == instance_id; };
  if (instance_id && std::ranges::any_of(members_, has_instance)) {
    return reject(kFencedInstanceId, "Another member has this instance id now. Give each its own group.instance.id.");
  }
  return reject(kUnknownMemberId, "The group has no such member. It must give up its partitions and join again.");
}

Answer<ConsumerGroup::Member*> ConsumerGroup::find(const std::string& id,
                                                   const std::optional<std::string>& instance_id) {
  const Answer<const Member*> found = std::as_const(*this).find(id, instance_id);
  if (!found) return std::unexpected(found.error());
  return &members_.at(id);
}

ConsumerGroup::Member* ConsumerGroup::find_instance(const std::optional<std::string>& instance_id) {
  if (!instance_id) return nullptr;
  const auto found = std::ranges::find_if(
      members_, [&](const auto& entry) { return entry.second.profile.instance_id == instance_id; });
  return found == members_.end() ? nullptr : &found->second;
}

void ConsumerGroup::set_profile(Member& member, MemberProfile profile) {
  std::vector<std::string>& names = profile.subscription.topics;
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  if (member.topics && profile == member.profile) return;

  const Subscription& old = member.profile.subscription;
  const auto topics = context_->topics.resolve(profile.subscription);
  if (names != old.topics || profile.subscription.regex != old.regex) {
    reassign_ = Reassign::kInNewEpoch;
  } else if (topics != member.topics || profile.assignor != member.profile.assignor) {
    reassign_ = std::max(reassign_, Reassign::kIfMoved);
  }
  member.topics = topics;
  member.profile = std::move(profile);
  note_change(member, kProfile);
}

void ConsumerGroup::hear(Member& member, base::Instant now) {
  const auto& classic = member.profile.classic;
  member.session_deadline =
      now + (classic ? base::Millis(classic->session_timeout_ms) : context_->timing.session_timeout);
  watch(member.session_deadline);
}

void ConsumerGroup::start_rebalance_timeout(Member& member, base::Instant now) {
  if (member.rebalance_deadline) return;
  member.rebalance_deadline = now + base::Millis(member.profile.rebalance_timeout_ms);
  watch(*member.rebalance_deadline);
}

void ConsumerGroup::watch(base::Instant deadline) {
  next_deadline_ = std::min(deadline, next_deadline_.value_or(deadline));
}

void ConsumerGroup::note_change(const Member& member, MemberKey::Part part) { changes_.insert({member.id, part}); }

}  // namespace broker
