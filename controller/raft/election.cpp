#include <utility>

#include "controller/raft/raft.h"

namespace controller::raft {

void Raft::become_follower(Term term, std::optional<NodeId> leader) {
  if (term > hard_state_.term) hard_state_ = {term, std::nullopt};
  if (role_ == Role::kLeader) restart_election_timer();
  role_ = Role::kFollower;
  leader_ = leader;
  followers_.clear();
  successor_.reset();
}

void Raft::campaign(Role role, bool invited) {
  const bool pre_vote = role == Role::kPreCandidate;
  const Term next = term() + 1;
  role_ = role;
  leader_.reset();
  votes_.clear();
  restart_election_timer();
  if (!pre_vote) hard_state_ = {next, options_.self};
  for (const Member& member : members()) {
    if (member.votes() && member.id != options_.self) {
      send(member.id, member.disk, next, RequestVote{pre_vote, log_.last(), invited});
    }
  }
  count_vote(options_.self);
}

void Raft::count_vote(NodeId voter) {
  votes_.insert(voter);
  if (votes_.size() < majority()) return;
  if (role_ == Role::kPreCandidate) {
    campaign(Role::kCandidate);
  } else {
    become_leader();
  }
}

void Raft::become_leader() {
  role_ = Role::kLeader;
  leader_ = options_.self;
  heartbeat_deadline_ = now_ + options_.heartbeat_interval;
  track_members();
  // Entries of earlier terms commit only behind an entry of this term, so a new leader appends one. That entry lists
  // the members, since the founders that a node assumes are in no log. A node that has never been in a cluster lists
  // none, because its disk has no id yet.
  const bool alone = members().size() == 1 && options_.disk == Uuid();
  log_.put({{term(), log_.last().index + 1}, {}, alone ? Members() : members()});
  for (const auto& [follower, progress] : followers_) replicate(follower);
}

void Raft::check_quorum() {
  const size_t heard = std::ranges::count_if(members(), [this](const Member& member) {
    return member.votes() && silence_of(member.id) < 2 * options_.election_timeout;
  });
  if (heard < majority()) become_follower(term(), std::nullopt);
}

void Raft::suspect(NodeId node, base::Instant now) {
  now_ = now;
  if (const auto found = followers_.find(node); found != followers_.end()) {
    // The node gets a few heartbeat intervals to show that it is alive.
    base::Instant& heard_at = found->second.heard_at;
    heard_at = std::min(heard_at, now - 2 * options_.election_timeout + 4 * options_.heartbeat_interval);
  } else if (role_ == Role::kFollower && leader_ == node) {
    leader_.reset();
    const auto spread = static_cast<uint64_t>(options_.election_timeout.count() / 2);
    election_deadline_ = std::min(election_deadline_, now + base::Millis(random_() % spread));
  }
}

void Raft::restart_election_timer() {
  const auto spread = static_cast<uint64_t>(options_.election_timeout.count());
  election_deadline_ = now_ + options_.election_timeout + base::Millis(random_() % spread);
}

bool Raft::leader_is_alive() const {
  return role_ == Role::kLeader || (leader_ && now_ < leader_heard_at_ + options_.election_timeout);
}

void Raft::handle(const Message& message, const RequestVote& request) {
  const bool free_to_vote =
      request.pre_vote ? message.term > term() : hard_state_.voted_for.value_or(message.from) == message.from;
  const bool granted = free_to_vote && request.last >= log_.last();
  if (granted && !request.pre_vote) {
    hard_state_.voted_for = message.from;
    restart_election_timer();
  }
  answer(message, granted ? message.term : term(), VoteReply{request.pre_vote, granted});
}

void Raft::handle(const Message& message, const VoteReply& reply) {
  const bool awaited =
      reply.pre_vote ? role_ == Role::kPreCandidate && message.term == term() + 1 : role_ == Role::kCandidate;
  if (awaited && reply.granted && is_voter(message.from, message.from_disk)) count_vote(message.from);
}

}  // namespace controller::raft
