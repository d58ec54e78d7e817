#pragma once

#include <functional>
#include <map>
#include <set>

#include "broker/replication/messages.h"
#include "broker/replication/replicas.h"

namespace broker {

/// The follower's side of replication: a broker's fetch sessions with the leaders of the partitions that it follows.
class ReplicaFetcher {
 public:
  using Send = std::function<void(NodeId leader, ReplicaFetchRequest)>;

  ReplicaFetcher(Replicas& replicas, const controller::Metadata& metadata, int64_t broker_epoch, Send send)
      : replicas_(replicas), metadata_(metadata), broker_epoch_(broker_epoch), send_(std::move(send)) {}

  /// Records the partition's current fetch position and leader.
  void update(const Partition& partition);
  void receive(NodeId leader, const ReplicaFetchResponse& response, base::Instant now);
  /// Sends a request to each leader whose partitions have changed, or whose response needs acknowledging.
  void send(base::Instant now);
  /// Restarts the sessions that have gone silent.
  void tick(base::Instant now);

 private:
  struct Session {
    SessionId id;
    uint64_t sequence = 0;  ///< Of the next ReplicaFetchRequest.
    uint64_t responses_seen = 0;
    base::Instant heard_at;
    base::Instant begun_at;
    std::map<PartitionKey, FetchPosition> positions;
    std::set<PartitionKey> unreported;
  };

  void begin(NodeId leader, Session& session, base::Instant now);

  Replicas& replicas_;
  const controller::Metadata& metadata_;
  int64_t broker_epoch_;
  Send send_;
  std::map<NodeId, Session> sessions_;
  std::map<PartitionKey, NodeId> leaders_;
  std::set<NodeId> requests_due_;  ///< The leaders that must be sent a request.
  uint64_t sessions_begun_ = 0;
};

}  // namespace broker
