#include "broker/transactions/coordinator.h"

#include "base/logging/log.h"
#include "broker/producer_ids.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

using enum ErrorCode;

/// How long a request waits for the transaction before it to end. Clients that are told to retry back off for longer
/// than markers take.
constexpr base::Seconds kLongestWait{1};
constexpr base::Seconds kConfirmTimeout{1};
constexpr base::Seconds kPauseAfterFailedLoad{1};
constexpr base::Seconds kLoadWarningInterval{10};
constexpr base::Millis kLongestExpiryInterval = std::chrono::minutes(10);
constexpr size_t kTombstonesPerBatch = 1000;

ErrorCode error_of_commit(const Answer<>& committed) {
  if (committed) return kNone;
  return committed.error().code == kNotLeaderOrFollower ? kNotCoordinator : kCoordinatorNotAvailable;
}

}  // namespace

void TransactionCoordinator::refresh() {
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    const auto partition = load(index);
    if (partition ? !shards_[index].active.empty() : partition.error() != kNotCoordinator) tick_soon();
  }
}

Partition* TransactionCoordinator::loaded(int32_t index) const {
  const std::optional<LeaderEpoch>& epoch = shards_[index].loaded_in;
  Partition* partition = epoch ? host_.replicas.find(kTransactionsTopic, index) : nullptr;
  return partition != nullptr && partition->leads() && partition->leader_epoch() == epoch ? partition : nullptr;
}

