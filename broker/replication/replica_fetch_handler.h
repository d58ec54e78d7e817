#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "broker/replication/messages.h"
#include "broker/replication/replicas.h"

namespace broker {

/// The leader's side of replication: a broker's fetch sessions with the followers of the partitions that it leads.
class ReplicaFetchHandler {
 public:
  using Send = std::function<void(NodeId follower, ReplicaFetchResponse)>;
  /// Called with each partition for which a follower has reported a new position.
  using OnFollowerUpdate = std::function<void(Partition&)>;

  ReplicaFetchHandler(Replicas& replicas, const controller::Metadata& metadata, int64_t broker_epoch, Send send,
                      OnFollowerUpdate on_follower_update)
      : replicas_(replicas),
        metadata_(metadata),
        broker_epoch_(broker_epoch),
        send_(std::move(send)),
        on_follower_update_(std::move(on_follower_update)) {}

  void receive(NodeId follower, const ReplicaFetchRequest& request);
  /// Passes the followers' positions to the partition, and queues it for their next responses.
  void offer(Partition& partition);
  /// Re-examines every partition that a follower fetches. Call when its state in the metadata has changed.
  void reconsider(NodeId follower);
  /// Responds to the followers that have a request outstanding and something to receive.
  void send(base::Instant now);
  void tick(base::Instant now);

  /// Makes every follower send a new request. Gives the probe's number, for still_follows().
  uint64_t probe();
  /// Whether the follower has said, since that probe, that it still follows this leader.
  [[nodiscard]] bool still_follows(NodeId follower, const Partition& partition, uint64_t probe) const;

 private:
  /// One partition in a session.
  struct CachedPartition {
    FetchPosition position;
    Offset sent_start = kNoOffset;
    Offset sent_high_watermark = kNoOffset;
    /// A reassignment is throttled only up to the log end at its start, so that it finishes however fast the log grows.
    std::optional<Offset> backlog_end;
    bool queued = false;
    bool waited = false;  ///< A change that was not urgent has waited for a tick.
  };

  struct Session {
    SessionId id;
    uint64_t sequence = 0;  ///< Of the next ReplicaFetchRequest.
    uint64_t responses_sent = 0;
    bool may_respond = false;  ///< The follower has acknowledged every response.
    base::Instant sent_at;
    uint64_t probe_sent = 0;
    uint64_t probe_answered = 0;
    std::map<PartitionKey, CachedPartition> partitions;
    std::deque<PartitionKey> queue;   ///< Partitions that may have something urgent to send.
    std::set<PartitionKey> deferred;  ///< Partitions that can wait for the next tick.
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
  int64_t copy_allowance_ = 0;  ///< The bytes that reassignments may be sent now.
  base::Instant ticked_at_;
};

}  // namespace broker
