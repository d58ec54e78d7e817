#pragma once

#include <optional>
#include <vector>

#include "base/clock.h"
#include "broker/ids.h"
#include "controller/metadata/proposal.h"

namespace broker {

/// What a partition's leader knows of its followers in one leader epoch, with no I/O or clock. It works out how far
/// the log is committed, and who should join or leave the in-sync set.
class Followers {
 public:
  /// A follower leaves the in-sync set if it takes longer than this to reach an earlier log end of the leader.
  static constexpr base::Seconds kLongestLag{4};

  /// The leader's own offsets.
  struct LeaderOffsets {
    Offset epoch_start;
    Offset high_watermark;
    Offset durable;
    Offset end;
  };

  explicit Followers(NodeId self) : self_(self) {}

  /// Records that the follower's log matches the leader's, and is on its disk, up to `durable`.
  void update(NodeId id, int64_t broker_epoch, Offset durable);

  /// The offset below which all counted() followers and the leader have the records on disk.
  [[nodiscard]] Offset replicated(const controller::PartitionInfo& info, Offset own_durable) const;
  /// The followers that are in the in-sync set, or that a pending change may already have added.
  [[nodiscard]] std::vector<NodeId> counted(const controller::PartitionInfo& info) const;
  [[nodiscard]] Offset durable_of(NodeId id) const;

  /// Call after every change, and periodically while is_waiting(). Gives the change to request from the controller, and
  /// repeats it every second until a new partition epoch shows that the controller has answered.
  std::optional<controller::InSyncChange> review(const controller::PartitionInfo& info, const LeaderOffsets& offsets,
                                                 const controller::Metadata& metadata, base::Instant now);
  /// For a leader that cannot write: the next review() asks to remove it from the in-sync set.
  void resign() { resigning_ = true; }
  [[nodiscard]] bool is_waiting() const;

 private:
  struct Follower {
    NodeId id;
    int64_t broker_epoch = 0;
    Offset durable = kNoOffset;
    Offset goal = kNoOffset;  ///< Where the leader's log ended at `goal_at`.
    base::Instant goal_at;
    /// Under a steady load, a follower outside the in-sync set is always slightly behind and could never join. So once
    /// it is close, the high watermark waits for it until this time.
    std::optional<base::Instant> awaited_until;
  };

  Follower& follower(NodeId id);
  [[nodiscard]] bool is_asking(const controller::PartitionInfo& info) const {
    return pending_change_ && pending_change_->partition_epoch == info.partition_epoch;
  }

  NodeId self_;
  std::vector<Follower> followers_;
  std::optional<controller::InSyncChange> pending_change_;
  base::Instant asked_at_;
  bool resigning_ = false;
};

}  // namespace broker
