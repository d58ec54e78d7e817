#include "controller/raft/raft.h"

#include <algorithm>
#include <utility>

#include "base/assert.h"

namespace controller::raft {

Raft::Raft(Options options, DurableState state, base::Instant now)
    : options_(options),
      random_(options.seed),
      now_(now),
      hard_state_(state.hard_state),
      written_hard_state_(state.hard_state),
      log_(std::move(state.snapshot), std::move(state.entries)),
      being_written_(log_.last()),
      durable_(log_.last()),
      commit_(log_.snapshot().last.index),
      delivered_(commit_) {
  restart_election_timer();
  if (may_campaign() && majority() == 1) campaign(Role::kPreCandidate);
}

void Raft::tick(base::Instant now) {
  now_ = now;
  if (role_ == Role::kLeader) check_quorum();
  if (now >= election_deadline_) {
    successor_.reset();
    if (role_ != Role::kLeader && may_campaign()) campaign(Role::kPreCandidate);
  }
  if (role_ == Role::kLeader && now >= heartbeat_deadline_) {
    heartbeat_deadline_ = now + options_.heartbeat_interval;
    for (const auto& [follower, progress] : followers_) {
      send(follower, progress.disk, term(), Ping{std::min(commit_, progress.match)});
    }
  }
}

void Raft::receive(Message message, base::Instant now) {
  now_ = now;
  if (message.to_disk == options_.disk && admit(message))
    std::visit([&](auto& body) { handle(message, body); }, message.body);
}

/// Applies the rules on terms that hold for every message. False if the message goes no further.
bool Raft::admit(const Message& message) {
  const auto* request = std::get_if<RequestVote>(&message.body);
  const auto* reply = std::get_if<VoteReply>(&message.body);
  if (message.term < term()) {
    // The reply tells a deposed leader, or a candidate that lags, of the later term.
    if (request != nullptr) {
      answer(message, term(), VoteReply{request->pre_vote, false});
    } else if (std::holds_alternative<Ping>(message.body)) {
      answer(message, term(), Pong{});
    }
    return false;
  }
  if (request != nullptr && !request->invited && leader_is_alive()) return false;
  const bool term_is_imagined =
      (request != nullptr && request->pre_vote) || (reply != nullptr && reply->pre_vote && reply->granted);
  if (message.term > term() && !term_is_imagined) become_follower(message.term, std::nullopt);
  return true;
}

std::optional<EntryId> Raft::propose(std::string command) {
  if (role_ != Role::kLeader) return std::nullopt;
  const EntryId id{term(), log_.last().index + 1};
  log_.put({id, std::move(command)});
  for (const auto& [follower, progress] : followers_) {
    if (!progress.awaiting_reply) replicate(follower);
  }
  return id;
}

void Raft::compact(Index applied, std::string state) {
  WT_ASSERT(applied <= delivered_);
  if (applied <= log_.snapshot().last.index) return;
  log_.adopt({{*log_.term_at(applied), applied}, log_.members_at(applied), std::move(state)});
}

Effects Raft::take_effects() {
  Effects effects{.write = log_.take_write(), .messages = std::exchange(outbox_, {})};
  for (Message& keepalive : take_keepalives()) effects.messages.push_back(std::move(keepalive));
  if (std::exchange(written_hard_state_, hard_state_) != hard_state_) effects.write.hard_state = hard_state_;
  being_written_ = log_.last();
  if (std::exchange(restore_due_, false)) {
    delivered_ = log_.snapshot().last.index;
    if (delivered_ > Index(0)) effects.restore = log_.snapshot();
  }
  effects.committed = log_.slice(delivered_ + 1, commit_);
  delivered_ = commit_;
  return effects;
}

void Raft::persisted() {
  durable_ = being_written_;
  if (role_ == Role::kLeader) advance_commit();
}

bool Raft::is_voter(NodeId node, Uuid disk) const {
  const Member* member = find_member(members(), node);
  return member != nullptr && member->disk == disk && member->votes();
}

void Raft::send(NodeId to, Uuid disk, Term term, Message::Body body) {
  const bool keepalive = std::holds_alternative<Ping>(body) || std::holds_alternative<Pong>(body);
  (keepalive ? keepalives_ : outbox_).push_back({options_.self, to, term, std::move(body), options_.disk, disk});
}

void Raft::answer(const Message& message, Term term, Message::Body body) {
  send(message.from, message.from_disk, term, std::move(body));
}

}  // namespace controller::raft
