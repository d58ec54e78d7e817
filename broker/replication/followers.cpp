#include "broker/replication/followers.h"

#include <algorithm>

namespace broker {
namespace {

/// A follower counts as close if it reaches the leader's earlier log end within this time. The high watermark then
/// waits as long for it.
constexpr base::Millis kClose{500};
constexpr base::Seconds kAskAgainAfter{1};

}  // namespace

Followers::Follower& Followers::follower(NodeId id) {
  const auto found = std::ranges::find(followers_, id, &Follower::id);
  return found != followers_.end() ? *found : followers_.emplace_back(id);
}

void Followers::update(NodeId id, int64_t broker_epoch, Offset durable) {
  Follower& known = follower(id);
  known.broker_epoch = broker_epoch;
  known.durable = durable;
}

Offset Followers::durable_of(NodeId id) const {
  const auto found = std::ranges::find(followers_, id, &Follower::id);
  return found == followers_.end() ? kNoOffset : found->durable;
}

std::vector<NodeId> Followers::counted(const controller::PartitionInfo& info) const {
  std::vector<NodeId> nodes = info.in_sync;
  std::erase(nodes, self_);
  if (is_asking(info)) {
    for (const auto& joiner : pending_change_->joining) nodes.push_back(joiner.id);
  }
  return nodes;
}

Offset Followers::replicated(const controller::PartitionInfo& info, Offset own_durable) const {
  Offset lowest = own_durable;
  if (info.replicas.size() == 1) return lowest;
  for (const NodeId id : counted(info)) lowest = std::min(lowest, durable_of(id));
  for (const Follower& other : followers_) {
    if (other.awaited_until) lowest = std::min(lowest, other.durable);
  }
  return lowest;
}

std::optional<controller::InSyncChange> Followers::review(const controller::PartitionInfo& info,
                                                          const LeaderOffsets& offsets,
                                                          const controller::Metadata& metadata, base::Instant now) {
  controller::InSyncChange change{.partition_epoch = info.partition_epoch};
  for (const NodeId id : info.replicas) {
    if (id == self_) continue;
    Follower& other = follower(id);
    const bool in_sync = has(info.in_sync, id);
    const controller::BrokerInfo* broker = in_sync ? nullptr : metadata.find_broker(id);
    const bool may_join = broker != nullptr && broker->live() && broker->epoch == other.broker_epoch;
    const bool arrived = other.durable >= other.goal;
    if (!may_join || other.awaited_until <= now) other.awaited_until.reset();
    if (may_join && arrived) {
      if (other.durable >= std::max(offsets.high_watermark, offsets.epoch_start)) {
        change.joining.push_back({id, other.broker_epoch});
      } else if (other.durable < offsets.end && now - other.goal_at < kClose && other.goal > offsets.epoch_start) {
        other.awaited_until = now + kClose;
      }
    }
    if (arrived) {
      other.goal = offsets.end;
      other.goal_at = now;
    } else if (in_sync && offsets.durable >= other.goal && now - other.goal_at > kLongestLag) {
      change.leaving.push_back(id);
    }
  }
  if (std::exchange(resigning_, false) && info.in_sync.size() > 1) change = {{}, info.partition_epoch, {self_}};

  if (!is_asking(info)) {
    pending_change_.reset();
    if (change.joining.empty() && change.leaving.empty()) return std::nullopt;
    pending_change_ = std::move(change);
  } else if (now - asked_at_ < kAskAgainAfter) {
    return std::nullopt;
  }
  asked_at_ = now;
  return pending_change_;
}

bool Followers::is_waiting() const {
  return pending_change_ ||
         std::ranges::any_of(followers_, [](const Follower& other) { return other.awaited_until.has_value(); });
}

}  // namespace broker
