#pragma once

#include <map>
#include <optional>
#include <random>
#include <set>

#include "base/clock.h"
#include "controller/raft/log.h"
#include "controller/raft/types.h"

namespace controller::raft {

struct Options {
  NodeId self;
  base::Millis heartbeat_interval{50};
  base::Millis election_timeout{300};  ///< Each wait is drawn from between this and twice this.
  size_t max_append_bytes = 1 << 20;
  uint64_t seed = 0;
};

/// | Role         | Becomes      | When                                                    |
/// |--------------|--------------|---------------------------------------------------------|
/// | any but lead | PreCandidate | no leader is heard for an election timeout              |
/// | PreCandidate | Candidate    | a majority would vote for it                            |
/// | Candidate    | Leader       | a majority has voted for it                             |
/// | Leader       | Follower     | no majority is heard for an election timeout            |
/// | any          | Follower     | it sees a later term, or a leader of its own term       |
enum class Role { kFollower, kPreCandidate, kCandidate, kLeader };

/// One node of Raft, with pre-vote and check-quorum, and with no I/O or clock. After any input the driver calls
/// take_effects(), makes their write durable, calls persisted(), and then carries out the rest. Inputs may go on
/// meanwhile, but the next take_effects() waits for all of that.
class Raft {
 public:
  Raft(Options options, DurableState state, base::Instant now);

  /// Due at next_deadline().
  void tick(base::Instant now);
  void receive(Message message, base::Instant now);
  /// Nothing unless this node leads. The command has taken effect once an entry with this id is committed.
  std::optional<EntryId> propose(std::string command);
  /// Drops the entries up to `applied`, given the state machine's state after that entry.
  void compact(Index applied, std::string state);

  [[nodiscard]] Effects take_effects();
  void persisted();

  /// Nothing for a leader that is the only voter.
  [[nodiscard]] std::optional<base::Instant> next_deadline() const;
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] Term term() const { return ballot_.term; }
  [[nodiscard]] std::optional<NodeId> leader() const { return leader_; }
  [[nodiscard]] Index commit_index() const { return commit_; }
  [[nodiscard]] const Log& log() const { return log_; }

 private:
  /// What a leader knows of one follower.
  struct Progress {
    Index next;
    Index match;
    bool awaiting_reply = false;
    bool heard = false;  ///< Since the last quorum check.
  };

  [[nodiscard]] const std::vector<NodeId>& voters() const { return log_.snapshot().voters; }
  [[nodiscard]] bool is_voter(NodeId node) const;
  [[nodiscard]] size_t majority() const { return voters().size() / 2 + 1; }
  void send(NodeId to, Term term, Message::Body body);
  bool admit(const Message& message);

  // election.cpp
  void become_follower(Term term, std::optional<NodeId> leader);
  void campaign(Role role);
  void count_vote(NodeId voter);
  void become_leader();
  void check_quorum();
  void restart_election_timer();
  [[nodiscard]] bool leader_is_alive() const;
  void handle(const Message& message, const RequestVote& request);
  void handle(const Message& message, const VoteReply& reply);

  // replication.cpp
  void replicate(NodeId follower);
  void advance_commit();
  void follow(NodeId leader);
  void handle(const Message& message, AppendEntries& request);
  void handle(const Message& message, InstallSnapshot& request);
  void handle(const Message& message, const AppendReply& reply);

  Options options_;
  std::mt19937_64 random_;
  base::Instant now_;
  Ballot ballot_;
  Ballot written_ballot_;
  Log log_;
  EntryId being_written_;  ///< The log's end as of the last take_effects().
  EntryId durable_;
  Index commit_;
  Index delivered_;  ///< Handed to the state machine so far.
  bool restore_due_ = true;

  Role role_ = Role::kFollower;
  std::optional<NodeId> leader_;
  base::Instant leader_heard_at_;
  base::Instant election_deadline_;  ///< For a leader, the next quorum check.
  base::Instant heartbeat_deadline_;
  std::set<NodeId> votes_;
  std::map<NodeId, Progress> followers_;
  std::vector<Message> outbox_;
};

}  // namespace controller::raft
