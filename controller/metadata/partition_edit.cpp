#include "controller/metadata/partition_edit.h"

#include <algorithm>
#include <ranges>

namespace controller {

bool ElectionContext::is_live(NodeId broker) const {
  const auto found = turning.find(broker);
  return found == turning.end() ? metadata.is_live(broker) : found->second;
}

void PartitionEdit::drop(NodeId replica) {
  if (std::erase(now_.in_sync, replica) > 0) now_.eligible.push_back(replica);
  if (now_.leader != replica) return;
  // Even if it is elected again, it may have lost a tail that its followers still have.
  now_.leader = kNoNode;
  renewed_ = true;
}

void PartitionEdit::admit(NodeId replica) {
  forget_claims(replica);
  if (!has(now_.in_sync, replica)) now_.in_sync.push_back(replica);
}

void PartitionEdit::revoke_eligibility(NodeId replica, std::optional<LogEnd> end) {
  const bool had_claim = may_be_complete(replica);
  drop(replica);
  forget_claims(replica);
  if (had_claim && end) now_.truncated.push_back({replica, *end});
}

void PartitionEdit::move_to(const std::vector<NodeId>& target) {
  if (target == settled_replicas(now_)) return;
  now_.factor_before_move = static_cast<int32_t>(now_.factor());
  now_.target = target;
  for (const NodeId replica : target) {
    if (!has(now_.replicas, replica)) now_.replicas.push_back(replica);
  }
}

void PartitionEdit::elect_unclean(NodeId replica) {
  now_.in_sync = {replica};
  now_.eligible.clear();
  now_.truncated.clear();
}

bool PartitionEdit::may_be_complete(NodeId replica) const {
  return has(now_.in_sync, replica) || has(now_.eligible, replica) ||
         std::ranges::count(now_.truncated, replica, &TruncatedReplica::node) > 0;
}

std::optional<PartitionInfo> PartitionEdit::finish(ElectionContext& election) {
  if (now_.in_sync.empty()) {
    if (const std::optional<NodeId> best = best_outside_the_set(election)) admit(*best);
  }
  end_move();
  if (!has(now_.in_sync, now_.leader)) elect(election);
  // The high watermark can now pass what the other replicas have, so they are no longer eligible.
  if (std::ssize(now_.in_sync) >= commit_quorum(min_in_sync(config_, now_.factor()), now_)) {
    now_.eligible.clear();
    now_.truncated.clear();
  }
  if (renewed_ || now_.leader != before_.leader) ++now_.leader_epoch;
  if (!touched_ && now_ == before_) return std::nullopt;
  ++now_.partition_epoch;
  return std::move(now_);
}

void PartitionEdit::end_move() {
  if (!now_.moving()) return;
  const auto is_in_sync = [this](NodeId replica) { return has(now_.in_sync, replica); };
  // A replica that stays need not be in sync, so that a broker that is down holds up no move.
  const auto is_ready = [&](NodeId replica) {
    return is_in_sync(replica) || std::ranges::find(now_.replicas, replica) < now_.replicas.begin() + now_.factor();
  };
  const int64_t factor = std::ssize(now_.target);
  if (!std::ranges::all_of(now_.target, is_ready) ||
      std::ranges::count_if(now_.target, is_in_sync) < std::min(min_in_sync(config_, factor), factor)) {
    return;
  }
  // A removed replica deletes its log, so a new leader epoch makes the leader forget that replica's position.
  renewed_ |= now_.replicas.size() > now_.target.size();
  now_.replicas = std::exchange(now_.target, {});
  now_.factor_before_move = 0;
  std::erase_if(now_.in_sync, [this](NodeId replica) { return !has(now_.replicas, replica); });
}

void PartitionEdit::elect(ElectionContext& election) {
  now_.leader = kNoNode;
  if (now_.in_sync.empty()) return;
  const std::vector<NodeId>& staying = settled_replicas(now_);
  now_.leader = std::ranges::min(now_.in_sync, {}, [&](NodeId replica) {
    return std::tuple(replica != staying.front(), !has(staying, replica), election.gained[replica]);
  });
  ++election.gained[now_.leader];
}

std::optional<NodeId> PartitionEdit::best_outside_the_set(const ElectionContext& election) const {
  // The last to leave is the likeliest to have what was written with acks=1.
  for (const NodeId replica : now_.eligible | std::views::reverse) {
    if (election.is_live(replica)) return replica;
  }
  // If any truncated replica has all committed records, the longest one does. A single one is elected only if there is
  // no eligible replica to wait for.
  if (now_.truncated.size() < (now_.eligible.empty() ? 1 : 2)) return std::nullopt;
  const LogEnd longest = std::ranges::max(now_.truncated, {}, &TruncatedReplica::end).end;
  for (const auto& [replica, end] : now_.truncated) {
    if (end == longest && election.is_live(replica)) return replica;
  }
  return std::nullopt;
}

void PartitionEdit::forget_claims(NodeId replica) {
  std::erase(now_.eligible, replica);
  std::erase_if(now_.truncated, [&](const TruncatedReplica& candidate) { return candidate.node == replica; });
}

}  // namespace controller
