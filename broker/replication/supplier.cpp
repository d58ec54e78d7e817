#include "broker/replication/supplier.h"

#include <algorithm>

namespace broker {
namespace {

constexpr base::Millis kKeepAliveInterval{350};
constexpr uint64_t kMaxSupplyBytes = 4 << 20;
constexpr int64_t kMaxDeliveryBytes = 1 << 20;
/// Each may have the follower create files, which it does between its other work.
constexpr size_t kMaxDeliveriesWithRecords = 128;

}  // namespace

void Supplier::receive(NodeId follower, const Pull& pull) {
  Session& session = sessions_[follower];
  if (pull.session > session.id && pull.sequence == 0 && pull.session.leader_broker_epoch == broker_epoch_) {
    session = {.id = pull.session};
  }
  if (pull.session != session.id || pull.sequence > session.sequence) return send_(follower, {pull.session});
  if (pull.sequence < session.sequence) return;
  ++session.sequence;
  session.asked = pull.supplies_seen == session.supplies_sent;
  if (session.asked) session.probe_answered = session.probe_sent;
  for (const auto& [key, position] : pull.changes) {
    if (!position) {
      session.seats.erase(key);
      continue;
    }
    GroupLease& lease = session.seats[key];
    if (lease.position.leader_epoch != position->leader_epoch) lease = {.queued = lease.queued};
    lease.position = *position;
    if (Partition* partition = replicas_.find(key)) heard_(*partition);
  }
}

void Supplier::offer(Partition& partition) {
  if (!partition.leads()) return;
  for (const NodeId follower : partition.info().replicas) {
    const auto session = sessions_.find(follower);
    if (session == sessions_.end()) continue;
    const auto lease = session->second.seats.find(partition.key());
    if (lease == session->second.seats.end()) continue;
    partition.hear(follower, session->second.id.follower_broker_epoch, lease->second.position);
    enqueue(session->second, lease->first, lease->second);
  }
}

void Supplier::reconsider(NodeId follower) {
  const auto session = sessions_.find(follower);
  if (session == sessions_.end()) return;
  for (const auto& [key, lease] : session->second.seats) {
    if (Partition* partition = replicas_.find(key)) heard_(*partition);
  }
}

void Supplier::enqueue(Session& session, PartitionKey key, GroupLease& lease) {
  if (!std::exchange(lease.queued, true)) session.queue.push_back(key);
}

void Supplier::send(base::Instant now) {
  for (auto& [follower, session] : sessions_) {
    if (session.asked) supply(follower, session, now);
  }
}

void Supplier::tick(base::Instant now) {
  const auto elapsed = std::min<base::Instant::duration>(now - std::exchange(ticked_at_, now), base::Seconds(1));
  const auto earned =
      static_cast<int64_t>(std::chrono::duration<double>(elapsed).count() * static_cast<double>(metadata_.copy_rate()));
  copy_allowance_ = std::min<int64_t>(copy_allowance_, 0) + std::max<int64_t>(earned, 1);
  for (auto& [follower, session] : sessions_) {
    session.overdue = !session.seats.empty() && now - session.sent_at >= kKeepAliveInterval;
    for (const PartitionKey key : std::exchange(session.deferred, {})) {
      const auto lease = session.seats.find(key);
      if (lease == session.seats.end()) continue;
      lease->second.waited = true;
      enqueue(session, key, lease->second);
    }
  }
}

void Supplier::supply(NodeId follower, Session& session, base::Instant now) {
  Supply supply{session.id, session.supplies_sent + 1};
  uint64_t bytes = 0;
  size_t with_records = 0;
  while (!session.queue.empty() && bytes < kMaxSupplyBytes && with_records < kMaxDeliveriesWithRecords) {
    const auto lease = session.seats.find(session.queue.front());
    session.queue.pop_front();
    if (lease == session.seats.end() || !std::exchange(lease->second.queued, false)) continue;
    std::optional<Delivery> delivery = prepare(follower, session, lease->first, lease->second);
    if (!delivery) continue;
    bytes += delivery->batches.size();
    with_records += delivery->batches.empty() ? 0 : 1;
    supply.deliveries.push_back(*std::move(delivery));
  }
  const bool probing = session.probe_sent < probes_ && !session.seats.empty();
  if (supply.deliveries.empty() && !session.overdue && !probing) return;
  ++session.supplies_sent;
  session.asked = session.overdue = false;
  session.sent_at = now;
  session.probe_sent = probes_;
  send_(follower, std::move(supply));
}

std::optional<Delivery> Supplier::prepare(NodeId follower, Session& session, PartitionKey key, GroupLease& lease) {
  Partition* partition = replicas_.find(key);
  if (partition == nullptr || !partition->leads()) return std::nullopt;
  const controller::PartitionInfo& info = partition->info();
  const Offset end = partition->log().end_offset();
  const bool is_new = info.moving() && !has(info.in_sync, follower) &&
                      std::ranges::find(info.replicas, follower) >= info.replicas.begin() + info.factor();
  if (is_new && !lease.backlog_end) lease.backlog_end = end;
  const bool throttled = is_new && lease.position.end < *lease.backlog_end;
  // The allowance may have been earned before the rate was lowered.
  copy_allowance_ = std::min(copy_allowance_, metadata_.copy_rate() / 4 + 1);
  const int64_t max_bytes = throttled ? std::clamp<int64_t>(copy_allowance_, 0, kMaxDeliveryBytes) : kMaxDeliveryBytes;

  std::optional<Delivery> delivery = partition->deliver(follower, lease.position, max_bytes);
  if (!delivery) return std::nullopt;
  if (throttled) copy_allowance_ -= std::ssize(delivery->batches);
  const bool urgent =
      !delivery->batches.empty() || delivery->restart_at || delivery->diverged || delivery->start != lease.told_start;
  const bool waited = std::exchange(lease.waited, false);
  const bool marks_moved = delivery->high_watermark != lease.told_high_watermark;
  // Looking again makes up for a delivery that the follower could not use, and for a read that failed.
  if (urgent || lease.position.end < end || (marks_moved && !waited)) session.deferred.insert(key);
  // A follower needs the high watermark only for its housekeeping, which is not worth a round trip.
  if (!urgent && !(marks_moved && waited)) return std::nullopt;
  lease.told_start = delivery->start;
  lease.told_high_watermark = delivery->high_watermark;
  return delivery;
}

uint64_t Supplier::probe() { return ++probes_; }

bool Supplier::still_follows(NodeId follower, const Partition& partition, uint64_t probe) const {
  const auto session = sessions_.find(follower);
  if (session == sessions_.end() || session->second.probe_answered < probe) return false;
  const auto lease = session->second.seats.find(partition.key());
  return lease != session->second.seats.end() && lease->second.position.leader_epoch == partition.leader_epoch();
}

}  // namespace broker
