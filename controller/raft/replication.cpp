#include <algorithm>
#include <utility>

#include "base/assert.h"
#include "controller/raft/raft.h"

namespace controller::raft {

/// Sends all that the follower is not known to have, so a repeat makes up for any lost message.
void Raft::replicate(NodeId follower) {
  Progress& progress = followers_.at(follower);
  const bool was_awaiting = std::exchange(progress.awaiting_reply, true);
  progress.sent_at = now_;
  const Index previous = progress.next - 1;
  if (const std::optional<Term> previous_term = log_.term_at(previous)) {
    send(follower, progress.disk, term(),
         AppendEntries{{*previous_term, previous},
                       log_.slice(progress.next, log_.last().index, options_.max_append_bytes),
                       commit_});
  } else if (was_awaiting) {
    // A snapshot is too large to repeat to a node that may be down. Its answer to this shows whether it needs one.
    send(follower, progress.disk, term(), AppendEntries{log_.snapshot().last, {}, commit_});
  } else {
    send(follower, progress.disk, term(), InstallSnapshot{log_.snapshot()});
  }
}

void Raft::advance_commit() {
  std::vector<Index> stored{durable_.term == term() ? durable_.index : Index(0)};
  for (const auto& [follower, progress] : followers_) {
    if (is_voter(follower, progress.disk)) stored.push_back(progress.match);
  }
  std::ranges::sort(stored, std::greater());
  const Index on_majority = stored[majority() - 1];
  // An earlier term's entry can still be overwritten while it is on a majority: figure 8 of the Raft paper.
  if (on_majority > commit_ && log_.term_at(on_majority) == term()) commit_ = on_majority;
}

void Raft::follow(NodeId leader) {
  become_follower(term(), leader);
  leader_heard_at_ = now_;
  restart_election_timer();
}

void Raft::handle(const Message& message, AppendEntries& request) {
  follow(message.from);
  if (request.previous.index < commit_) return answer(message, term(), AppendReply{true, commit_});
  if (log_.term_at(request.previous.index) != request.previous.term) {
    // No entry of a later term than the leader's previous one can match, so the search skips them all.
    Index hint = std::min(request.previous.index - 1, log_.last().index);
    while (hint > commit_ && log_.term_at(hint) > request.previous.term) hint = hint - 1;
    return answer(message, term(), AppendReply{false, hint});
  }
  const Index matched = request.previous.index + std::ssize(request.entries);
  for (Entry& entry : request.entries) {
    if (log_.term_at(entry.id.index) != entry.id.term) log_.put(std::move(entry));
  }
  commit_ = std::max(commit_, std::min(request.commit, matched));
  answer(message, term(), AppendReply{true, matched});
}

void Raft::handle(const Message& message, InstallSnapshot& request) {
  follow(message.from);
  if (request.snapshot.last.index > commit_) {
    commit_ = request.snapshot.last.index;
    log_.adopt(std::move(request.snapshot));
    restore_due_ = true;
  }
  answer(message, term(), AppendReply{true, commit_});
}

void Raft::handle(const Message& message, const Ping& ping) {
  follow(message.from);
  commit_ = std::max(commit_, std::min(ping.commit, log_.last().index));
  answer(message, term(), Pong{});
}

Raft::Progress* Raft::hear(const Message& message) {
  const auto found = followers_.find(message.from);
  if (found == followers_.end() || found->second.disk != message.from_disk) return nullptr;
  found->second.heard_at = now_;
  found->second.has_answered = true;
  return &found->second;
}

void Raft::handle(const Message& message, const Pong& /*pong*/) {
  const Progress* progress = hear(message);
  if (progress == nullptr) return;
  const bool overdue = !progress->awaiting_reply || now_ - progress->sent_at >= 2 * options_.heartbeat_interval;
  if (progress->match < log_.last().index && overdue) replicate(message.from);
  invite_successor();
}

void Raft::handle(const Message& message, const AppendReply& reply) {
  Progress* const sender = hear(message);
  if (sender == nullptr || reply.index > log_.last().index) return;
  Progress& progress = *sender;
  const Index next_before = progress.next;
  if (reply.accepted) {
    progress.match = std::max(progress.match, reply.index);
    progress.next = std::max(progress.next, progress.match + 1);
    advance_commit();
  } else {
    progress.next = std::max(progress.match, std::min(reply.index, progress.next - 1)) + 1;
  }
  // Sending more after a reply that brought no progress would let duplicated messages multiply.
  progress.awaiting_reply = false;
  if (progress.next != next_before && progress.next <= log_.last().index) replicate(message.from);
  invite_successor();
}

}  // namespace controller::raft
