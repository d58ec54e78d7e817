#pragma once

#include <atomic>
#include <memory>

#include "base/storage/key_value_store.h"
#include "broker/cluster/broker_host.h"
#include "broker/cluster/controller_host.h"

namespace broker {

/// All that a node does, apart from its threads, sockets and files, so that a simulator can supply those. It has a
/// control side and a broker side, each with a scheduler, so that no load on the logs delays an election's timers.
class Member {
 public:
  struct Side {
    base::Scheduler& scheduler;
    Network* network = nullptr;  ///< Null for a standalone node.
  };

  /// Everything here must outlive the member, and no task of these schedulers may run after the member is gone.
  struct Environment {
    Side control;
    Side broker;
    base::Disk& disk;
    base::KeyValueStore* store = nullptr;  ///< Null for a node that is not a controller.
    /// These are called on either side.
    std::function<void()> on_ready;
    std::function<void(base::Result<>)> on_end;  ///< For an error, or because the node has been decommissioned.
  };

  /// Recovers the logs and the metadata, which blocks. The rest happens in tasks.
  static base::Result<std::unique_ptr<Member>> open(MemberOptions options, Environment environment);

  /// Call on the control side. Gives the sender's id, unless the message was rejected or the sender uses our own id.
  base::Result<std::optional<NodeId>> receive(std::string_view bytes);
  /// Call on the control side when a connection from the node has closed.
  void suspect(NodeId node);

  /// Call on the broker side. Transfers all of this node's leaderships, and then calls `done` on that side.
  void leave(const base::Scheduler::Task& done);
  /// Null until clients may be served. On the broker side.
  [[nodiscard]] Services* services() { return admitted_ ? broker_->services() : nullptr; }
  [[nodiscard]] BrokerHost& broker() { return *broker_; }
  /// Null if the node is not a controller. On the control side.
  [[nodiscard]] ControllerHost* controller() { return controller_ ? &*controller_ : nullptr; }

  /// Nothing if the node is ready. Thread-safe.
  [[nodiscard]] std::optional<std::string_view> why_not_ready() const;

  Member(MemberOptions options, Environment environment);

 private:
  base::Result<> recover();
  base::Result<> check_logs(const FoundLogs& found, const controller::Controller* controller);
  /// On any thread.
  void route(Envelope envelope);
  void dispatch(Envelope& envelope);
  std::optional<std::string> objection_to(const Envelope& envelope);
  void send_probes();
  void learn_cluster_id();

  MemberOptions options_;
  Environment environment_;
  ClusterId cluster_;
  Messenger control_messenger_;
  Messenger broker_messenger_;
  std::optional<ControllerHost> controller_;
  std::optional<BrokerHost> broker_;

  std::unique_ptr<base::Scheduler::Timer> probe_timer_;
  base::Instant started_at_;
  std::optional<std::string> rejection_;
  base::Instant rejected_at_;
  base::Instant next_warning_;
  bool confirmed_ = false;  ///< A node of this data folder's cluster has been heard from.
  std::atomic<bool> admitted_;
  std::atomic<bool> serving_ = false;
  std::atomic<bool> disk_failed_ = false;
};

}  // namespace broker
