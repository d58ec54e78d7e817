#include "broker/transactions/coordinator.h"

#include "broker/producer_ids.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

using enum ErrorCode;

/// How long a request waits for the transaction before it to end. Clients that are told to retry back off for longer
/// than markers take.
constexpr base::Seconds kLongestWait{1};
constexpr base::Seconds kConfirmTimeout{1};

ErrorCode error_of_commit(const Answer<>& committed) {
  if (committed) return kNone;
  return committed.error().code == kNotLeaderOrFollower ? kNotCoordinator : kCoordinatorNotAvailable;
}

}  // namespace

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
    if (transaction.writer_id() != request.producer.id || !transaction.includes(request.partition)) continue;
    if (transaction.state() == TransactionState::kOngoing && transaction.producer() != request.producer)
      return confirm(**partition, kInvalidTxnState, transaction, reply);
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
    if (!shard.is_loaded) continue;
    if (!only_open) {
      for (const auto& [id, transaction] : shard.transactions) visit(id, transaction);
      continue;
    }
    for (const auto& [id, activity] : shard.active) {
      if (const Transaction& transaction = shard.transactions.at(id); transaction.is_open()) visit(id, transaction);
    }
  }
}

}  // namespace broker
