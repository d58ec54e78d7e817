// Works out each member's target, and moves it there.

#include <algorithm>

#include "broker/groups/consumer/consumer_group.h"

namespace broker {

void ConsumerGroup::update_targets() {
  TopicCatalog& catalog = context_->topics;
  if (std::exchange(catalog_version_, catalog.version()) != catalog.version()) {
    const Subscription* resolved = nullptr;
    std::shared_ptr<const TopicSizes> topics;
    for (auto& [id, member] : members_) {
      // Most members ask for the same.
      if (resolved == nullptr || *resolved != member.profile.subscription) {
        resolved = &member.profile.subscription;
        topics = catalog.resolve(*resolved);
      }
      if (std::exchange(member.topics, topics) != topics) reassign_ = std::max(reassign_, Reassign::kIfMoved);
    }
  }
  if (reassign_ == Reassign::kNo) return;
  bool is_new_epoch = std::exchange(reassign_, Reassign::kNo) == Reassign::kInNewEpoch;

  std::vector<Assignee> assignees;
  assignees.reserve(members_.size());
  for (const auto& [id, member] : members_) {
    assignees.push_back({id, member.profile.instance_id, member.topics.get(), &member.ownership.target});
  }
  std::vector<Partitions> targets = choose_assignor().assign(assignees);
  for (auto target = targets.begin(); auto& [id, member] : members_) {
    if (Partitions& next = *target++; next != member.ownership.target) {
      member.ownership.target = std::move(next);
      note_change(member, MemberKey::Part::kOwnership);
      is_new_epoch = true;
    }
    // It reads nothing, so nobody need wait for it.
    if (member.ownership.is_away) {
      revoke_outside_target(member);
      release_revoked(member);
    }
  }
  if (is_new_epoch) ++epoch_;  // Some member's record has changed too, with which this is saved.
}

/// The one that most members ask for.
const Assignor& ConsumerGroup::choose_assignor() const {
  return *std::ranges::max_element(assignors(), {}, [this](const Assignor& assignor) {
    return std::ranges::count_if(members_,
                                 [&](const auto& entry) { return entry.second.profile.assignor == assignor.name; });
  });
}

void ConsumerGroup::reconcile(Member& member, const Owned& owned, base::Instant now) {
  MemberOwnership& ownership = member.ownership;
  const auto release_if_given_up = [&] {
    const auto is_owned = [&](const auto& entry) { return !owned || owned->contains(entry.first); };
    if (std::ranges::any_of(ownership.revoking, is_owned)) return false;
    release_revoked(member);
    return true;
  };
  if (is_reconciled(member) || !release_if_given_up()) return;
  revoke_outside_target(member);
  // A member that never took a partition up would see no change, and so never say that it has given it up.
  if (!release_if_given_up()) return start_rebalance_timeout(member, now);

  if (ownership.epoch != epoch_) {
    ownership.previous_epoch = std::exchange(ownership.epoch, epoch_);
    note_change(member, MemberKey::Part::kOwnership);
  }
  const size_t before = ownership.assigned.size();
  for (const PartitionKey partition : ownership.target) {
    if (holders_.try_emplace(partition, 1).second) ownership.assigned[partition] = epoch_;
  }
  if (ownership.assigned.size() == before) return;
  member.knows_assignment = false;
  note_change(member, MemberKey::Part::kOwnership);
}

void ConsumerGroup::revoke_outside_target(Member& member) {
  MemberOwnership& ownership = member.ownership;
  const size_t before = ownership.assigned.size();
  for (auto entry = ownership.assigned.begin(); entry != ownership.assigned.end();) {
    const auto current = entry++;
    if (!std::ranges::binary_search(ownership.target, current->first)) {
      ownership.revoking.insert(ownership.assigned.extract(current));
    }
  }
  if (ownership.assigned.size() == before) return;
  member.knows_assignment = false;
  note_change(member, MemberKey::Part::kOwnership);
}

void ConsumerGroup::release_revoked(Member& member) {
  if (member.ownership.revoking.empty()) return;
  for (const auto& [partition, epoch] : std::exchange(member.ownership.revoking, {})) {
    if (--holders_.at(partition) == 0) holders_.erase(partition);
  }
  member.rebalance_deadline.reset();
  note_change(member, MemberKey::Part::kOwnership);
}

bool ConsumerGroup::is_reconciled(const Member& member) const {
  // A member reaches the group's epoch only once it holds nothing outside its target.
  const MemberOwnership& ownership = member.ownership;
  return ownership.epoch == epoch_ && !ownership.is_away && ownership.assigned.size() == ownership.target.size();
}

bool ConsumerGroup::can_advance(const Member& member) const {
  if (is_reconciled(member)) return false;
  return member.ownership.epoch != epoch_ ||
         std::ranges::any_of(member.ownership.target, [this](PartitionKey key) { return !holders_.contains(key); });
}

}  // namespace broker
