#include "broker/replication/replica_fetch_handler.h"

#include <algorithm>

namespace broker {
namespace {

constexpr base::Millis kKeepAliveInterval{350};
constexpr uint64_t kMaxResponseBytes = 4 << 20;
constexpr int64_t kMaxPartitionBytes = 1 << 20;
/// Each partition with records may make the follower create files, which holds up its other work.
constexpr size_t kMaxPartitionsWithRecords = 128;

}  // namespace

void ReplicaFetchHandler::receive(NodeId follower, const ReplicaFetchRequest& request) {
  Session& session = sessions_[follower];
  if (request.session > session.id && request.sequence == 0 && request.session.leader_broker_epoch == broker_epoch_) {
    session = {.id = request.session};
  }
  if (request.session != session.id || request.sequence > session.sequence) return send_(follower, {request.session});
  if (request.sequence < session.sequence) return;
  ++session.sequence;
  session.may_respond = request.responses_seen == session.responses_sent;
  if (session.may_respond) session.probe_answered = session.probe_sent;
  for (const auto& [key, position] : request.changes) {
    if (!position) {
      session.partitions.erase(key);
      continue;
    }
    CachedPartition& cached = session.partitions[key];
    if (cached.position.leader_epoch != position->leader_epoch) cached = {.queued = cached.queued};
    cached.position = *position;
    if (Partition* partition = replicas_.find(key)) on_follower_update_(*partition);
  }
}

void ReplicaFetchHandler::offer(Partition& partition) {
  if (!partition.leads()) return;
  for (const NodeId follower : partition.info().replicas) {
    const auto session = sessions_.find(follower);
    if (session == sessions_.end()) continue;
    const auto cached = session->second.partitions.find(partition.key());
    if (cached == session->second.partitions.end()) continue;
    partition.update_follower(follower, session->second.id.follower_broker_epoch, cached->second.position);
    enqueue(session->second, cached->first, cached->second);
  }
}

void ReplicaFetchHandler::reconsider(NodeId follower) {
  const auto session = sessions_.find(follower);
  if (session == sessions_.end()) return;
  for (const auto& [key, cached] : session->second.partitions) {
    if (Partition* partition = replicas_.find(key)) on_follower_update_(*partition);
  }
}

void ReplicaFetchHandler::enqueue(Session& session, PartitionKey key, CachedPartition& cached) {
  if (!std::exchange(cached.queued, true)) session.queue.push_back(key);
}

void ReplicaFetchHandler::send(base::Instant now) {
  for (auto& [follower, session] : sessions_) {
    if (session.may_respond) respond(follower, session, now);
  }
}

void ReplicaFetchHandler::tick(base::Instant now) {
  const auto elapsed = std::min<base::Instant::duration>(now - std::exchange(ticked_at_, now), base::Seconds(1));
  const auto earned =
      static_cast<int64_t>(std::chrono::duration<double>(elapsed).count() * static_cast<double>(metadata_.copy_rate()));
  copy_allowance_ = std::min<int64_t>(copy_allowance_, 0) + std::max<int64_t>(earned, 1);
  for (auto& [follower, session] : sessions_) {
    session.overdue = !session.partitions.empty() && now - session.sent_at >= kKeepAliveInterval;
    for (const PartitionKey key : std::exchange(session.deferred, {})) {
      const auto cached = session.partitions.find(key);
      if (cached == session.partitions.end()) continue;
      cached->second.waited = true;
      enqueue(session, key, cached->second);
    }
  }
}

void ReplicaFetchHandler::respond(NodeId follower, Session& session, base::Instant now) {
  ReplicaFetchResponse response{session.id, session.responses_sent + 1};
  uint64_t bytes = 0;
  size_t with_records = 0;
  while (!session.queue.empty() && bytes < kMaxResponseBytes && with_records < kMaxPartitionsWithRecords) {
    const auto cached = session.partitions.find(session.queue.front());
    session.queue.pop_front();
    if (cached == session.partitions.end() || !std::exchange(cached->second.queued, false)) continue;
    std::optional<FetchedPartition> fetched = prepare(follower, session, cached->first, cached->second);
    if (!fetched) continue;
    bytes += fetched->batches.size();
    with_records += fetched->batches.empty() ? 0 : 1;
    response.partitions.push_back(*std::move(fetched));
  }
  const bool probing = session.probe_sent < probes_ && !session.partitions.empty();
  if (response.partitions.empty() && !session.overdue && !probing) return;
  ++session.responses_sent;
  session.may_respond = session.overdue = false;
  session.sent_at = now;
  session.probe_sent = probes_;
  send_(follower, std::move(response));
}

std::optional<FetchedPartition> ReplicaFetchHandler::prepare(NodeId follower, Session& session, PartitionKey key,
                                                             CachedPartition& cached) {
  Partition* partition = replicas_.find(key);
  if (partition == nullptr || !partition->leads()) return std::nullopt;
  const controller::PartitionInfo& info = partition->info();
  const Offset end = partition->log().end_offset();
  const bool is_new = info.moving() && !has(info.in_sync, follower) &&
                      std::ranges::find(info.replicas, follower) >= info.replicas.begin() + info.factor();
  if (is_new && !cached.backlog_end) cached.backlog_end = end;
  const bool throttled = is_new && cached.position.end < *cached.backlog_end;
  // The allowance may have been earned before the rate was lowered.
  copy_allowance_ = std::min(copy_allowance_, metadata_.copy_rate() / 4 + 1);
  const int64_t max_bytes =
      throttled ? std::clamp<int64_t>(copy_allowance_, 0, kMaxPartitionBytes) : kMaxPartitionBytes;

  std::optional<FetchedPartition> fetched = partition->read_for_follower(follower, cached.position, max_bytes);
  if (!fetched) return std::nullopt;
  if (throttled) copy_allowance_ -= std::ssize(fetched->batches);
  const bool urgent =
      !fetched->batches.empty() || fetched->restart_at || fetched->diverged || fetched->start != cached.sent_start;
  const bool waited = std::exchange(cached.waited, false);
  const bool watermark_moved = fetched->high_watermark != cached.sent_high_watermark;
  // Checking again at the next tick makes up for records that the follower could not use, and for a read that failed.
  if (urgent || cached.position.end < end || (watermark_moved && !waited)) session.deferred.insert(key);
  // A follower needs the high watermark only for its housekeeping, which is not worth a round trip.
  if (!urgent && !(watermark_moved && waited)) return std::nullopt;
  cached.sent_start = fetched->start;
  cached.sent_high_watermark = fetched->high_watermark;
  return fetched;
}

uint64_t ReplicaFetchHandler::probe() { return ++probes_; }

bool ReplicaFetchHandler::still_follows(NodeId follower, const Partition& partition, uint64_t probe) const {
  const auto session = sessions_.find(follower);
  if (session == sessions_.end() || session->second.probe_answered < probe) return false;
  const auto cached = session->second.partitions.find(partition.key());
  return cached != session->second.partitions.end() && cached->second.position.leader_epoch == partition.leader_epoch();
}

}  // namespace broker
