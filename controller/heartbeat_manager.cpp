#include "controller/heartbeat_manager.h"

#include <fmt/format.h>

#include "base/logging/log.h"

namespace controller {
namespace {

using enum Refusal::Kind;

/// How long a session lasts after its connection has closed, and the least that it lasts after a new leader takes over.
constexpr base::Millis kShortNotice{600};
/// A broker that sends heartbeats, but has not received our updates for this long, cannot do its job.
constexpr base::Seconds kLongestLag{10};
/// How long a broker must have been back before it leads again.
constexpr base::Seconds kSteadyAfter{2};
constexpr base::Millis kRestoreInterval{500};
constexpr base::Millis kResendAfter{300};
constexpr base::Seconds kResendSnapshotAfter{2};
constexpr base::Millis kLongestPublication{500};
/// How long a stopping broker waits for other replicas to catch up, as in a rolling restart.
constexpr base::Seconds kLongestStandIn{3};
constexpr base::Seconds kForgetAfter{60};
constexpr size_t kMaxUpdateBytes = 4 << 20;

}  // namespace

bool HeartbeatManager::check_active() {
  if (!controller_.active()) return false;
  if (std::exchange(term_, controller_.raft().term()) == term_) return true;
  const base::Instant now = controller_.now();
  view_ = {term_, controller_.raft().members()};
  for (auto& [process, session] : sessions_) {
    // This node may have been the one that was cut off.
    const bool was_heard = session.expires_at > now;
    session.expires_at = std::max(session.expires_at, now + kShortNotice);
    session.sent = session.goal = session.last.applied;
    session.goal_at = now;
    if (was_heard) feed(session, true);
  }
  return true;
}

void HeartbeatManager::tick() {
  const base::Instant now = controller_.now();
  std::erase_if(sessions_, [&](const auto& entry) { return entry.second.expires_at + kForgetAfter < now; });
  finish_publications();
  if (!check_active()) return;
  view_.silent = quorum_.silent_members();
  view_.bytes_to_copy = 0;
  for (const auto& [process, session] : sessions_) {
    if (session.expires_at > now) view_.bytes_to_copy += session.last.bytes_to_copy;
  }
  demote_drained_voters();
  upkeep();
}

void HeartbeatManager::hear(const Peer& sender, uint16_t protocol, const Heartbeat& heartbeat) {
  const bool active = check_active();
  const base::Instant now = controller_.now();
  const auto [entry, added] = sessions_.try_emplace(heartbeat.process);
  Session& session = entry->second;
  if (added || session.expires_at <= now) session.first_heard_at = now;
  const Heartbeat before = std::exchange(session.last, heartbeat);
  session.last.applied = std::max(heartbeat.applied, before.applied);
  session.last.leaving |= before.leaving;
  if (!before.leaving) session.stop_by = now + kLongestStandIn;
  session.peer = sender;
  session.protocol = protocol;
  session.expires_at = now + kSessionTimeout;
  if (session.last.applied >= session.goal) {
    session.goal = controller_.applied();
    session.goal_at = now;
  }
  if (!active) return;
  if (session.last.applied > session.sent || now >= session.resend_at) session.sent = session.last.applied;
  feed(session, !heartbeat.receipt);
  finish_publications();
  if (heartbeat.leaving && !before.leaving) upkeep();
}

void HeartbeatManager::suspect(NodeId node) {
  for (auto& [process, session] : sessions_) {
    if (session.peer.id == node) session.expires_at = std::min(session.expires_at, controller_.now() + kShortNotice);
  }
}

void HeartbeatManager::publish() {
  if (!check_active()) return;
  for (auto& [process, session] : sessions_) {
    // A standalone node sends no heartbeats while nothing changes.
    if (session.peer.id == controller_.self() || session.expires_at > controller_.now()) feed(session, false);
  }
}

void HeartbeatManager::feed(Session& session, bool even_if_empty) {
  const raft::Log& log = controller_.raft().log();
  const raft::Index applied = controller_.applied();
  if (session.peer.id == kNoNode || (session.sent >= applied && !even_if_empty)) return;
  Update update{view_, std::min(session.sent, applied)};
  update.quorum.members = log.members_at(applied);
  if (update.after < log.snapshot().last.index) {
    update.after = applied;
    update.snapshot = encode_records(controller_.metadata().snapshot());
    session.resend_at = controller_.now() + kResendSnapshotAfter;
  } else if (update.after < applied) {
    for (raft::Entry& entry : log.slice(update.after + 1, applied, kMaxUpdateBytes)) {
      update.commands.push_back(std::move(entry.command));
    }
    // Sending later entries must not postpone the resend of one that was lost.
    if (session.sent == session.last.applied) session.resend_at = controller_.now() + kResendAfter;
  }
  session.sent = update.after + std::ssize(update.commands);
  send_(session.peer.address, std::move(update));
}

HeartbeatManager::Session& HeartbeatManager::session_of(const BrokerInfo& broker) {
  // A live broker that this controller has never heard from gets a whole session timeout to send a heartbeat.
  const base::Instant now = controller_.now();
  const Session unheard{.peer = {kNoNode}, .expires_at = broker.live() ? now + kSessionTimeout : now, .goal_at = now};
  return sessions_.try_emplace(broker.status.process, unheard).first->second;
}

bool HeartbeatManager::is_healthy(const BrokerInfo& broker) {
  const Session& session = session_of(broker);
  const base::Instant now = controller_.now();
  // The grace period that a new leader grants must not unfence a broker.
  const base::Millis margin = broker.live() ? base::Millis(0) : kShortNotice;
  return session.expires_at > now + margin && now - session.goal_at < kLongestLag;
}

bool HeartbeatManager::may_stop(const BrokerInfo& broker) {
  const Session& session = session_of(broker);
  if (!session.last.leaving) return false;
  const Metadata& metadata = controller_.metadata();
  const auto is_needed = [&](PartitionKey key) {
    const TopicInfo& topic = *metadata.find_topic(key.topic);
    const PartitionInfo& partition = topic.partitions[key.index];
    const auto is_catching_up = [&](NodeId replica) {
      return !has(partition.in_sync, replica) && metadata.is_live(replica);
    };
    return has(partition.in_sync, broker.id) &&
           std::ssize(partition.in_sync) <= min_in_sync(topic.config, partition.factor()) &&
           std::ranges::any_of(partition.replicas, is_catching_up);
  };
  return controller_.now() >= session.stop_by || std::ranges::none_of(metadata.partitions_on(broker.id), is_needed);
}

Decided<> HeartbeatManager::admit(Proposal& proposal, const Register& request) {
  const BrokerInfo& broker = request.broker;
  const BrokerInfo* known = proposal.metadata().find_broker(broker.id);
  if (known != nullptr && known->status.process == broker.status.process) return {};
  // Otherwise a late request of a process that has died could displace its successor.
  if (broker.epoch != (known == nullptr ? 0 : known->epoch))
    return refuse(kUncertain, "The registration is out of date.");
  if (known != nullptr && known->retired() && known->folder_id == broker.folder_id) {
    return refuse(kRetired, "node {} has been decommissioned", broker.id);
  }
  if (known != nullptr && known->folder_id != broker.folder_id && known->live()) {
    return refuse(kForbidden, "node id {} is in use by the broker at {}:{}", broker.id, known->host, known->port);
  }
  proposal.register_broker(broker, request.defects);
  raise_protocol(proposal);
  return {};
}

void HeartbeatManager::upkeep() {
  if (std::exchange(upkeep_running_, true)) return;
  controller_.change([this](Proposal& proposal) { decide_upkeep(proposal); },
                     [this](const Decided<>&) { upkeep_running_ = false; });
}

void HeartbeatManager::decide_upkeep(Proposal& proposal) {
  using enum BrokerState;
  const Metadata& metadata = proposal.metadata();
  raise_protocol(proposal);
  const auto turn = [&](NodeId id, BrokerState state, std::string_view why) {
    base::log_info("Broker {} {}", id, why);
    proposal.set_broker_state(id, state);
  };
  for (const auto& [id, broker] : metadata.brokers()) {
    if (broker.retired()) continue;
    const raft::Member* member = raft::find_member(controller_.raft().members(), id);
    if (broker.status.draining && metadata.partitions_on(id).empty() &&
        (member == nullptr || member->type == raft::MemberType::kObserver)) {
      return turn(id, kRetired, "is decommissioned");
    }
    if (broker.status.state == kStopped) continue;
    if (may_stop(broker)) return turn(id, kStopped, "is stopping, and hands its partitions over");
    if (broker.live() && !is_healthy(broker)) return turn(id, kFenced, "is silent, so it is fenced");
    if (!broker.live() && is_healthy(broker)) return turn(id, kLive, "is heard again");
  }
  const base::Instant now = controller_.now();
  if (now < next_restore_) return;
  next_restore_ = now + kRestoreInterval;
  proposal.restore_leaders([&](NodeId id) {
    const Session& session = session_of(metadata.brokers().at(id));
    return now - session.first_heard_at >= kSteadyAfter && session.expires_at > now + kSessionTimeout / 2;
  });
}

void HeartbeatManager::raise_protocol(Proposal& proposal) {
  if (proposal.metadata().is_upgraded()) return;
  std::set<NodeId> upgraded{controller_.self()};
  for (const auto& [process, session] : sessions_) {
    if (session.peer.id == kNoNode || session.expires_at <= controller_.now()) continue;
    if (session.protocol < kNewestProtocol) return;
    upgraded.insert(session.peer.id);
  }
  // A node that is down may come back with its old release.
  for (const auto& [id, broker] : proposal.metadata().brokers()) {
    if (!broker.retired() && !upgraded.contains(id)) return;
  }
  for (const raft::Member& member : controller_.raft().members()) {
    if (member.type != raft::MemberType::kObserver && !upgraded.contains(member.id)) return;
  }
  proposal.raise_protocol();
}

void HeartbeatManager::demote_drained_voters() {
  const Metadata& metadata = controller_.metadata();
  for (const auto& [id, broker] : metadata.brokers()) {
    if (!broker.status.draining || broker.retired() || !metadata.partitions_on(id).empty()) continue;
    // The next tick tries again.
    if (raft::find_member(controller_.raft().members(), id) != nullptr) std::ignore = quorum_.set_voter(id, false);
  }
}

void HeartbeatManager::when_published(std::function<void()> done) {
  publications_.push_back({controller_.applied(), controller_.now() + kLongestPublication, std::move(done)});
  finish_publications();
}

void HeartbeatManager::finish_publications() {
  while (!publications_.empty()) {
    const Publication& first = publications_.front();
    const bool everywhere = std::ranges::all_of(controller_.metadata().brokers(), [&](const auto& entry) {
      return !entry.second.live() || session_of(entry.second).last.applied >= first.index;
    });
    if (!everywhere && controller_.now() < first.deadline) return;
    const std::function<void()> done = first.done;
    publications_.pop_front();
    done();
  }
}

}  // namespace controller
