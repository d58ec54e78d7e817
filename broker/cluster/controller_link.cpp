#include "broker/cluster/controller_link.h"

#include <fmt/format.h>

#include <set>

#include "base/text/command_text.h"

namespace broker {
namespace {

using enum controller::Refusal::Kind;
using controller::refuse;

constexpr base::Millis kLongestSilence{1000};
/// Long enough for an election, and shorter than clients wait.
constexpr base::Seconds kRequestTimeout{3};
/// The timeout for a request that the current leader has been sent and is slow to answer.
constexpr base::Seconds kInFlightRequestTimeout{15};
constexpr base::Seconds kResendAfter{1};
constexpr base::Millis kRetryAfter{100};

}  // namespace

ControllerLink::ControllerLink(base::Scheduler& scheduler, Messenger& messenger, Uuid process,
                               std::vector<std::string> seeds, Listener listener)
    : messenger_(messenger),
      clock_(scheduler, 2 * kTickInterval),
      process_(process),
      seeds_(std::move(seeds)),
      listener_(std::move(listener)),
      // Ids start at a random number, so that a reply to an earlier process is not mistaken for a reply to this one.
      next_id_(process.high >> 1 | 1) {}

std::optional<NodeId> ControllerLink::leader() const { return leader_ ? std::optional(leader_->id) : std::nullopt; }

std::vector<std::string> ControllerLink::controllers() const {
  std::vector<std::string> addresses;
  for (const controller::raft::Member& member : quorum_.members) {
    if (member.type != controller::raft::MemberType::kObserver) addresses.push_back(member.address);
  }
  return addresses;
}

void ControllerLink::tick(uint64_t bytes_to_copy) {
  bytes_to_copy_ = bytes_to_copy;
  if (clock_.now() - leader_heard_at_ > kLongestSilence) leader_.reset();
  std::vector<std::string> addresses = controllers();
  if (leader_) {
    addresses.push_back(leader_->address);
  } else {
    addresses.insert(addresses.end(), seeds_.begin(), seeds_.end());
    addresses.insert(addresses.end(), redirected_to_.begin(), redirected_to_.end());
  }
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  for (const std::string& address : addresses) send_heartbeat(address, false);
  advance_requests();
}

void ControllerLink::send_heartbeat(const std::string& address, bool receipt) {
  messenger_.send(address, controller::Heartbeat{process_, applied_, !leader_, leaving_, receipt, bytes_to_copy_});
}

void ControllerLink::leave() {
  leaving_ = true;
  if (leader_) send_heartbeat(leader_->address, true);
}

void ControllerLink::suspect(NodeId node) {
  if (leader() == node) leader_.reset();
}

void ControllerLink::receive(const controller::Peer& /*sender*/, const controller::ControllerRedirect& redirect) {
  redirected_to_ = redirect.controllers;
}

void ControllerLink::receive(const controller::Peer& sender, controller::Update& update) {
  const controller::raft::Index before = applied_;
  // Even a deposed leader sends only committed metadata, so just its view of the quorum is ignored.
  if (update.quorum.term >= quorum_.term) {
    quorum_ = std::move(update.quorum);
    leader_ = sender;
    leader_heard_at_ = clock_.now();
  }
  if (auto replayed = replay(update); !replayed) return listener_.failed(replayed.error());
  if (applied_ > before) send_heartbeat(sender.address, true);
  listener_.updated();
  advance_requests();
}

base::Result<> ControllerLink::replay(const controller::Update& update) {
  if (update.snapshot && update.after > applied_) {
    WT_ASSIGN(const std::vector<controller::Record> records, controller::decode_records(*update.snapshot));
    metadata_ = controller::Metadata(controller::Metadata::Indexes::kNone);
    for (const controller::Record& record : records) metadata_.replay(record);
    applied_ = update.after;
    listener_.replaced();
  }
  for (controller::raft::Index index = update.after; const std::string& command : update.commands) {
    if (++index != applied_ + 1) continue;
    applied_ = index;
    if (command.empty()) continue;
    WT_ASSIGN(const std::vector<controller::Record> records, controller::decode_records(command));
    for (const controller::Record& record : records) metadata_.replay(record);
    listener_.replayed(records);
  }
  return {};
}

void ControllerLink::ask(controller::Request::Body body, Answered answered) {
  const uint64_t id = next_id_++;
  advance_request(id, pending_requests_[id] = {std::move(body), std::move(answered), clock_.now()});
}

void ControllerLink::tell(controller::Request::Body body) {
  if (leader_) messenger_.send(leader_->address, controller::Request{0, std::move(body)});
}

void ControllerLink::receive(const controller::Peer& /*sender*/, controller::Reply& reply) {
  const auto found = pending_requests_.find(reply.id);
  if (found == pending_requests_.end() || found->second.reply) return;
  PendingRequest& pending = found->second;
  const bool can_wait = reply.refusal && (reply.refusal->kind == kNotLeader || reply.refusal->kind == kNotYet);
  if (can_wait && messenger_.clustered()) {
    pending.sent_at.reset();
    pending.retry_at = clock_.now() + kRetryAfter;
    pending.last_refusal = reply.refusal->kind == kNotYet ? reply.refusal : std::nullopt;
  } else {
    pending.reply = std::move(reply);
  }
  advance_requests();
}

void ControllerLink::advance_requests() {
  for (auto entry = pending_requests_.begin(); entry != pending_requests_.end();) {
    const auto outcome = advance_request(entry->first, entry->second);
    const auto current = entry++;
    if (outcome) pending_requests_.extract(current).mapped().answered(*outcome);
  }
}

std::optional<controller::Decided<std::string>> ControllerLink::advance_request(uint64_t id, PendingRequest& pending) {
  if (pending.reply && pending.reply->applied <= applied_) {
    if (pending.reply->refusal) return std::unexpected(*pending.reply->refusal);
    return pending.reply->payload;
  }
  const base::Instant now = clock_.now();
  const bool repeatable = !std::holds_alternative<controller::Forward>(pending.body);
  const bool in_flight = pending.sent_at && leader_ && pending.sent_in == quorum_.term;
  if (messenger_.clustered() && now - pending.asked_at > (in_flight ? kInFlightRequestTimeout : kRequestTimeout)) {
    if (pending.last_refusal && !pending.sent_at) return std::unexpected(*pending.last_refusal);
    return refuse(pending.sent_at ? kUncertain : kNotLeader,
                  "The controller quorum has no leader, since no majority of its {} voters can be reached. {} Start "
                  "those that are down; `{}` lists the voters.",
                  controller::raft::count_voters(quorum_.members),
                  pending.sent_at ? "The change may or may not take effect." : "Nothing was changed.",
                  base::waltide_command("cluster status"));
  }
  const bool overdue =
      repeatable && messenger_.clustered() && pending.sent_at && (!in_flight || now - *pending.sent_at > kResendAfter);
  if (leader_ && !pending.reply && now >= pending.retry_at && (!pending.sent_at || overdue)) {
    pending.sent_at = now;
    pending.sent_in = quorum_.term;
    messenger_.send(leader_->address, controller::Request{id, pending.body});
  }
  return std::nullopt;
}

}  // namespace broker
