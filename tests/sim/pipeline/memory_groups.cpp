#include "tests/sim/pipeline/memory_groups.h"

#include <algorithm>

namespace sim::pipeline {
namespace {

constexpr Micros kGroupCheckInterval{500'000};

}  // namespace

void MemoryGroups::join(const MemberPointer& member) {
  Group& group = groups_[member->group];
  if (std::ranges::count(group.members, member) == 0) group.members.push_back(member);
  member->is_revoking = false;
  rebalance(group);
}

void MemoryGroups::leave(const MemberPointer& member) {
  Group& group = groups_[member->group];
  if (std::erase(group.members, member) > 0) rebalance(group);
}

void MemoryGroups::rebalance(Group& group) {
  for (const MemberPointer& member : group.members) {
    if (member->assignor == stream::Assignor::kCooperativeSticky || member->owned.empty()) continue;
    member->is_revoking = true;
    member->tell({Event::Kind::kRevoked, std::exchange(member->owned, {})});
  }
  if (group.members.empty() || std::ranges::any_of(group.members, &Member::is_revoking)) return;

  ++group.generation;
  std::map<std::string, stream::native::MemberSubscription> subscriptions;
  stream::native::PartitionCounts topics;
  for (size_t index = 0; index < group.members.size(); ++index) {
    stream::native::MemberSubscription& subscription = subscriptions[std::to_string(index)];
    subscription.owned = group.members[index]->owned;
    for (const auto& [topic, count] : group.members[index]->topics) {
      subscription.topics.push_back(topic);
      topics[topic] = count;
    }
  }
  auto shares = stream::native::assign_partitions(group.members.front()->assignor, subscriptions, topics);
  for (size_t index = 0; index < group.members.size(); ++index) {
    Member& member = *group.members[index];
    Event event{.generation = group.generation};
    std::ranges::set_difference(shares[std::to_string(index)], member.owned, std::back_inserter(event.partitions));
    member.owned = shares[std::to_string(index)];
    member.tell(std::move(event));
  }
}

base::Result<> MemoryGroups::commit(const MemberPointer& member, int64_t generation, const stream::Commits& commits) {
  Group& group = groups_[member->group];
  if (generation != group.generation || std::ranges::count(group.members, member) == 0) {
    return base::transient("group {} has gone on without this member", member->group);
  }
  for (const auto& [partition, committed] : commits) group.commits[partition] = committed;
  return {};
}

void MemoryGroups::expel_silent_members() {
  world_.after(kGroupCheckInterval, [this] { expel_silent_members(); });
  for (auto& [name, group] : groups_) {
    for (const MemberPointer& member : std::vector(group.members)) {
      const std::optional<base::Instant> away_since = member->process->away_since;
      if (!away_since || world_.now() - *away_since < stream::GroupOptions::kSessionTimeout) continue;
      world_.trace(fmt::format("group {} expels {}", name, member->process->name));
      world_.count("takeovers");
      leave(member);
      tell_of_loss(member);
    }
  }
}

void MemoryGroups::tell_of_loss(const MemberPointer& member) {
  const auto frozen_for =
      std::chrono::ceil<Micros>(std::max(member->process->frozen_until, world_.now()) - world_.now());
  // One that was already giving up its partitions joins again when it has.
  if (member->is_revoking) return;
  world_.after(frozen_for + world_.between(Micros(0), stream::GroupOptions::kSessionTimeout /
                                                          stream::GroupOptions::kHeartbeatsPerSession),
               [member] { member->tell({Event::Kind::kLost, std::exchange(member->owned, {})}); });
}

}  // namespace sim::pipeline
