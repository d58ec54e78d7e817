#include "base/logging/log.h"
#include "base/text/text.h"
#include "broker/replication/replicas.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

constexpr base::Millis kTickInterval{100};
constexpr base::Millis kResendMarkersAfter{300};
constexpr size_t kMaxLoggedIdBytes = 200;

}  // namespace

void TransactionCoordinator::tick_soon() {
  if (ticker_) return;
  ticker_ = host_.scheduler.at(host_.scheduler.now() + kTickInterval, [this] {
    const auto fired = std::move(ticker_);
    tick();
  });
}

void TransactionCoordinator::tick() {
  refresh();
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    std::vector<std::string> ids;
    for (const auto& [id, activity] : shards_[index].active) ids.push_back(id);
    for (const std::string& id : ids) {
      Partition* partition = loaded(index);
      if (partition != nullptr && shards_[index].active.contains(id)) tick(id, shards_[index], *partition);
    }
  }
}

void TransactionCoordinator::tick(const std::string& id, Shard& shard, Partition& partition) {
  const Transaction& current = shard.transactions.at(id);
  if (current.is_ending()) {
    std::deque<Request>& waiting = shard.active.at(id).waiting;
    for (; !waiting.empty() && waiting.front().deadline <= host_.scheduler.now(); waiting.pop_front()) {
      waiting.front().done(ErrorCode::kConcurrentTransactions, {});
    }
    return send_markers(id);
  }
  // What cannot be stored now is tried again at the next tick.
  Transaction transaction = current;
  if (!transaction.is_open()) {
    store(id, transaction, partition);
  } else if (transaction.expire({host_.scheduler.unix_ms()}).changed && store(id, transaction, partition)) {
    base::log_warn("Aborting the transaction of {}, which has been open for longer than its timeout of {} ms",
                   base::abbreviate(id, kMaxLoggedIdBytes), transaction.timeout_ms());
  }
}

void TransactionCoordinator::send_markers(const std::string& id) {
  const int32_t index = transactions_partition_of(id);
  Shard& shard = shards_[index];
  const Partition* partition = loaded(index);
  const auto found = shard.active.find(id);
  if (partition == nullptr || found == shard.active.end() || !shard.transactions.at(id).is_ending()) return;
  Activity& activity = found->second;
  // Until the decision is committed, the next coordinator could make another.
  if (partition->high_watermark() < activity.stored_until) return;
  if (host_.scheduler.now() < activity.resend_at) return;
  activity.resend_at = host_.scheduler.now() + kResendMarkersAfter;

  std::erase_if(activity.unmarked, [this](PartitionKey key) { return host_.metadata.find_partition(key) == nullptr; });
  if (activity.unmarked.empty()) return complete(id, shard);
  std::map<NodeId, std::vector<PartitionKey>> by_leader;
  for (const PartitionKey key : activity.unmarked) by_leader[host_.metadata.find_partition(key)->leader].push_back(key);
  by_leader.erase(kNoNode);
  const Marker marker = shard.transactions.at(id).marker(partition->leader_epoch().value);
  for (auto& [leader, partitions] : by_leader) host_.send(leader, MarkerRequest{id, marker, std::move(partitions)});
}

void TransactionCoordinator::receive(NodeId /*sender*/, const MarkerReply& reply) {
  const std::string& id = reply.transactional_id;
  const int32_t index = transactions_partition_of(id);
  Shard& shard = shards_[index];
  const auto found = shard.active.find(id);
  if (loaded(index) == nullptr || found == shard.active.end()) return;
  const Transaction& transaction = shard.transactions.at(id);
  if (!transaction.is_ending() || transaction.marker(reply.marker.coordinator_epoch) != reply.marker) return;
  for (const PartitionKey key : reply.committed) found->second.unmarked.erase(key);
  if (found->second.unmarked.empty()) complete(id, shard);
}

void TransactionCoordinator::complete(const std::string& id, Shard& shard) {
  // A later tick stores this, unless the next transaction has begun by then. A coordinator that does not learn of it
  // only sends the markers again.
  shard.transactions.at(id).complete();
  for (Request& request : std::exchange(shard.active.at(id).waiting, {})) run(id, std::move(request));
}

}  // namespace broker
