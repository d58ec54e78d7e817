#include "broker/transactions/participant.h"

#include "base/logging/log.h"
#include "broker/groups/coordinator.h"
#include "broker/transactions/state_topic.h"

namespace broker {
namespace {

using enum ErrorCode;

/// Longer than a coordinator lets a request wait.
constexpr base::Millis kQuestionTimeout{1500};

Answer<> admission_of(Partition* partition, ProducerEpoch producer, const CoordinatorReply& reply) {
  if (partition == nullptr || !partition->leads())
    return reject(kNotLeaderOrFollower, "The partition has a new leader.");
  if (reply.error == kProducerFenced) {
    return reject(kInvalidProducerEpoch,
                  "The transaction has timed out or was aborted, or another producer has taken its transactional.id.");
  }
  if (reply.error == kInvalidProducerIdMapping || reply.error == kInvalidRequest) {
    return reject(kInvalidProducerIdMapping, "Producer {} does not have that transactional.id.", producer.id);
  }
  if (reply.error == kInvalidTxnState ||
      (reply.error == kNone && std::ranges::binary_search(reply.not_added, partition->key()))) {
    return reject(kInvalidTxnState, "The partition is not part of an open transaction of this producer.");
  }
  if (reply.error != kNone) return reject(kCoordinatorNotAvailable, "The transaction's coordinator is not ready.");
  // A retry learns why, from a coordinator that is up to date.
  if (partition->log().transactions().producer(producer.id).last_ended >= reply.transaction) {
    return reject(kCoordinatorNotAvailable, "The transaction ended while its coordinator was asked.");
  }
  return {};
}

}  // namespace

bool TransactionParticipant::is_admitted(Partition& partition, ProducerEpoch producer) const {
  const TransactionIndex::Producer known = partition.log().transactions().producer(producer.id);
  return known.is_open() && known.epoch == producer.epoch && !held_.contains({producer, partition.key()});
}

void TransactionParticipant::admit(Partition& partition, const TransactionalWriter& writer, size_t held_bytes,
                                   Done write) {
  if (is_admitted(partition, writer.producer)) return write({});
  if (held_bytes_ > 0 && held_bytes_ + held_bytes > kMaxHeldBytes) {
    return write(reject(kCoordinatorNotAvailable, "Too many writes wait for their transactions' coordinators."));
  }
  held_bytes_ += held_bytes;
  std::vector<HeldWrite>& held = held_[{writer.producer, partition.key()}];
  held.push_back({held_bytes, std::move(write)});
  if (held.size() > 1) return;
  if (unasked_.empty()) host_.scheduler.post([this] { ask_for_admissions(); });
  unasked_[writer].push_back(partition.key());
}

void TransactionParticipant::ask(int32_t state_partition, auto request, OnReply on_reply) {
  const uint64_t id = request.id = next_request_id_++;
  const NodeId coordinator = host_.metadata.is_upgraded() ? coordinator_of(host_.metadata, state_partition) : kNoNode;
  const base::Instant deadline = host_.scheduler.now() + (coordinator == kNoNode ? base::Millis() : kQuestionTimeout);
  questions_[id] = {std::move(on_reply), host_.scheduler.at(deadline, [this, id] {
                      receive(kNoNode, CoordinatorReply{id, kCoordinatorNotAvailable});
                    })};
  if (coordinator != kNoNode) host_.send(coordinator, std::move(request));
}

void TransactionParticipant::ask_for_admissions() {
  for (const auto& [writer, partitions] : std::exchange(unasked_, {})) {
    ask(transactions_partition_of(writer.transactional_id),
        AdmissionRequest{0, writer.transactional_id, writer.producer, writer.adds_partitions, partitions},
        [this, producer = writer.producer, asked = partitions](const CoordinatorReply& reply) {
          for (const PartitionKey key : asked) release(producer, key, reply);
        });
  }
}

void TransactionParticipant::receive(NodeId /*sender*/, const CoordinatorReply& reply) {
  if (const auto question = questions_.extract(reply.id)) question.mapped().on_reply(reply);
}

void TransactionParticipant::release(ProducerEpoch producer, PartitionKey key, const CoordinatorReply& reply) {
  const auto held = held_.extract({producer, key});
  for (bool is_first = true; const auto& [bytes, write] : held.mapped()) {
    held_bytes_ -= bytes;
    const Answer<> admission = admission_of(host_.replicas.find(key), producer, reply);
    // The question was about the first. The others may be of a transaction that has begun since.
    const bool is_stale = !std::exchange(is_first, false) && code_of(admission) == kInvalidTxnState;
    write(is_stale ? reject(kCoordinatorNotAvailable, "An earlier write of the producer was refused.") : admission);
  }
}

void TransactionParticipant::receive(NodeId sender, const MarkerRequest& request) {
  struct Progress {
    MarkerReply reply;
    size_t unfinished = 1;
  };
  const auto progress = std::make_shared<Progress>(MarkerReply{request.transactional_id, request.marker});
  const auto finish = [this, sender, progress] {
    if (--progress->unfinished == 0) host_.send(sender, std::move(progress->reply));
  };
  for (const PartitionKey key : request.partitions) {
    Partition* partition = host_.replicas.find(key);
    if (partition == nullptr || !partition->leads()) continue;
    ++progress->unfinished;
    const Done done = [key, progress, finish](const Answer<>& committed) {
      if (committed) progress->reply.committed.push_back(key);
      finish();
    };
    const TransactionIndex::Producer known = partition->log().transactions().producer(request.marker.producer_id);
    const bool is_repeated = request.marker.transaction <= known.last_ended;
    is_repeated ? partition->when_synced_and_committed(known.last_marker + 1, done)
                : write_marker(*partition, request.marker, done);
  }
  finish();
}

void TransactionParticipant::write_marker(Partition& partition, const Marker& marker, const Done& done) {
  const controller::TopicInfo* topic = host_.metadata.find_topic(partition.key().topic);
  const Answer<> appended = topic != nullptr && topic->name == kOffsetsTopic ? groups_.append_marker(partition, marker)
                                                                             : partition.append_marker(marker);
  // Nobody sends a marker again once it is confirmed, so a power cut must not take it.
  appended ? partition.when_synced_and_committed(partition.log().end_offset(), done) : done(appended);
}

void TransactionParticipant::abort(Partition& partition, ProducerEpoch producer, const Done& done) {
  const int64_t producer_id = producer.id;
  const Offset open_since = partition.log().transactions().producer(producer_id).open_since;
  const auto decide = [this, held = partition.shared_from_this(), producer_id, open_since,
                       done](const std::multiset<ErrorCode>& replies) {
    if (replies.contains(kNone)) return done({});
    if (replies.contains(kInvalidTxnState)) return done(reject(kInvalidTxnState, "The transaction has ended."));
    if (replies.count(kTransactionalIdNotFound) < replies.size()) {
      return done(reject(kCoordinatorNotAvailable, "A coordinator that may know the transaction does not answer."));
    }
    const TransactionIndex::Producer known = held->log().transactions().producer(producer_id);
    if (!known.is_open() || known.open_since != open_since) {
      return done(reject(kInvalidTxnState, "The producer has no transaction open here."));
    }
    base::log_warn(
        "Aborting the transaction that producer {} has had open in {} since offset {}, which no coordinator knows",
        producer_id, held->log().folder(), open_since);
    write_marker(*held, {producer_id, known.epoch, false, known.coordinator_epoch, known.last_ended}, done);
  };
  // A partition knows a transaction's producer id, and not the transactional id that would name its coordinator.
  const auto replies = std::make_shared<std::multiset<ErrorCode>>();
  for (int32_t index = 0; index < kTransactionsPartitions; ++index) {
    ask(index, AbortRequest{0, index, producer, partition.key()}, [replies, decide](const CoordinatorReply& reply) {
      replies->insert(reply.error);
      if (replies->size() == kTransactionsPartitions) decide(*replies);
    });
  }
}

}  // namespace broker
