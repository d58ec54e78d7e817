#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "broker/replication/messages.h"
#include "broker/replication/replicas.h"

namespace broker {

/// A broker's sessions with the followers of the partitions that it leads.
class Supplier {
 public:
  using Send = std::function<void(NodeId follower, Supply)>;
  /// Called with each partition of which a follower has told something new.
  using Heard = std::function<void(Partition&)>;

  Supplier(Replicas& replicas, const controller::Metadata& metadata, int64_t broker_epoch, Send send, Heard heard)
      : replicas_(replicas),
        metadata_(metadata),
        broker_epoch_(broker_epoch),
        send_(std::move(send)),
        heard_(std::move(heard)) {}

  void receive(NodeId follower, const Pull& pull);
  /// Tells a partition where its followers stand, and looks for what to send them.
  void offer(Partition& partition);
  /// Goes over all that a follower follows, since its state in the metadata has changed.
  void reconsider(NodeId follower);
  /// Supplies the followers that have asked, and have something due.
  void send(base::Instant now);
  void tick(base::Instant now);

  /// Has every follower speak again, and gives the number by which to tell that it has.
  uint64_t probe();
  /// Whether the follower has said, since that probe, that it still follows this leader.
  [[nodiscard]] bool still_follows(NodeId follower, const Partition& partition, uint64_t probe) const;

 private:
  /// One partition in a session.
  struct GroupLease {
    Position position;
    Offset told_start = kNoOffset;
    Offset told_high_watermark = kNoOffset;
    /// A move is throttled up to where the log ended when it began, so that it ends however fast the log grows.
    std::optional<Offset> backlog_end;
    bool queued = false;
    bool waited = false;  ///< For a tick, with news that was not urgent.
  };

  struct Session {
    SessionId id;
    uint64_t sequence = 0;  ///< Of the next Pull.
    uint64_t supplies_sent = 0;
    bool asked = false;  ///< It has seen every Supply.
    base::Instant sent_at;
    uint64_t probe_sent = 0;
    uint64_t probe_answered = 0;
    std::map<PartitionKey, GroupLease> seats;
    std::deque<PartitionKey> queue;   ///< Those that may have something urgent.
    std::set<PartitionKey> deferred;  ///< Those that can wait for the next tick.
    bool overdue = false;
  };

  static void enqueue(Session& session, PartitionKey key, GroupLease& lease);
  void supply(NodeId follower, Session& session, base::Instant now);
  std::optional<Delivery> prepare(NodeId follower, Session& session, PartitionKey key, GroupLease& lease);

  Replicas& replicas_;
  const controller::Metadata& metadata_;
  int64_t broker_epoch_;
  Send send_;
  Heard heard_;
  std::map<NodeId, Session> sessions_;
  uint64_t probes_ = 0;
  int64_t copy_allowance_ = 0;  ///< The bytes that moves may be sent now.
  base::Instant ticked_at_;
};

}  // namespace broker
