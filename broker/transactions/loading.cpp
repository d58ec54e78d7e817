/// The part of TransactionCoordinator that takes ids into memory and drops them.

#include "base/logging/log.h"
#include "broker/replication/replicas.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr base::Seconds kPauseAfterFailedLoad{1};
constexpr base::Seconds kLoadWarningInterval{10};
constexpr base::Millis kLongestExpiryInterval = std::chrono::minutes(10);
constexpr size_t kTombstonesPerBatch = 1000;

bool leads_in(const Partition* partition, std::optional<LeaderEpoch> epoch) {
  return partition != nullptr && partition->leads() && partition->leader_epoch() == epoch;
}

}  // namespace

void TransactionCoordinator::refresh() {
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    const auto partition = load(index);
    if (partition ? !shards_[index].active.empty() : partition.error() != kNotCoordinator) tick_soon();
  }
}

Partition* TransactionCoordinator::loaded(int32_t index) const {
  const Shard& shard = shards_[index];
  Partition* partition = shard.is_loaded ? host_.replicas.find(kTransactionsTopic, index) : nullptr;
  return leads_in(partition, shard.read_in) ? partition : nullptr;
}

std::expected<Partition*, ErrorCode> TransactionCoordinator::load(int32_t index) {
  if (Partition* partition = loaded(index)) return partition;
  const Shard& shard = shards_[index];
  Partition* partition = host_.replicas.find(kTransactionsTopic, index);
  if (shard.read_in && !leads_in(partition, shard.read_in)) unload(index);
  if (partition == nullptr || !partition->leads() || !host_.metadata.is_upgraded() ||
      has_foreign_transactions_topic(host_.metadata))
    return std::unexpected(kNotCoordinator);
  // Until the high watermark is current, records beyond it may be decisions that the previous leader acknowledged.
  if (!partition->has_current_watermark() || shard.next_read) return std::unexpected(kCoordinatorLoadInProgress);
  if (host_.scheduler.now() < shard.load_at) return std::unexpected(kCoordinatorNotAvailable);
  return read_further(index, *partition);
}

std::expected<Partition*, ErrorCode> TransactionCoordinator::read_further(int32_t index, Partition& partition) {
  Shard& shard = shards_[index];
  const base::Result<Offset> next =
      read_transactions(partition, shard.read_until, options_.load_step_bytes, shard.transactions);
  if (!next) {
    unload(index);
    shard.load_at = host_.scheduler.now() + kPauseAfterFailedLoad;
    partition.suspect(next.error());
    if (host_.scheduler.now() >= next_warning_) {
      next_warning_ = host_.scheduler.now() + kLoadWarningInterval;
      base::log_error("Cannot load transactions: {}", next.error().text());
    }
    return std::unexpected(kCoordinatorNotAvailable);
  }
  shard.read_in = partition.leader_epoch();
  shard.read_until = *next;
  if (*next < partition.high_watermark()) {
    shard.next_read = host_.scheduler.at(host_.scheduler.now(), [this, index] {
      const auto fired = std::move(shards_[index].next_read);
      if (!load(index)) tick_soon();
    });
    return std::unexpected(kCoordinatorLoadInProgress);
  }
  shard.is_loaded = true;
  for (const auto& [id, transaction] : shard.transactions) {
    if (transaction.is_open())
      shard.active[id].unmarked = {transaction.partitions().begin(), transaction.partitions().end()};
  }
  if (!shard.active.empty()) tick_soon();
  return &partition;
}

void TransactionCoordinator::unload(int32_t index) {
  const Shard shard = std::exchange(shards_[index], {});
  for (const auto& [id, activity] : shard.active) {
    for (const Request& request : activity.waiting) request.done(kNotCoordinator, {});
  }
}

void TransactionCoordinator::maintain() {
  refresh();
  // One shard at a time, since each may hold very many ids.
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    Partition* partition = loaded(index);
    if (partition != nullptr && !shards_[index].transactions.empty() &&
        host_.scheduler.now() >= shards_[index].expire_at) {
      return expire_ids(shards_[index], *partition);
    }
  }
}

void TransactionCoordinator::expire_ids(Shard& shard, Partition& partition) {
  shard.expire_at = host_.scheduler.now() + std::min(options_.id_retention, kLongestExpiryInterval);
  const int64_t now_ms = host_.scheduler.unix_ms();
  std::vector<std::string> expired;
  for (const auto& [id, transaction] : shard.transactions) {
    if (base::Millis(now_ms - transaction.changed_at_ms()) >= options_.id_retention && !shard.active.contains(id)) {
      expired.push_back(id);
    }
  }
  for (std::span rest(expired); !rest.empty();) {
    const std::span ids = rest.first(std::min(rest.size(), kTombstonesPerBatch));
    if (!partition.append(encode_tombstones(ids, now_ms))) return;
    for (const std::string& id : ids) shard.transactions.erase(id);
    rest = rest.subspan(ids.size());
  }
}

bool TransactionCoordinator::is_loading() const {
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    if (loaded(index) == nullptr && host_.replicas.leader_of(kTransactionsTopic, index)) return true;
  }
  return false;
}

}  // namespace broker
