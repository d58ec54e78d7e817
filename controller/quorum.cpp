#include "controller/quorum.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "base/text/command_text.h"

namespace controller {
namespace {

using enum Refusal::Kind;
using raft::MemberType;

constexpr base::Millis kHelloInterval{150};
/// How long a node with an empty log waits, before it founds a cluster, for an existing one and for founders that are
/// late.
constexpr base::Millis kFoundingDelay{700};
/// When a member's id appears with a new disk, the old disk must be silent this long before it is replaced. Until then,
/// the newcomer may be another node that was given the same id.
constexpr base::Millis kSilenceBeforeReplacing{900};
constexpr base::Seconds kSilenceBeforeForgetting{10};
/// Growing from one voter to three passes through two, which deserves no warning.
constexpr base::Seconds kEvenBeforeWarning{5};

}  // namespace

std::optional<std::string> even_voters_warning(size_t voters) {
  if (voters == 0 || voters % 2 == 1) return std::nullopt;
  return fmt::format(
      "{} voters are an even number: a majority is {} of them, so they outlast no more failures than {} would, and "
      "have one more node that can fail. Add a voter or remove one",
      voters, voters / 2 + 1, voters - 1);
}

Quorum::Quorum(QuorumOptions options, Controller& controller, SayHello say_hello)
    : options_(std::move(options)),
      controller_(controller),
      raft_(controller.raft()),
      say_hello_(std::move(say_hello)),
      started_at_(controller.now()) {}

void Quorum::tick() {
  if (controller_.failure()) return;
  if (!raft_.leader_is_alive()) seek_leader();
  try_founding();
  if (controller_.active() && raft_.may_change_members()) maintain_members();

  const size_t voters = raft::count_voters(raft_.members());
  if (std::exchange(voters_, voters) != voters) voters_since_ = controller_.now();
  if (controller_.now() - kEvenBeforeWarning > voters_since_) {
    voters_since_ = base::Instant::max();
    if (const auto warning = even_voters_warning(voters)) base::log_warn("{}", *warning);
  }
}

void Quorum::seek_leader() {
  if (controller_.now() < next_hello_) return;
  next_hello_ = controller_.now() + kHelloInterval;
  std::set<std::string> addresses(options_.seeds.begin(), options_.seeds.end());
  addresses.insert(redirected_to_.begin(), redirected_to_.end());
  for (const raft::Member& member : raft_.members()) addresses.insert(member.address);
  addresses.erase(options_.address);
  for (const std::string& address : addresses) {
    say_hello_(address, {controller_.disk(), raft_.log().last().index == raft::Index(0)});
  }
}

void Quorum::hear(const Peer& sender, const Hello& hello) {
  if (sender.id == controller_.self()) return;
  if (controller_.active() || !options_.founders.empty()) newcomers_[sender.id] = {sender.address, hello};
}

void Quorum::never_found() {
  if (std::exchange(options_.founders, {}).empty() || raft_.log().last().index > raft::Index(0)) return;
  controller_.drive([](raft::Raft& raft, base::Instant) { raft.assume_members({}); });
}

void Quorum::try_founding() {
  if (raft_.log().last().index > raft::Index(0)) options_.founders.clear();
  if (options_.founders.empty()) return;
  // A founder that has not been heard from has no disk id yet. It counts towards the size of the quorum, but never
  // towards a majority.
  raft::Members members;
  size_t heard = 0;
  for (const auto& [id, address] : options_.founders) {
    const auto found = newcomers_.find(id);
    Uuid disk = found == newcomers_.end() ? Uuid() : found->second.hello.disk;
    if (id == controller_.self()) disk = controller_.disk();
    members.push_back({id, disk, address});
    heard += disk == Uuid() ? 0 : 1;
  }
  const bool everyone_is_new = heard == members.size() && heard > 1;
  const bool waited = controller_.now() - started_at_ >= kFoundingDelay && heard > members.size() / 2;
  if ((everyone_is_new || waited) && members != raft_.members()) {
    controller_.drive([&](raft::Raft& raft, base::Instant) { raft.assume_members(members); });
  }
}

void Quorum::maintain_members() {
  if (!newcomers_.empty()) {
    const auto first = newcomers_.extract(newcomers_.begin());
    admit(first.key(), first.mapped());
    if (!raft_.may_change_members()) return;
  }
  for (raft::Member member : raft_.members()) {
    if (member.id == controller_.self() && member.address != options_.address) {
      member.address = options_.address;
      return change(member.id, member, "has a new address");
    }
    if (member.type == MemberType::kLearner && raft_.answers(member.id) && raft_.is_caught_up(member.id)) {
      member.type = MemberType::kVoter;
      return change(member.id, member, "has caught up, and now votes");
    }
    // An observer that comes back sends a Hello, and is added again.
    if (member.type == MemberType::kObserver && raft_.silence_of(member.id) > kSilenceBeforeForgetting) {
      return change(member.id, std::nullopt, "has no vote and is gone, so it is forgotten");
    }
  }
}

void Quorum::admit(NodeId id, const Newcomer& newcomer) {
  const raft::Member* known = raft::find_member(raft_.members(), id);
  raft::Member member{id, newcomer.hello.disk, newcomer.address};
  if (known == nullptr) {
    const size_t voting =
        raft_.members().size() - std::ranges::count(raft_.members(), MemberType::kObserver, &raft::Member::type);
    member.type = newcomer.hello.blank && voting < kMaxAutomaticVoters ? MemberType::kLearner : MemberType::kObserver;
    return change(id, member, member.type == MemberType::kLearner ? "joins" : "joins without a vote");
  }
  member.type = known->type;
  if (known->disk == member.disk || known->disk == Uuid()) {
    if (member != *known) change(id, member, "has been heard from at " + member.address);
  } else if (raft_.silence_of(id) >= kSilenceBeforeReplacing && (!known->votes() || has_majority_without(id))) {
    if (known->votes()) member.type = MemberType::kLearner;
    change(id, member, "has a new disk, and has no vote until it has caught up");
  }
}

Decided<> Quorum::set_voter(NodeId node, bool votes) {
  const raft::Member* known = raft::find_member(raft_.members(), node);
  if (known == nullptr) {
    return refuse(kNotYet,
                  "Node {} is no controller of this cluster. A new one starts with --join and the controller role.",
                  node);
  }
  if (!raft_.may_change_members()) return refuse(kNotYet, "Another change of voters is under way. Try again.");
  if (votes == (known->type != MemberType::kObserver)) return {};
  if (votes && !raft_.answers(node)) return refuse(kNotYet, "Node {} does not answer. Start it first.", node);
  if (known->votes() && raft::count_voters(raft_.members()) == 1) {
    return refuse(kForbidden, "Node {} is the only voter. Add another first.", node);
  }
  if (known->votes() && !has_majority_without(node)) {
    return refuse(kNotYet,
                  "Without node {}, too few voters answer to make a majority. Start the others, or remove one that is "
                  "down first.",
                  node);
  }
  if (node == controller_.self()) {
    controller_.drive([](raft::Raft& raft, base::Instant) { raft.transfer_leadership(); });
    return refuse(kNotYet, "Node {} leads, and no other voter has taken over. Try again.", node);
  }
  raft::Member member = *known;
  member.type = votes ? MemberType::kLearner : MemberType::kObserver;
  change(node, member, votes ? "is to vote once it has caught up" : "no longer votes");
  return refuse(kNotYet, "The change of voters is not committed yet. Check `{}`.",
                base::waltide_command("cluster status"));
}

void Quorum::change(NodeId id, std::optional<raft::Member> member, std::string_view what) {
  base::log_info("Controller {} {}", id, what);
  raft::Members members = raft_.members();
  std::erase_if(members, [&](const raft::Member& other) { return other.id == id; });
  if (member) members.insert(std::ranges::upper_bound(members, id, {}, &raft::Member::id), *std::move(member));
  controller_.drive([&](raft::Raft& raft, base::Instant) { raft.change_members(std::move(members)); });
}

bool Quorum::has_majority_without(NodeId voter) const {
  const size_t answering = std::ranges::count_if(raft_.members(), [&](const raft::Member& member) {
    return member.votes() && member.id != voter && raft_.answers(member.id);
  });
  return answering > (raft::count_voters(raft_.members()) - 1) / 2;
}

std::vector<NodeId> Quorum::silent_members() const {
  std::vector<NodeId> silent;
  for (const raft::Member& member : raft_.members()) {
    if (!raft_.answers(member.id)) silent.push_back(member.id);
  }
  return silent;
}

}  // namespace controller
