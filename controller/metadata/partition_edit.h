#pragma once

#include <map>
#include <optional>
#include <vector>

#include "controller/metadata/metadata.h"

namespace controller {

/// The size of in-sync set below which a partition commits nothing.
inline int64_t commit_quorum(int64_t min_in_sync, const PartitionInfo& partition) {
  return std::min(min_in_sync, partition.factor());
}

/// The replicas that a partition has once its move, if any, has ended.
inline const std::vector<NodeId>& settled_replicas(const PartitionInfo& partition) {
  return partition.moving() ? partition.target : partition.replicas;
}

/// The replicas that a partition had when its move, if any, began.
inline std::vector<NodeId> replicas_before_move(const PartitionInfo& partition) {
  return {partition.replicas.begin(), partition.replicas.begin() + partition.factor()};
}

/// The brokers as the elections of one proposal see them.
struct ElectionContext {
  const Metadata& metadata;
  std::map<NodeId, bool> turning;  ///< Whether a broker is live once this proposal has changed its state.
  /// The leaderships that each broker has gained in this proposal, so that those of a lost broker are spread evenly.
  std::map<NodeId, int> gained;

  [[nodiscard]] bool is_live(NodeId broker) const;
};

/// A change to one partition. Whatever is asked of it, the leader that it ends with has every committed record.
class PartitionEdit {
 public:
  PartitionEdit(const PartitionInfo& before, const ConfigOverrides& config)
      : before_(before), config_(config), now_(before) {}

  /// Takes a replica out of the in-sync set. Its log is sound.
  void drop(NodeId replica);
  void admit(NodeId replica);
  /// Takes away a replica's right to lead. With `end`, it is listed as truncated, and may still be elected as a last
  /// resort.
  void revoke_eligibility(NodeId replica, std::optional<LogEnd> end);
  void move_to(const std::vector<NodeId>& target);
  /// Makes `replica` the leader. It must be in sync.
  void hand_to(NodeId replica) { now_.leader = replica; }
  /// An unclean election, which happens only at an operator's request.
  void elect_unclean(NodeId replica);
  /// Starts a new leader epoch, so that the leader and the followers forget what they know of each other.
  void renew_leader_epoch() { renewed_ = true; }
  /// Raises the partition epoch even if nothing else changes, which ends a leader's wait for an answer.
  void touch() { touched_ = true; }

  /// Whether a replica may have all committed records, as far as the metadata knows.
  [[nodiscard]] bool may_be_complete(NodeId replica) const;

  /// Ends a move that is complete, and finds a leader if there is none. Nothing if all is as it was.
  std::optional<PartitionInfo> finish(ElectionContext& election);

 private:
  void end_move();
  void elect(ElectionContext& election);
  [[nodiscard]] std::optional<NodeId> best_outside_the_set(const ElectionContext& election) const;
  void forget_claims(NodeId replica);

  const PartitionInfo& before_;
  const ConfigOverrides& config_;
  PartitionInfo now_;
  bool renewed_ = false;
  bool touched_ = false;
};

}  // namespace controller
