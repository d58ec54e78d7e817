#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "broker/replication/messages.h"
#include "broker/replication/replicas.h"

namespace broker {

/// A broker's sessions with the followers of the partitions that it leads.
class ReplicaFetchHandler {
 public:
  using Send = std::function<void(NodeId follower, ReplicaFetchResponse)>;
  /// Called with each partition of which a follower has told something new.
  using OnFollowerUpdate = std::function<void(Partition&)>;

  ReplicaFetchHandler(Replicas& replicas, const controller::Metadata& metadata, int64_t broker_epoch, Send send,
                      OnFollowerUpdate on_follower_update)
      : replicas_(replicas),
        metadata_(metadata),
        broker_epoch_(broker_epoch),
        send_(std::move(send)),
        on_follower_update_(std::move(on_follower_update)) {}

  void receive(NodeId follower, const ReplicaFetchRequest& request);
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
  struct CachedPartition {
    FetchPosition position;
    Offset sent_start = kNoOffset;
    Offset sent_high_watermark = kNoOffset;
    /// A move is throttled up to where the log ended when it began, so that it ends however fast the log grows.
    std::optional<Offset> backlog_end;
    bool queued = false;
    bool waited = false;  ///< For a tick, with news that was not urgent.
  };

  struct Session {
    SessionId id;
    uint64_t sequence = 0;  ///< Of the next ReplicaFetchRequest.
    uint64_t responses_sent = 0;
    bool may_respond = false;  ///< It has seen every ReplicaFetchResponse.
    base::Instant sent_at;
    uint64_t probe_sent = 0;
    uint64_t probe_answered = 0;
    std::map<PartitionKey, CachedPartition> partitions;
    std::deque<PartitionKey> queue;   ///< Those that may have something urgent.
    std::set<PartitionKey> deferred;  ///< Those that can wait for the next tick.
    bool overdue = false;
  };

  static void enqueue(Session& session, PartitionKey key, CachedPartition& cached);
  void respond(NodeId follower, Session& session, base::Instant now);
  std::optional<FetchedPartition> prepare(NodeId follower, Session& session, PartitionKey key, CachedPartition& cached);

  Replicas& replicas_;
  const controller::Metadata& metadata_;
  int64_t broker_epoch_;
  Send send_;
  OnFollowerUpdate on_follower_update_;
  std::map<NodeId, Session> sessions_;
  uint64_t probes_ = 0;
  int64_t copy_allowance_ = 0;  ///< The bytes that moves may be sent now.
  base::Instant ticked_at_;
};

}  // namespace broker
