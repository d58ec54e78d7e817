#include <utility>

#include "base/assert.h"
#include "controller/raft/raft.h"

namespace controller::raft {

void Raft::assume_members(Members members) {
  if (role_ != Role::kFollower) become_follower(term(), std::nullopt);
  log_.assume_members(std::move(members));
  restart_election_timer();
  if (may_campaign() && majority() == 1) campaign(Role::kPreCandidate);
}

bool Raft::may_change_members() const {
  // Until an entry of this term is committed, an earlier leader's change may survive in some log, and differ from ours
  // by two voters.
  return role_ == Role::kLeader && !successor_ && log_.members_since() <= commit_ && log_.term_at(commit_) == term();
}

void Raft::change_members(Members members) {
  WT_ASSERT(may_change_members());
  log_.put({{term(), log_.last().index + 1}, {}, std::move(members)});
  WT_ASSERT(is_voter(options_.self, options_.disk));
  track_members();
  for (const auto& [follower, progress] : followers_) replicate(follower);
}

void Raft::track_members() {
  std::erase_if(followers_, [this](const auto& entry) {
    const Member* member = find_member(members(), entry.first);
    return member == nullptr || member->disk != entry.second.disk;
  });
  for (const Member& member : members()) {
    if (member.id == options_.self) continue;
    followers_.try_emplace(member.id, Progress{.disk = member.disk, .next = log_.last().index + 1, .heard_at = now_});
  }
}

base::Millis Raft::silence_of(NodeId member) const {
  if (member == options_.self) return {};
  return std::chrono::duration_cast<base::Millis>(now_ - followers_.at(member).heard_at);
}

bool Raft::answers(NodeId member) const {
  return member == options_.self ||
         (followers_.at(member).has_answered && silence_of(member) < options_.election_timeout);
}

Index Raft::stored_by(NodeId member) const {
  if (member == options_.self) return log_.last().index;
  const auto found = followers_.find(member);
  return found == followers_.end() ? Index() : found->second.match;
}

bool Raft::is_caught_up(NodeId member) const {
  return member == options_.self || followers_.at(member).match >= commit_;
}

bool Raft::transfer_leadership() {
  if (successor_) return true;
  for (const auto& [follower, progress] : followers_) {
    if (!is_voter(follower, progress.disk) || !answers(follower)) continue;
    const auto rank = [](const Progress& of) { return std::pair(of.match, of.heard_at); };
    if (!successor_ || rank(progress) > rank(followers_.at(*successor_))) successor_ = follower;
  }
  if (!successor_) return false;
  election_deadline_ = now_ + options_.election_timeout;
  invite_successor();
  return true;
}

void Raft::invite_successor() {
  if (!successor_) return;
  const Progress& progress = followers_.at(*successor_);
  if (progress.match == log_.last().index) send(*successor_, progress.disk, term(), TimeoutNow{});
}

void Raft::handle(const Message& /*message*/, const TimeoutNow& /*request*/) {
  if (role_ == Role::kFollower && may_campaign()) campaign(Role::kCandidate, true);
}

}  // namespace controller::raft
