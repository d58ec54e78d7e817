#pragma once

#include <list>
#include <map>
#include <set>

#include "broker/cluster/controller_link.h"
#include "broker/replication/replica_fetch_handler.h"
#include "broker/replication/replica_fetcher.h"
#include "broker/replication/scrubber.h"
#include "controller/awake_clock.h"

namespace broker {

/// Exchanges the changes to a broker's replicated partitions with their leaders, their followers and the controller.
/// Its cost grows with the number of partitions that change, not with the total.
class Replicator {
 public:
  static constexpr base::Millis kTickInterval{200};

  Replicator(base::Scheduler& scheduler, Replicas& replicas, ControllerLink& link, Messenger& messenger,
             int64_t broker_epoch, base::Millis scrub_interval);

  /// For ReplicaHost::on_change.
  void changed(Partition& partition);
  void broker_changed(NodeId broker) { fetch_handler_.reconsider(broker); }
  void receive(const controller::Peer& sender, const ReplicaFetchRequest& request);
  void receive(const controller::Peer& sender, const ReplicaFetchResponse& response);
  void tick();

  /// Confirms that this broker still leads the partition, which a broker that is cut off cannot tell from its metadata.
  /// Calls `done` with true once all that the log holds now is committed, and no other leader can have committed
  /// anything before this call. Calls it with false if that is not known within `timeout`.
  void confirm(Partition& partition, base::Millis timeout, std::function<void(bool)> done);

  [[nodiscard]] uint64_t bytes_to_copy();

 private:
  struct Confirmation {
    std::shared_ptr<Partition> partition;
    LeaderEpoch epoch;
    Offset end;
    uint64_t probe = 0;
    base::Instant deadline;
    std::function<void(bool)> done;
  };

  void work_soon();
  void work();
  void look_at(Partition& partition, std::vector<controller::InSyncChange>& in_sync_changes);
  void withdraw(Partition& partition);
  void settle_confirmations();
  void send(NodeId broker, Message message);

  base::Scheduler& scheduler_;
  Replicas& replicas_;
  ControllerLink& link_;
  Messenger& messenger_;
  controller::AwakeClock clock_;
  ReplicaFetcher fetcher_;
  ReplicaFetchHandler fetch_handler_;
  Scrubber scrubber_;

  std::map<PartitionKey, std::shared_ptr<Partition>> changed_;
  std::set<PartitionKey> unsettled_;  ///< Partitions to review on every tick.
  std::set<PartitionKey> moving_;
  std::map<PartitionKey, base::Instant> withdrawing_;  ///< Each with the earliest time to ask the controller again.
  std::list<Confirmation> confirmations_;
  bool work_due_ = false;
};

}  // namespace broker
