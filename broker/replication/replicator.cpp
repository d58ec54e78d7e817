#include "broker/replication/replicator.h"

#include "base/logging/log.h"

namespace broker {
namespace {

constexpr base::Seconds kWithdrawAgainAfter{1};

}  // namespace

Replicator::Replicator(base::Scheduler& scheduler, Replicas& replicas, ControllerLink& link, Messenger& messenger,
                       int64_t broker_epoch, base::Millis scrub_interval)
    : scheduler_(scheduler),
      replicas_(replicas),
      link_(link),
      messenger_(messenger),
      clock_(scheduler, 2 * kTickInterval),
      fetcher_(replicas, link.metadata(), broker_epoch,
               [this](NodeId to, ReplicaFetchRequest request) { send(to, std::move(request)); }),
      fetch_handler_(
          replicas, link.metadata(), broker_epoch,
          [this](NodeId to, ReplicaFetchResponse response) { send(to, std::move(response)); },
          [this](Partition& partition) { changed(partition); }),
      scrubber_(replicas, scrub_interval) {}

void Replicator::send(NodeId broker, Message message) {
  const controller::BrokerInfo* known = link_.metadata().find_broker(broker);
  if (known != nullptr) messenger_.send(known->status.cluster_address, std::move(message));
}

void Replicator::changed(Partition& partition) {
  changed_[partition.key()] = partition.shared_from_this();
  work_soon();
}

void Replicator::work_soon() {
  if (!std::exchange(work_due_, true)) scheduler_.post([this] { work(); });
}

void Replicator::receive(const controller::Peer& sender, const ReplicaFetchRequest& request) {
  fetch_handler_.receive(sender.id, request);
  work_soon();
}

void Replicator::receive(const controller::Peer& sender, const ReplicaFetchResponse& response) {
  fetcher_.receive(sender.id, response, clock_.now());
  work_soon();
}

void Replicator::tick() {
  fetcher_.tick(clock_.now());
  fetch_handler_.tick(clock_.now());
  scrubber_.step(clock_.now());
  for (const PartitionKey key : std::exchange(unsettled_, {})) {
    if (Partition* partition = replicas_.find(key)) changed(*partition);
  }
  work_soon();
}

void Replicator::work() {
  std::vector<controller::InSyncChange> in_sync_changes;
  // Every change is processed before anything is sent, so no message is sent as a leader or follower that this broker
  // no longer is.
  while (!changed_.empty()) look_at(*changed_.extract(changed_.begin()).mapped(), in_sync_changes);
  work_due_ = false;
  fetcher_.send(clock_.now());
  fetch_handler_.send(clock_.now());
  // No reply is needed: the outcome shows in the metadata, and a partition that sees none asks again.
  if (!in_sync_changes.empty()) link_.tell(controller::ChangeInSync{std::move(in_sync_changes)});
  settle_confirmations();
}

void Replicator::look_at(Partition& partition, std::vector<controller::InSyncChange>& in_sync_changes) {
  const PartitionKey key = partition.key();
  fetcher_.update(partition);
  fetch_handler_.offer(partition);
  if (auto in_sync_change = partition.review(link_.metadata(), clock_.now())) {
    for (const NodeId replica : in_sync_change->leaving) {
      base::log_warn("Broker {} does not keep up with {}, and leaves its in-sync set", replica,
                     partition.log().folder());
    }
    in_sync_changes.push_back(*std::move(in_sync_change));
  }
  const bool damaged = partition.is_open() && partition.health() == Partition::Health::kDamaged;
  if (damaged) withdraw(partition);
  if (damaged || partition.needs_review()) unsettled_.insert(key);
  if (partition.leads() && partition.info().moving()) {
    moving_.insert(key);
  } else {
    moving_.erase(key);
  }
}

void Replicator::withdraw(Partition& partition) {
  base::Instant& not_before = withdrawing_[partition.key()];
  if (scheduler_.now() < not_before) return;
  not_before = base::Instant::max();
  link_.ask(controller::WithdrawReplica{messenger_.self().id, partition.key(), partition.leader_epoch()},
            [this, partition = partition.shared_from_this()](const controller::Decided<std::string>& outcome) {
              withdrawing_[partition->key()] = scheduler_.now() + kWithdrawAgainAfter;
              if (outcome) partition->withdrawn();
            });
}

void Replicator::confirm(Partition& partition, base::Millis timeout, std::function<void(bool)> done) {
  const Offset end = partition.log().end_offset();
  if (!partition.replicated()) {
    return partition.when_committed(end, [done](const Answer<>& committed) { done(committed.has_value()); });
  }
  confirmations_.push_back({partition.shared_from_this(), partition.leader_epoch(), end, fetch_handler_.probe(),
                            scheduler_.now() + timeout, std::move(done)});
  work_soon();
}

void Replicator::settle_confirmations() {
  for (auto entry = confirmations_.begin(); entry != confirmations_.end();) {
    const Partition& partition = *entry->partition;
    // Only the in-sync followers need to confirm: while that set is large enough to commit, any new leader comes from
    // it.
    const bool hopeful = partition.leads() && partition.leader_epoch() == entry->epoch && partition.can_commit();
    const bool confirmed = hopeful && partition.high_watermark() >= entry->end &&
                           std::ranges::all_of(partition.counted_followers(), [&](NodeId follower) {
                             return fetch_handler_.still_follows(follower, partition, entry->probe);
                           });
    if (hopeful && !confirmed && scheduler_.now() < entry->deadline) {
      ++entry;
      continue;
    }
    const std::function<void(bool)> done = std::move(entry->done);
    entry = confirmations_.erase(entry);
    done(confirmed);
  }
}

uint64_t Replicator::bytes_to_copy() {
  uint64_t bytes = 0;
  for (const PartitionKey key : moving_) {
    if (const Partition* partition = replicas_.find(key)) bytes += partition->bytes_to_copy();
  }
  return bytes;
}

}  // namespace broker
