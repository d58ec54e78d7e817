#include <utility>

#include "controller/raft/raft.h"

namespace controller::raft {

void Raft::become_follower(Term term, std::optional<NodeId> leader) {
  if (term > ballot_.term) ballot_ = {term, std::nullopt};
  if (role_ == Role::kLeader) restart_election_timer();
  role_ = Role::kFollower;
  leader_ = leader;
  followers_.clear();
}

void Raft::campaign(Role role) {
  const bool pre_vote = role == Role::kPreCandidate;
  const Term next = term() + 1;
  role_ = role;
  leader_.reset();
  votes_.clear();
  restart_election_timer();
  if (!pre_vote) ballot_ = {next, options_.self};
  for (const NodeId voter : voters()) {
    if (voter != options_.self) send(voter, next, RequestVote{pre_vote, log_.last()});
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
  election_deadline_ = now_ + options_.election_timeout;
  heartbeat_deadline_ = now_ + options_.heartbeat_interval;
  for (const NodeId voter : voters()) {
    if (voter != options_.self) followers_[voter] = {.next = log_.last().index + 1};
  }
  // Entries of earlier terms commit only behind one of this term.
  propose({});
}

void Raft::check_quorum() {
  size_t heard = 1;
  for (auto& [follower, progress] : followers_) heard += std::exchange(progress.heard, false) ? 1 : 0;
  election_deadline_ = now_ + options_.election_timeout;
  if (heard < majority()) become_follower(term(), std::nullopt);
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
      request.pre_vote ? message.term > term() : ballot_.voted_for.value_or(message.from) == message.from;
  const bool granted = free_to_vote && request.last >= log_.last();
  if (granted && !request.pre_vote) {
    ballot_.voted_for = message.from;
    restart_election_timer();
  }
  send(message.from, granted ? message.term : term(), VoteReply{request.pre_vote, granted});
}

void Raft::handle(const Message& message, const VoteReply& reply) {
  const bool awaited =
      reply.pre_vote ? role_ == Role::kPreCandidate && message.term == term() + 1 : role_ == Role::kCandidate;
  if (awaited && reply.granted && is_voter(message.from)) count_vote(message.from);
}

}  // namespace controller::raft
