#include "broker/handlers/api.h"
#include "broker/internal_topics.h"
#include "broker/protocol/record_messages.h"
#include "broker/replication/replicator.h"
#include "broker/transactions/participant.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr int16_t kAllReplicas = -1;
/// From here on a producer has a new epoch for each transaction, and leaves it to leaders to add its partitions.
constexpr int16_t kFirstRisingEpochVersion = 12;
constexpr base::Millis kProduceConfirmTimeout{500};
/// Decompression blocks other clients, so once a request has decompressed to this much, the client must resend the
/// rest.
constexpr int64_t kMaxUnpackedPerRequest = 256 << 20;

/// A produce request, until each of its batches is stored or refused.
class PendingProduce : public std::enable_shared_from_this<PendingProduce> {
 public:
  PendingProduce(Services& services, const Call& call, const ProduceRequest& request)
      : services_(services), acks_(request.acks), pending_(call) {}

  void start(const ProduceRequest& request) {
    for_each_partition(request.topics, pending_.response.topics,
                       [&](const auto& topic, const auto& sent, auto& answer) {
                         const std::string_view batch = sent.records.bytes;
                         const std::optional<BatchHeader> header = BatchHeader::parse(batch);
                         const bool is_transactional =
                             header && header->is_transactional() && !header->is_control() && header->producer_id >= 0;
                         Answer<> allowed = is_transactional ? check_transactional(request) : Answer<>();
                         if (allowed) allowed = pending_.call().check_topic(Operation::kWrite, topic);
                         if (!allowed) return set_error(answer, allowed.error());
                         const Answer<Partition*> partition = find_writable(topic, sent.index);
                         if (!partition) return refuse(topic, batch, partition.error(), answer);
                         if (!is_transactional) return append(**partition, batch, answer);
                         const TransactionalWriter writer{*request.transactional_id,
                                                          {header->producer_id, header->producer_epoch},
                                                          pending_.call().version >= kFirstRisingEpochVersion};
                         append_in_transaction(**partition, topic, writer, batch, answer);
                       });
    if (acks_ != 0) return pending_.finish_part();
    // Losing the connection is the only way for a client that wants no response to learn of an error.
    refusal_ ? pending_.call().slot->disconnect("records sent with acks=0 were refused: " + *refusal_)
             : pending_.call().slot->send({});
  }

 private:
  using Result = ProduceResponse::Partition;

  [[nodiscard]] Answer<> check_transactional(const ProduceRequest& request) const {
    if (!request.transactional_id) {
      return reject(kTransactionalIdAuthorizationFailed,
                    "The batch is transactional, but the request has no transactional id.");
    }
    if (acks_ != kAllReplicas) return reject(kInvalidRequiredAcks, "A transaction needs acks=all.");
    return pending_.call().check_transactional_id(Operation::kWrite, *request.transactional_id);
  }

  Answer<Partition*> find_writable(const std::string& topic, int32_t index) {
    if (unpacked_bytes_ >= kMaxUnpackedPerRequest) {
      return reject(kRequestTimedOut, "The request unpacks to more than {} MiB. Send the rest of it again.",
                    kMaxUnpackedPerRequest >> 20);
    }
    if (acks_ < kAllReplicas || acks_ > 1) return reject(kInvalidRequiredAcks, "acks must be 0, 1 or all.");
    if (is_internal_topic(topic)) return reject(kInvalidTopic, "Only the broker writes to {}.", topic);
    Answer<Partition*> partition = services_.replicas.leader_of(topic, index);
    if (partition && acks_ == kAllReplicas) {
      if (Answer<> enough = (*partition)->check_enough_replicas(); !enough) return std::unexpected(enough.error());
    }
    return partition;
  }

