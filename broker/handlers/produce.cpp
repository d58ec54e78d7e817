#include "broker/groups/offsets_topic.h"
#include "broker/handlers/api.h"
#include "broker/protocol/record_messages.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr int16_t kAllReplicas = -1;
constexpr base::Millis kProduceConfirmTimeout{500};
/// Decompression blocks other clients, so once a request has decompressed to this much, the client must resend the
/// rest.
constexpr int64_t kMaxUnpackedPerRequest = 256 << 20;

Answer<Partition*> find_writable(Services& services, const ProduceRequest& request, const std::string& topic,
                                 int32_t index, int64_t unpacked_bytes) {
  if (unpacked_bytes >= kMaxUnpackedPerRequest) {
    return reject(kRequestTimedOut, "The request unpacks to more than {} MiB. Send the rest of it again.",
                  kMaxUnpackedPerRequest >> 20);
  }
  if (request.acks < kAllReplicas || request.acks > 1) return reject(kInvalidRequiredAcks, "acks must be 0, 1 or all.");
  if (request.transactional_id) {
    return reject(kTransactionalIdAuthorizationFailed, "This broker has no transactions. Remove transactional.id.");
  }
  if (topic == kOffsetsTopic) return reject(kInvalidTopic, "Only the broker writes to {}.", topic);
  Answer<Partition*> partition = services.replicas.leader_of(topic, index);
  if (partition && request.acks == kAllReplicas) {
    if (Answer<> enough = (*partition)->check_enough_replicas(); !enough) return std::unexpected(enough.error());
  }
  return partition;
}

void set_error(ProduceResponse::Partition& answer, const ApiError& error) {
  answer = {.index = answer.index,
            .error = error.code,
            .log_start_offset = answer.log_start_offset,
            .message = error.message};
}

void handle(Services& services, const Call& call, ProduceRequest& request) {
  const auto pending = std::make_shared<PendingResponse<ProduceResponse>>(call);
  std::optional<std::string> refusal;
  int64_t unpacked_bytes = 0;
  for_each_partition(request.topics, pending->response.topics, [&](const auto& topic, const auto& sent, auto& answer) {
    if (const Answer<> allowed = call.check_topic(Operation::kWrite, topic); !allowed) {
      refusal = allowed.error().message;
      return set_error(answer, allowed.error());
    }
    const Answer<Partition*> partition = find_writable(services, request, topic, sent.index, unpacked_bytes);
    if (partition) answer.log_start_offset = (*partition)->log().start_offset();
    const Answer<Placement> placement =
        partition ? (*partition)->append(sent.records.bytes, &unpacked_bytes) : std::unexpected(partition.error());
    if (!placement) {
      // Batches that follow this one on the connection must not get in ahead of its retry.
      if (Partition* held = partition ? nullptr : services.replicas.find(topic, sent.index)) {
        held->log().refused(sent.records.bytes, services.scheduler.unix_ms());
      }
      refusal = placement.error().message;
      set_error(answer, placement.error());
      if (answer.error != kOutOfOrderSequenceNumber || request.acks == 0 || !(*partition)->replicated()) return;
      // This error can be fatal to a producer, and a deposed leader lacks its later batches. So confirm the
      // leadership first.
      pending->expect_part();
      return services.replicator.confirm(**partition, kProduceConfirmTimeout, [pending, &answer](bool confirmed) {
        if (!confirmed) set_error(answer, {kNotLeaderOrFollower, "This broker may no longer lead the partition."});
        pending->finish_part();
      });
    }
    if (request.acks == 0) return;
    answer.base_offset = placement->base_offset;
    if ((*partition)->log().config().stamps_append_time) answer.log_append_time_ms = placement->max_timestamp;
    pending->expect_part();
    const auto finish = [pending, &answer](const Answer<>& stored) {
      if (!stored) set_error(answer, stored.error());
      pending->finish_part();
    };
    request.acks == kAllReplicas ? (*partition)->when_committed(placement->next_offset, finish)
                                 : (*partition)->when_durable(placement->next_offset, finish);
  });
  if (request.acks != 0) return pending->finish_part();
  // Losing the connection is the only way for a client that wants no response to learn of an error.
  refusal ? call.slot->disconnect("records sent with acks=0 were refused: " + *refusal) : call.slot->send({});
}

}  // namespace

const Api kProduceApi = api_of<ProduceRequest, handle>();

}  // namespace broker
