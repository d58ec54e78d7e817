#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>

#include "controller/controller.h"
#include "controller/messages.h"
#include "controller/quorum.h"

namespace controller {

/// Tracks the nodes' heartbeats. On the active controller it also sends them the metadata, fences brokers that fall
/// silent, restores preferred leaders, retires drained brokers, and completes upgrades. Safety does not depend on its
/// clock: fencing a healthy broker only moves its partitions.
class HeartbeatManager {
 public:
  using SendUpdate = std::function<void(const std::string& address, Update)>;

  static constexpr base::Millis kSessionTimeout{2000};

  HeartbeatManager(Controller& controller, Quorum& quorum, SendUpdate send)
      : controller_(controller), quorum_(quorum), send_(std::move(send)) {}

  void tick();
  /// `protocol` is the newest version that the sender speaks.
  void hear(const Peer& sender, uint16_t protocol, const Heartbeat& heartbeat);
  /// A connection from the node has closed, which is what a killed process looks like.
  void suspect(NodeId node);
  /// Call after each entry that the controller applies.
  void publish();

  /// Calls `done` once every live broker has the metadata as it is now, or a timeout has passed.
  void when_published(std::function<void()> done);
  /// Decides a registration, within a change.
  Decided<> admit(Proposal& proposal, const Register& request);

 private:
  /// One process of a node.
  struct Session {
    Peer peer;
    Heartbeat last;
    base::Instant first_heard_at;  ///< Since the session last expired.
    base::Instant expires_at;
    raft::Index sent;
    base::Instant resend_at;
    raft::Index goal;  ///< The index that it must reach, which was set at `goal_at`.
    base::Instant goal_at;
    base::Instant stop_by;
    uint16_t protocol = 0;
  };

  struct Publication {
    raft::Index index;
    base::Instant deadline;
    std::function<void()> done;
  };

  /// Whether this controller is the active one. It also handles having just become so.
  bool check_active();
  Session& session_of(const BrokerInfo& broker);
  bool is_healthy(const BrokerInfo& broker);
  bool may_stop(const BrokerInfo& broker);
  void feed(Session& session, bool even_if_empty);
  void upkeep();
  void decide_upkeep(Proposal& proposal);
  void raise_protocol(Proposal& proposal);
  void demote_drained_voters();
  void finish_publications();

  Controller& controller_;
  Quorum& quorum_;
  SendUpdate send_;
  std::map<Uuid, Session> sessions_;
  std::list<Publication> publications_;
  raft::Term term_;
  QuorumView view_;
  base::Instant next_restore_;
  bool upkeep_running_ = false;
};

}  // namespace controller