  void append_in_transaction(Partition& partition, const std::string& topic, const TransactionalWriter& writer,
                             std::string_view batch, Result& answer) {
    if (services_.participant.is_admitted(partition, writer.producer)) return append(partition, batch, answer);
    pending_.expect_part();
    services_.participant.admit(
        partition, writer, batch.size(),
        [this, self = shared_from_this(), topic, copy = std::string(batch), &answer](const Answer<>& admitted) {
          const Answer<Partition*> writable =
              admitted ? find_writable(topic, answer.index) : std::unexpected(admitted.error());
          writable ? append_first(**writable, copy, answer) : refuse(topic, copy, writable.error(), answer);
          pending_.finish_part();
        });
  }

  /// For a batch that may be its transaction's first in the partition.
  void append_first(Partition& partition, std::string_view batch, Result& answer) {
    // Otherwise an unknown producer may begin at any number, since its state may have expired.
    const bool has_new_epoch = pending_.call().version >= kFirstRisingEpochVersion;
    if (!has_new_epoch ||
        !partition.log().producers().is_unknown_producer_midstream(BatchHeader::parse(batch).value())) {
      return append(partition, batch, answer);
    }
    answer.log_start_offset = partition.log().start_offset();
    set_error(answer, {kOutOfOrderSequenceNumber, "A transaction's first batch in a partition has sequence number 0."});
    confirm_error(partition, answer);
  }

  void append(Partition& partition, std::string_view batch, Result& answer) {
    answer.log_start_offset = partition.log().start_offset();
    const Answer<Placement> placement = partition.append(batch, &unpacked_bytes_);
    if (!placement) set_error(answer, placement.error());
    if (acks_ == 0) return;
    if (!placement) return confirm_error(partition, answer);
    answer.base_offset = placement->base_offset;
    if (partition.log().config().stamps_append_time) answer.log_append_time_ms = placement->max_timestamp;
    pending_.expect_part();
    const auto finish = [self = shared_from_this(), &answer](const Answer<>& stored) {
      if (!stored) self->set_error(answer, stored.error());
      self->pending_.finish_part();
    };
    acks_ == kAllReplicas ? partition.when_committed(placement->next_offset, finish)
                          : partition.when_durable(placement->next_offset, finish);
  }

  /// Some errors can be fatal to a producer, and a deposed leader lacks its later batches and markers. So they wait
  /// until the leadership is confirmed.
  void confirm_error(Partition& partition, Result& answer) {
    if (!partition.replicated() || (answer.error != kOutOfOrderSequenceNumber && answer.error != kInvalidTxnState))
      return;
    pending_.expect_part();
    services_.replicator.confirm(
        partition, kProduceConfirmTimeout, [self = shared_from_this(), &answer](bool confirmed) {
          if (!confirmed)
            self->set_error(answer, {kNotLeaderOrFollower, "This broker may no longer lead the partition."});
          self->pending_.finish_part();
        });
  }

  /// For a batch that has not reached the log.
  void refuse(const std::string& topic, std::string_view batch, ApiError error, Result& answer) {
    // Batches that follow this one on the connection must not get in ahead of its retry.
    if (Partition* held = services_.replicas.find(topic, answer.index))
      held->log().refused(batch, services_.scheduler.unix_ms());
    // Not every producer retries on a coordinator's errors, so Kafka sends this one for them.
    if (error.code == kCoordinatorNotAvailable) error.code = kNotEnoughReplicas;
    if (error.code == kInvalidTxnState && pending_.call().version >= 11) error.code = kTransactionAbortable;
    set_error(answer, error);
  }

  void set_error(Result& answer, const ApiError& error) {
    refusal_ = error.message;
    answer = {.index = answer.index,
              .error = error.code,
              .log_start_offset = answer.log_start_offset,
              .message = error.message};
  }

  Services& services_;
  int16_t acks_;
  PendingResponse<ProduceResponse> pending_;
  std::optional<std::string> refusal_;
  int64_t unpacked_bytes_ = 0;
};

void handle(Services& services, const Call& call, ProduceRequest& request) {
  std::make_shared<PendingProduce>(services, call, request)->start(request);
}

}  // namespace

const Api kProduceApi = api_of<ProduceRequest, handle>();

}  // namespace broker
