#include "broker/replication/replica_fetcher.h"

namespace broker {
namespace {

/// A session is restarted after this much silence. A leader sends keep-alives several times as often.
constexpr base::Millis kLongestSilence{1500};
/// Limits how often a session restarts, since a leader with stale metadata rejects every new session.
constexpr base::Millis kShortestSession{100};

}  // namespace

void ReplicaFetcher::update(const Partition& partition) {
  const PartitionKey key = partition.key();
  const std::optional<FetchPosition> position = partition.fetch_position();
  const NodeId leader = position ? partition.info().leader : kNoNode;
  if (const auto known = leaders_.find(key); known != leaders_.end() && known->second != leader) {
    Session& old = sessions_.at(known->second);
    old.positions.erase(key);
    old.unreported.insert(key);
    requests_due_.insert(known->second);
    leaders_.erase(known);
  }
  if (!position) return;
  leaders_[key] = leader;
  Session& session = sessions_[leader];
  const auto [told, added] = session.positions.try_emplace(key, *position);
  if (!added && std::exchange(told->second, *position) == *position) return;
  session.unreported.insert(key);
  requests_due_.insert(leader);
}

void ReplicaFetcher::receive(NodeId leader, const ReplicaFetchResponse& response, base::Instant now) {
  // Records from an earlier session are applied too, or a batch that takes longer than a session to arrive would never
  // get through.
  for (const FetchedPartition& fetched : response.partitions) {
    if (Partition* partition = replicas_.find(fetched.key)) partition->apply_fetched(fetched);
  }
  const auto found = sessions_.find(leader);
  if (found == sessions_.end() || found->second.id != response.session) return;
  Session& session = found->second;
  if (response.sequence == 0) {
    session.heard_at = {};
    if (now - session.begun_at >= kShortestSession) begin(leader, session, now);
  } else if (response.sequence == session.responses_seen + 1) {
    ++session.responses_seen;
    session.heard_at = now;
    requests_due_.insert(leader);
  }
}

void ReplicaFetcher::send(base::Instant now) {
  while (!requests_due_.empty()) {
    const NodeId leader = *requests_due_.begin();
    Session& session = sessions_.at(leader);
    if (session.id.leader_broker_epoch != metadata_.brokers().at(leader).epoch) begin(leader, session, now);
    requests_due_.erase(leader);
    ReplicaFetchRequest request{session.id, session.sequence++, session.responses_seen};
    for (const PartitionKey key : std::exchange(session.unreported, {})) {
      const auto found = session.positions.find(key);
      request.changes.push_back({key, found == session.positions.end() ? std::nullopt : std::optional(found->second)});
    }
    send_(leader, std::move(request));
  }
}

void ReplicaFetcher::tick(base::Instant now) {
  for (auto& [leader, session] : sessions_) {
    const bool silent = session.heard_at == base::Instant() || now - session.heard_at > kLongestSilence;
    if (silent && !session.positions.empty()) begin(leader, session, now);
  }
}

void ReplicaFetcher::begin(NodeId leader, Session& session, base::Instant now) {
  session.id = {metadata_.brokers().at(leader).epoch, broker_epoch_, ++sessions_begun_};
  session.sequence = 0;
  session.responses_seen = 0;
  session.heard_at = session.begun_at = now;
  session.unreported.clear();
  for (const auto& [key, position] : session.positions) session.unreported.insert(session.unreported.end(), key);
  requests_due_.insert(leader);
}

}  // namespace broker
