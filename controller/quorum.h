#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/controller.h"
#include "controller/messages.h"

namespace controller {

struct QuorumOptions {
  std::string address;
  /// The nodes with which a node with an empty log may found a cluster. Empty if it may only join one.
  std::vector<Peer> founders;
  std::vector<std::string> seeds;  ///< Where to look for the others.
};

/// The warning about an even number of voters. Nothing for an odd number.
std::optional<std::string> even_voters_warning(size_t voters);

/// Decides who is in the quorum: it founds or joins one, and on the leader it admits, promotes and replaces members.
class Quorum {
 public:
  using SayHello = std::function<void(const std::string& address, Hello)>;

  /// Controllers that join beyond this number only observe, until an operator makes them vote.
  static constexpr size_t kMaxAutomaticVoters = 5;

  Quorum(QuorumOptions options, Controller& controller, SayHello say_hello);

  void tick();
  void hear(const Peer& sender, const Hello& hello);
  void hear(const ControllerRedirect& redirect) { redirected_to_ = redirect.controllers; }
  /// There is a cluster already, so this node must not found another.
  void never_found();

  /// For the active controller. Repeat it until it succeeds: a leader transfers its leadership before it loses its
  /// vote.
  Decided<> set_voter(NodeId node, bool votes);
  [[nodiscard]] std::vector<NodeId> silent_members() const;

 private:
  struct Newcomer {
    std::string address;
    Hello hello;
  };

  void seek_leader();
  void try_founding();
  void admit(NodeId id, const Newcomer& newcomer);
  void maintain_members();
  /// Replaces or adds one member, or with no `member`, removes it.
  void change(NodeId id, std::optional<raft::Member> member, std::string_view what);
  [[nodiscard]] bool has_majority_without(NodeId voter) const;

  QuorumOptions options_;
  Controller& controller_;
  const raft::Raft& raft_;
  SayHello say_hello_;
  std::vector<std::string> redirected_to_;
  std::map<NodeId, Newcomer> newcomers_;
  base::Instant started_at_;
  base::Instant next_hello_;
  size_t voters_ = 0;  ///< As of the last warning.
  base::Instant voters_since_;
};

}  // namespace controller
