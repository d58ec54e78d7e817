#pragma once

#include <map>
#include <memory>

#include "broker/cluster/messenger.h"
#include "controller/heartbeat_manager.h"

namespace broker {

/// The controller role of a node: it connects the Controller, its Quorum and its HeartbeatManager to the Messenger, and
/// answers other nodes' requests.
class ControllerHost {
 public:
  ControllerHost(base::Scheduler& scheduler, Messenger& messenger, std::unique_ptr<controller::Controller> controller,
                 controller::QuorumOptions options);

  void start();
  void receive(Envelope& envelope);
  void suspect(NodeId node);
  /// Transfers leadership to another voter, and calls `done` once that has succeeded or failed.
  void retire(base::Scheduler::Task done);

  [[nodiscard]] controller::Controller& controller() { return *controller_; }
  /// Called after each entry that is applied.
  std::function<void()> on_applied;

 private:
  using Finish = std::function<void(controller::Decided<std::string>)>;

  void tick();
  void route(controller::raft::Message message);
  void send_redirect(const controller::Peer& seeker);
  void serve(const controller::Peer& sender, controller::Request& request);
  /// Makes a metadata change that consists of one decision, and passes its outcome to `finish`.
  void decide(std::function<controller::Decided<>(controller::Proposal&)> decision, const Finish& finish);
  /// Wraps `finish` so that it runs once every broker knows of the change, since a client may turn to any broker as
  /// soon as it has the answer.
  Finish when_published(const Finish& finish);
  /// Whether a topic created now would get fewer replicas than one created in a moment.
  bool awaits_founders();

  void handle(controller::Register& request, const Finish& finish);
  void handle(controller::ChangeInSync& request, const Finish& finish);
  void handle(controller::WithdrawReplica& request, const Finish& finish);
  void handle(controller::ReserveProducerIds& request, const Finish& finish);
  void handle(controller::EnsureTopics& request, const Finish& finish);
  void handle(controller::Forward& request, const Finish& finish);
  void handle(controller::Rebalance& request, const Finish& finish);
  void handle(controller::Decommission& request, const Finish& finish);
  void handle(controller::SetVoter& request, const Finish& finish);
  void handle(controller::AcceptLoss& request, const Finish& finish);
  void handle(controller::EditUser& request, const Finish& finish);
  void handle(controller::EditAcls& request, const Finish& finish);

  base::Scheduler& scheduler_;
  Messenger& messenger_;
  std::unique_ptr<controller::Controller> controller_;
  controller::Quorum quorum_;
  controller::HeartbeatManager heartbeat_manager_;
  /// The address that each controller last sent from, by disk id. It can be newer than the address in the Raft log.
  std::map<Uuid, std::string> addresses_;
  std::unique_ptr<base::Scheduler::Timer> timer_;
  std::optional<base::Instant> active_since_;
  controller::raft::Term announced_;
  base::Scheduler::Task retired_;
  base::Instant retire_by_;
};

}  // namespace broker
