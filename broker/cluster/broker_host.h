#pragma once

#include <memory>
#include <optional>

#include "broker/cluster/member_options.h"
#include "broker/fetch/session_cache.h"
#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"
#include "broker/producer_ids.h"
#include "broker/replication/replicator.h"
#include "broker/transactions/coordinator.h"
#include "broker/transactions/participant.h"

namespace broker {

/// The broker role of a node: it registers with the controller, and then keeps its replicas, groups and transactions in
/// step with the metadata. A node that is not a broker also has a BrokerHost, but uses only its ControllerLink.
class BrokerHost {
 public:
  struct Listener {
    std::function<void(bool)> ready;
    std::function<void()> disk_failed;
    /// The node must stop: for an error, or because it has been decommissioned.
    std::function<void(base::Result<>)> ended;
  };

  BrokerHost(const MemberOptions& options, base::Scheduler& scheduler, base::Disk& disk, Messenger& messenger,
             ClusterId& cluster, FoundLogs found, Listener listener);

  void start() { tick(); }
  void receive(Envelope& envelope);
  /// Calls `done` once this broker's partitions have other leaders, or it is clear that they will not get any.
  void leave(base::Scheduler::Task done);
  /// Calls `done` once every log is durable.
  void close(const base::Scheduler::Task& done);

  /// Null until clients can be served.
  [[nodiscard]] Services* services() { return services_ ? &*services_ : nullptr; }
  [[nodiscard]] ControllerLink& link() { return link_; }

 private:
  void tick();
  void maintain();
  void follow(std::span<const controller::Record> records);
  void updated();
  void register_self();
  void open(int64_t broker_epoch);
  void refresh_coordinators();
  void send(NodeId broker, TransactionMessage message);
  void receive(NodeId sender, const TransactionMessage& message);
  void ensure_offsets_topic();
  void check_left();
  void record_held_logs(base::Scheduler::Task done);
  void end(base::Result<> outcome);

  const MemberOptions& options_;
  base::Scheduler& scheduler_;
  base::Disk& disk_;
  Messenger& messenger_;
  ClusterId& cluster_;
  FoundLogs found_;
  Listener listener_;
  std::mt19937_64 random_;
  Uuid process_;
  ControllerLink link_;

  std::optional<Replicas> replicas_;
  std::optional<Replicator> replicator_;
  std::optional<GroupCoordinator> groups_;
  ProducerIds producer_ids_{link_};
  std::optional<TransactionHost> transaction_host_;
  std::optional<TransactionCoordinator> transactions_;
  std::optional<TransactionParticipant> participant_;
  FetchSessionCache fetch_sessions_{options_.seed + 2};
  std::optional<Services> services_;

  std::unique_ptr<base::Scheduler::Timer> ticker_;
  std::unique_ptr<base::Scheduler::Timer> maintenance_;
  std::optional<std::vector<PartitionKey>> held_;  ///< What is on the disk, if that is known.
  bool asking_ = false;
  base::Instant ask_again_at_;
  std::optional<base::Instant> refused_since_;
  base::Instant next_warning_;
  base::Scheduler::Task left_;
  base::Instant leaving_since_;
  bool ended_ = false;
};

}  // namespace broker
