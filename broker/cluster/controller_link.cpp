#include "broker/cluster/controller_link.h"

#include <fmt/format.h>

#include <set>

namespace broker {
namespace {

using enum controller::Refusal::Kind;
using controller::refuse;

constexpr base::Millis kLongestSilence{1000};
/// Long enough for an election, and shorter than clients wait.
constexpr base::Seconds kPatience{3};
/// For a leader that is heard, and is taking its time.
constexpr base::Seconds kLongPatience{15};
constexpr base::Seconds kResendAfter{1};
constexpr base::Millis kRetryAfter{100};

}  // namespace

ControllerLink::ControllerLink(base::Scheduler& scheduler, Messenger& post, Uuid process,
                               std::vector<std::string> seeds, Listener listener)
    : messenger_(post),
      clock_(scheduler, 2 * kTickInterval),
      process_(process),
      seeds_(std::move(seeds)),
      listener_(std::move(listener)),
      // A reply to an earlier process must not pass for one to this.
      next_id_(process.high >> 1 | 1) {}

std::optional<NodeId> ControllerLink::leader() const { return leader_ ? std::optional(leader_->id) : std::nullopt; }

std::vector<std::string> ControllerLink::controllers() const {
  std::vector<std::string> addresses;
  for (const controller::raft::Member& member : quorum_.members) {
    if (member.standing != controller::raft::Standing::kObserver) addresses.push_back(member.address);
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
    addresses.insert(addresses.end(), referred_.begin(), referred_.end());
  }
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  for (const std::string& address : addresses) beat(address, false);
  pursue_questions();
}

void ControllerLink::beat(const std::string& address, bool receipt) {
  messenger_.send(address, controller::Heartbeat{process_, applied_, !leader_, leaving_, receipt, bytes_to_copy_});
}

void ControllerLink::leave() {
  leaving_ = true;
  if (leader_) beat(leader_->address, true);
}

void ControllerLink::suspect(NodeId node) {
  if (leader() == node) leader_.reset();
}

void ControllerLink::receive(const controller::Peer& /*sender*/, const controller::Referral& referral) {
  referred_ = referral.controllers;
}

void ControllerLink::receive(const controller::Peer& sender, controller::Update& update) {
  const controller::raft::Index before = applied_;
  // What a deposed leader sends is committed all the same.
  if (update.quorum.term >= quorum_.term) {
    quorum_ = std::move(update.quorum);
    leader_ = sender;
    leader_heard_at_ = clock_.now();
  }
  if (auto replayed = replay(update); !replayed) return listener_.failed(replayed.error());
  if (applied_ > before) beat(sender.address, true);
  listener_.updated();
  pursue_questions();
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
  pursue(id, questions_[id] = {std::move(body), std::move(answered), clock_.now()});
}

void ControllerLink::tell(controller::Request::Body body) {
  if (leader_) messenger_.send(leader_->address, controller::Request{0, std::move(body)});
}

void ControllerLink::receive(const controller::Peer& /*sender*/, controller::Reply& reply) {
  const auto found = questions_.find(reply.id);
  if (found == questions_.end() || found->second.reply) return;
  Question& question = found->second;
  const bool can_wait = reply.refusal && (reply.refusal->kind == kNotLeader || reply.refusal->kind == kNotYet);
  if (can_wait && messenger_.clustered()) {
    question.sent_at.reset();
    question.retry_at = clock_.now() + kRetryAfter;
    question.last_refusal = reply.refusal->kind == kNotYet ? reply.refusal : std::nullopt;
  } else {
    question.reply = std::move(reply);
  }
  pursue_questions();
}

void ControllerLink::pursue_questions() {
  for (auto entry = questions_.begin(); entry != questions_.end();) {
    const auto outcome = pursue(entry->first, entry->second);
    const auto current = entry++;
    if (outcome) questions_.extract(current).mapped().answered(*outcome);
  }
}

std::optional<controller::Decided<std::string>> ControllerLink::pursue(uint64_t id, Question& question) {
  if (question.reply && question.reply->applied <= applied_) {
    if (question.reply->refusal) return std::unexpected(*question.reply->refusal);
    return question.reply->payload;
  }
  const base::Instant now = clock_.now();
  const bool repeatable = !std::holds_alternative<controller::Forward>(question.body);
  const bool in_hand = question.sent_at && leader_ && question.sent_in == quorum_.term;
  if (messenger_.clustered() && now - question.asked_at > (in_hand ? kLongPatience : kPatience)) {
    if (question.last_refusal && !question.sent_at) return std::unexpected(*question.last_refusal);
    return refuse(question.sent_at ? kUncertain : kNotLeader,
                  "The controller quorum has no leader, since no majority of its {} voters can be reached. {} Start "
                  "the nodes that are down; `waltide cluster status` names them.",
                  controller::raft::count_voters(quorum_.members),
                  question.sent_at ? "The change may or may not take effect." : "Nothing was changed.");
  }
  const bool overdue =
      repeatable && messenger_.clustered() && question.sent_at && (!in_hand || now - *question.sent_at > kResendAfter);
  if (leader_ && !question.reply && now >= question.retry_at && (!question.sent_at || overdue)) {
    question.sent_at = now;
    question.sent_in = quorum_.term;
    messenger_.send(leader_->address, controller::Request{id, question.body});
  }
  return std::nullopt;
}

}  // namespace broker