std::expected<Partition*, ErrorCode> TransactionCoordinator::load(int32_t index) {
  if (Partition* partition = loaded(index)) return partition;
  Shard& shard = shards_[index];
  if (shard.loaded_in) unload(index);
  Partition* partition = host_.replicas.find(kTransactionsTopic, index);
  if (partition == nullptr || !partition->leads() || !host_.metadata.is_upgraded() ||
      has_foreign_transactions_topic(host_.metadata))
    return std::unexpected(kNotCoordinator);
  // Until the high watermark is current, records beyond it may be decisions that the previous leader acknowledged.
  if (!partition->has_current_watermark()) return std::unexpected(kCoordinatorLoadInProgress);
  if (host_.scheduler.now() < shard.load_at) return std::unexpected(kCoordinatorNotAvailable);
  const base::Result<> read =
      read_transactions(*partition, [&](std::string id, std::optional<Transaction> transaction) {
        transaction ? void(shard.transactions[std::move(id)] = *std::move(transaction))
                    : void(shard.transactions.erase(id));
      });
  if (!read) {
    unload(index);
    shard.load_at = host_.scheduler.now() + kPauseAfterFailedLoad;
    partition->suspect(read.error());
    if (host_.scheduler.now() >= next_warning_) {
      next_warning_ = host_.scheduler.now() + kLoadWarningInterval;
      base::log_error("Cannot load transactions: {}", read.error().text());
    }
    return std::unexpected(kCoordinatorNotAvailable);
  }
  shard.loaded_in = partition->leader_epoch();
  for (const auto& [id, transaction] : shard.transactions) {
    if (transaction.is_open())
      shard.active[id].unmarked = {transaction.partitions().begin(), transaction.partitions().end()};
  }
  if (!shard.active.empty()) tick_soon();
  return partition;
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

void TransactionCoordinator::init(const std::string& id, std::optional<ProducerEpoch> own, int32_t timeout_ms,
                                  Done done) {
  if (timeout_ms <= 0 || base::Millis(timeout_ms) > options_.max_timeout) return done(kInvalidTransactionTimeout, {});
  submit(
      id, [=](Transaction& transaction, const auto& context) { return transaction.init(own, timeout_ms, context); },
      std::move(done));
}

void TransactionCoordinator::add(const std::string& id, ProducerEpoch caller, std::vector<PartitionKey> partitions,
                                 Done done) {
  // Markers skip the partitions that the metadata lacks, so it must have had each one.
  for (const PartitionKey key : partitions) {
    if (host_.metadata.find_partition(key) == nullptr) return done(kUnknownTopicOrPartition, {});
  }
  submit(
      id,
      [caller, added = std::move(partitions)](Transaction& transaction, const auto& context) {
        return transaction.add(caller, added, context);
      },
      std::move(done));
}

void TransactionCoordinator::end(const std::string& id, ProducerEpoch caller, bool commits, bool raises_epoch,
                                 Done done) {
  submit(
      id,
      [=](Transaction& transaction, const auto& context) {
        return transaction.end(caller, commits, raises_epoch, context);
      },
      std::move(done));
}

void TransactionCoordinator::receive(NodeId sender, const AdmissionRequest& request) {
  const Done reply = [this, sender, id = request.id, asked = request.partitions](ErrorCode error,
                                                                                 const Transaction& transaction) {
    CoordinatorReply answer{id, error, transaction.number()};
    for (const PartitionKey key : asked) {
      if (!transaction.includes(key)) answer.not_added.push_back(key);
    }
    std::ranges::sort(answer.not_added);
    host_.send(sender, std::move(answer));
  };
  request.adds ? add(request.transactional_id, request.producer, request.partitions, reply) : verify(request, reply);
}

void TransactionCoordinator::verify(const AdmissionRequest& request, Done done) {
  const int32_t index = transactions_partition_of(request.transactional_id);
  const auto partition = load(index);
  if (!partition) return done(partition.error(), {});
  const auto found = shards_[index].transactions.find(request.transactional_id);
  const Transaction transaction = found == shards_[index].transactions.end() ? Transaction() : found->second;
  const ErrorCode error = transaction.verify(request.producer);
  const auto is_included = [&](PartitionKey key) { return transaction.includes(key); };
  if (error != kNone || !std::ranges::all_of(request.partitions, is_included)) {
    return confirm(**partition, error, transaction, std::move(done));
  }
  // Even a deposed coordinator may say yes: the partitions will get this transaction's marker, or have it already.
  (*partition)
      ->when_committed(
          shards_[index].active.at(request.transactional_id).stored_until,
          [transaction, done](const Answer<>& committed) { done(error_of_commit(committed), transaction); });
}

void TransactionCoordinator::receive(NodeId sender, const AbortRequest& request) {
  if (request.state_partition < 0 || request.state_partition >= kTransactionsPartitions) return;
  const Done reply = [this, sender, id = request.id](ErrorCode error, const Transaction& /*transaction*/) {
    host_.send(sender, CoordinatorReply{id, error});
  };
  const auto partition = load(request.state_partition);
  if (!partition) return reply(partition.error(), {});
  const Shard& shard = shards_[request.state_partition];
  for (const auto& [id, activity] : shard.active) {
    const Transaction& transaction = shard.transactions.at(id);
    if (transaction.writer_id() != request.producer_id || !transaction.includes(request.partition)) continue;
    // The answer waits for the markers, so that the operator's next look finds the partitions free.
    const auto abort = [is_decided = false](Transaction& open, const Transaction::Context& context) mutable {
      if (std::exchange(is_decided, true)) return Transaction::Step();
      Transaction::Step step = open.abort(context);
      if (step.error == kNone) step.error = kConcurrentTransactions;
      return step;
    };
    return submit(std::string(id), abort, reply);
  }
  confirm(**partition, kTransactionalIdNotFound, {}, reply);
}

void TransactionCoordinator::submit(const std::string& id, Input input, Done done) {
  if (id.empty()) return done(kInvalidRequest, {});
  run(id, {std::move(input), std::move(done), host_.scheduler.now() + kLongestWait});
}

void TransactionCoordinator::run(const std::string& id, Request request, std::optional<int64_t> fresh_id) {
  const int32_t index = transactions_partition_of(id);
  const auto partition = load(index);
  if (!partition) return request.done(partition.error(), {});
  Shard& shard = shards_[index];
  const auto found = shard.transactions.find(id);
  Transaction transaction = found == shard.transactions.end() ? Transaction() : found->second;
  const Transaction::Step step = request.input(transaction, {host_.scheduler.unix_ms(), fresh_id});

  if (step.needs_id) {
    return producer_ids_.next([this, id, request = std::move(request)](std::optional<int64_t> fresh) {
      fresh ? run(id, request, fresh) : request.done(kCoordinatorLoadInProgress, {});
    });
  }
  if (step.changed && !store(id, transaction, **partition)) return request.done(kCoordinatorNotAvailable, {});
  if (step.error == kConcurrentTransactions) {
    shard.active.at(id).waiting.push_back(std::move(request));
  } else if (step.changed) {
    (*partition)
        ->when_committed((*partition)->log().end_offset(),
                         [transaction, done = std::move(request.done)](const Answer<>& committed) {
                           done(error_of_commit(committed), transaction);
                         });
  } else {
    confirm(**partition, step.error, transaction, std::move(request.done));
  }
}

bool TransactionCoordinator::store(const std::string& id, const Transaction& transaction, Partition& partition) {
  if (!partition.check_enough_replicas()) return false;
  const Offset before = partition.log().end_offset();
  // A failure can leave the record in the log.
  std::ignore = partition.append(encode_transaction(id, transaction, host_.scheduler.unix_ms()));
  const Offset end = partition.log().end_offset();
  if (end == before) return false;

  Shard& shard = shards_[partition.key().index];
  const bool was_ending = std::exchange(shard.transactions[id], transaction).is_ending();
  if (!transaction.is_open()) {
    shard.active.erase(id);
    return true;
  }
  Activity& activity = shard.active[id];
  activity.stored_until = end;
  if (transaction.is_ending() && !was_ending) {
    activity.unmarked = {transaction.partitions().begin(), transaction.partitions().end()};
    activity.resend_at = {};
    partition.when_committed(
        end, [this, id](const Answer<>& /*committed*/) { host_.scheduler.post([this, id] { send_markers(id); }); });
  }
  tick_soon();
  return true;
}

void TransactionCoordinator::confirm(Partition& partition, ErrorCode error, const Transaction& transaction, Done done) {
  // A coordinator that has been deposed without knowing it would call a producer fenced, or a later transaction
  // committed.
  replicator_.confirm(partition, kConfirmTimeout, [error, transaction, done = std::move(done)](bool confirmed) {
    done(confirmed ? error : kNotCoordinator, transaction);
  });
}

std::expected<const Transaction*, ErrorCode> TransactionCoordinator::find(const std::string& id) {
  const int32_t index = transactions_partition_of(id);
  if (const auto partition = load(index); !partition) return std::unexpected(partition.error());
  const auto found = shards_[index].transactions.find(id);
  if (found == shards_[index].transactions.end()) return std::unexpected(kTransactionalIdNotFound);
  return &found->second;
}

void TransactionCoordinator::for_each(bool only_open,
                                      const std::function<void(const std::string&, const Transaction&)>& visit) const {
  for (const Shard& shard : shards_) {
    if (!only_open) {
      for (const auto& [id, transaction] : shard.transactions) visit(id, transaction);
      continue;
    }
    for (const auto& [id, activity] : shard.active) {
      if (const Transaction& transaction = shard.transactions.at(id); transaction.is_open()) visit(id, transaction);
    }
  }
}

bool TransactionCoordinator::is_loading() const {
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    if (loaded(index) == nullptr && host_.replicas.leader_of(kTransactionsTopic, index)) return true;
  }
  return false;
}

}  // namespace broker
