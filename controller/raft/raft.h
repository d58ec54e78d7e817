#pragma once

#include <map>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "base/clock.h"
#include "controller/raft/log.h"
#include "controller/raft/types.h"

namespace controller::raft {

struct Options {
  NodeId self;
  Uuid disk;
  base::Millis heartbeat_interval{50};
  base::Millis election_timeout{300};  ///< Each wait is drawn from between this and twice this.
  size_t max_append_bytes = 1 << 20;
  uint64_t seed = 0;
};

/// | Role         | Becomes      | When                                                    |
/// |--------------|--------------|---------------------------------------------------------|
/// | any but lead | PreCandidate | no leader is heard for an election timeout              |
/// | PreCandidate | Candidate    | a majority would vote for it                            |
/// | Follower     | Candidate    | the leader hands over to it                             |
/// | Candidate    | Leader       | a majority has voted for it                             |
/// | Leader       | Follower     | no majority is heard for two election timeouts          |
/// | any          | Follower     | it sees a later term, or a leader of its own term       |
enum class Role { kFollower, kPreCandidate, kCandidate, kLeader };

/// One node of Raft, with pre-vote and check-quorum, and with no I/O or clock. After any input the driver calls
/// take_effects(), makes their write durable, calls persisted(), and then carries out the rest. Inputs may go on
/// meanwhile, but the next take_effects() waits for all of that.
class Raft {
 public:
  Raft(Options options, DurableState state, base::Instant now);

  /// Call at least once in each heartbeat interval, unless this node is the only member.
  void tick(base::Instant now);
  void receive(Message message, base::Instant now);
  /// A hint that `node` has died. It only shortens the wait before the node is treated as dead.
  void suspect(NodeId node, base::Instant now);
  /// Nothing unless this node leads. The command has taken effect once an entry with this id is committed.
  std::optional<EntryId> propose(std::string command);
  /// Drops the entries up to `applied`, given the state machine's state after that entry.
  void compact(Index applied, std::string state);

  /// Names the founders, while the log is empty. With none, this node waits for a leader to send it the log.
  void assume_members(Members members);
  /// Whether this node leads, and the last change of members is committed along with an entry of its term.
  [[nodiscard]] bool may_change_members() const;
  /// `members` may differ from the present ones in one voter, who is not this node.
  void change_members(Members members);
  /// Transfers leadership to the voter with the longest log. False if none answers. It gives up after an election
  /// timeout.
  bool transfer_leadership();
  /// From now on this node stands for no election.
  void retire() { retired_ = true; }

  [[nodiscard]] Effects take_effects();
  void persisted();
  /// The messages that need not wait for a write, so that a slow disk causes no election. It may be called at any time.
  [[nodiscard]] std::vector<Message> take_keepalives() { return std::exchange(keepalives_, {}); }

  [[nodiscard]] const Members& members() const { return log_.members(); }
  /// What a leader knows of a member: how long it has been silent, at most since it began to lead; whether it has
  /// answered lately; and whether it has all that is committed.
  [[nodiscard]] base::Millis silence_of(NodeId member) const;
  [[nodiscard]] bool answers(NodeId member) const;
  [[nodiscard]] bool is_caught_up(NodeId member) const;
  /// For a leader: the last entry that it knows the member to have.
  [[nodiscard]] Index stored_by(NodeId member) const;
  [[nodiscard]] bool is_transferring_leadership() const { return successor_.has_value(); }
  [[nodiscard]] bool leader_is_alive() const;
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] Term term() const { return hard_state_.term; }
  [[nodiscard]] std::optional<NodeId> leader() const { return leader_; }
  [[nodiscard]] Index commit_index() const { return commit_; }
  [[nodiscard]] const Log& log() const { return log_; }

 private:
  /// What a leader knows of one follower.
  struct Progress {
    Uuid disk;
    Index next;
    Index match;
    bool awaiting_reply = false;
    bool has_answered = false;
    base::Instant sent_at;
    base::Instant heard_at;
  };

  [[nodiscard]] bool is_voter(NodeId node, Uuid disk) const;
  [[nodiscard]] bool may_campaign() const { return !retired_ && is_voter(options_.self, options_.disk); }
  [[nodiscard]] size_t majority() const { return count_voters(members()) / 2 + 1; }
  void send(NodeId to, Uuid disk, Term term, Message::Body body);
  void answer(const Message& message, Term term, Message::Body body);
  bool admit(const Message& message);

  // election.cpp
  void become_follower(Term term, std::optional<NodeId> leader);
  void campaign(Role role, bool invited = false);
  void count_vote(NodeId voter);
  void become_leader();
  void check_quorum();
  void restart_election_timer();
  void handle(const Message& message, const RequestVote& request);
  void handle(const Message& message, const VoteReply& reply);

  // replication.cpp
  void replicate(NodeId follower);
  void advance_commit();
  void follow(NodeId leader);
  void handle(const Message& message, AppendEntries& request);
  void handle(const Message& message, InstallSnapshot& request);
  void handle(const Message& message, const AppendReply& reply);
  void handle(const Message& message, const Ping& ping);
  void handle(const Message& message, const Pong& pong);
  /// Null unless the sender is a follower of this node.
  Progress* hear(const Message& message);

  // membership.cpp
  void track_members();
  void invite_successor();
  void handle(const Message& message, const TimeoutNow& request);

  Options options_;
  std::mt19937_64 random_;
  base::Instant now_;
  HardState hard_state_;
  HardState written_hard_state_;
  Log log_;
  EntryId being_written_;  ///< The log's end as of the last take_effects().
  EntryId durable_;
  Index commit_;
  Index delivered_;  ///< Handed to the state machine so far.
  bool restore_due_ = true;

  Role role_ = Role::kFollower;
  std::optional<NodeId> leader_;
  base::Instant leader_heard_at_;
  base::Instant election_deadline_;  ///< For a leader, the end of its attempt to hand over.
  base::Instant heartbeat_deadline_;
  std::set<NodeId> votes_;
  std::map<NodeId, Progress> followers_;
  std::optional<NodeId> successor_;
  bool retired_ = false;
  std::vector<Message> outbox_;
  std::vector<Message> keepalives_;
};

}  // namespace controller::raft
