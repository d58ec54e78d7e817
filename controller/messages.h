#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "controller/metadata/proposal.h"
#include "controller/raft/types.h"

/// What nodes and controllers say to each other, besides Raft. Any message may be lost, late or repeated.
namespace controller {

/// Who sent a message, and where other nodes reach it.
struct Peer {
  NodeId id;
  std::string address;
  void fields(auto& io) { io(id, address); }
};

/// Sent by a controller that knows no leader. Founders discover each other through it, and a leader discovers new
/// controllers.
struct Hello {
  Uuid disk;
  bool blank = false;  ///< Its log is empty.
  void fields(auto& io) { io(disk, blank); }
};

/// A non-leader's answer to a node that looks for the leader.
struct ControllerRedirect {
  std::vector<std::string> controllers;
  void fields(auto& io) { io(controllers); }
};

/// From every node to every controller, so that a new leader already knows who is silent. The leader answers.
struct Heartbeat {
  Uuid process;
  raft::Index applied;
  bool lost = false;     ///< The sender is not hearing from a leader.
  bool leaving = false;  ///< It wants to exit.
  bool receipt = false;  ///< It only confirms an update, and needs no answer.
  uint64_t bytes_to_copy = 0;
  void fields(auto& io) { io(process, applied, lost, leaving, receipt, bytes_to_copy); }
};

/// The quorum as its leader sees it.
struct QuorumView {
  raft::Term term;
  raft::Members members;
  std::vector<NodeId> silent;
  uint64_t bytes_to_copy = 0;  ///< What all reassignments have left to copy.
  void fields(auto& io) { io(term, members, silent, bytes_to_copy); }
};

/// Committed metadata, from the leader.
struct Update {
  QuorumView quorum;
  raft::Index after;                    ///< The index that `commands` follow.
  std::optional<std::string> snapshot;  ///< The state at that index, for a node that is too far behind.
  std::vector<std::string> commands;
  void fields(auto& io) { io(quorum, after, snapshot, commands); }
};

struct Register {
  BrokerInfo broker;  ///< With the epoch of the registration that this one replaces, or 0.
  std::vector<LogDefect> defects;
  void fields(auto& io) { io(broker, broker.status, defects); }
};

struct ChangeInSync {
  std::vector<InSyncChange> changes;
  void fields(auto& io) { io(changes); }
};

struct WithdrawReplica {
  NodeId broker;
  PartitionKey key;
  LeaderEpoch epoch;
  void fields(auto& io) { io(broker, key, epoch); }
};

/// Answered with the first id, as eight bytes.
struct ReserveProducerIds {
  static constexpr int64_t kCount = 1000;
  void fields(auto& /*io*/) {}
};

/// Creates, with the defaults, those of the topics that do not exist.
struct EnsureTopics {
  std::vector<std::string> names;
  void fields(auto& io) { io(names); }
};

/// A client's request to change the metadata, as it came. Answered with the response.
struct Forward {
  std::string request;
  std::optional<Caller> caller;  ///< Nothing while authentication is off.
  void fields(auto& io) { io(request, caller); }
};

struct Rebalance {
  std::optional<int32_t> replicas;
  int64_t copy_rate = Metadata::kDefaultCopyRate;
  void fields(auto& io) { io(replicas, copy_rate); }
};

struct Decommission {
  NodeId node;
  int64_t copy_rate = Metadata::kDefaultCopyRate;
  void fields(auto& io) { io(node, copy_rate); }
};

struct SetVoter {
  NodeId node;
  bool votes = false;
  void fields(auto& io) { io(node, votes); }
};

struct AcceptLoss {
  NodeId node;
  std::optional<std::string> topic;
  void fields(auto& io) { io(node, topic); }
};

struct EditUser {
  enum class Action : uint8_t { kCreate, kAlter, kRemove };

  Action action = Action::kCreate;
  std::string name;
  std::optional<Role> role;
  std::vector<base::ScramCredential> credentials;  ///< If there are any, they replace all that it has.
  void fields(auto& io) { io(action, name, role, credentials); }
};

struct EditAcls {
  std::vector<Acl> acls;
  bool hold = true;
  void fields(auto& io) { io(acls, hold); }
};

/// To the leader. All but Forward may be repeated without harm.
struct Request {
  using Body = std::variant<Register, ChangeInSync, WithdrawReplica, ReserveProducerIds, EnsureTopics, Forward,
                            Rebalance, Decommission, SetVoter, AcceptLoss, EditUser, EditAcls>;
  uint64_t id = 0;
  Body body;
  void fields(auto& io) { io(id, body); }
};

struct Reply {
  uint64_t id = 0;
  raft::Index applied;  ///< The metadata shows the outcome from here on.
  std::optional<Refusal> refusal;
  std::string payload;
  void fields(auto& io) { io(id, applied, refusal, payload); }
};

}  // namespace controller
