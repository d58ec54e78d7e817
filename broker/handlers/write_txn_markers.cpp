#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/replication/replicas.h"
#include "broker/transactions/participant.h"

namespace broker {
namespace {

Answer<Partition*> find_abortable(Services& services, const Call& call, const WriteTxnMarkersRequest::Marker& marker,
                                  const std::string& topic, int32_t index) {
  if (!call.check_cluster(Operation::kAlter)) {
    if (Answer<> allowed = call.check_cluster(Operation::kClusterAction); !allowed)
      return std::unexpected(allowed.error());
  }
  if (marker.commits) return reject(ErrorCode::kInvalidRequest, "Only its coordinator commits a transaction.");
  Answer<Partition*> partition = services.replicas.leader_of(topic, index);
  if (!partition) return partition;
  const TransactionIndex::Producer known = (*partition)->log().transactions().producer(marker.producer.id);
  if (known.is_open() && marker.producer.epoch != known.epoch) {
    return reject(ErrorCode::kInvalidProducerEpoch, "The open transaction has epoch {}.", known.epoch);
  }
  if (marker.coordinator_epoch < known.coordinator_epoch) {
    return reject(ErrorCode::kTransactionCoordinatorFenced, "The coordinator's epoch is {}.", known.coordinator_epoch);
  }
  return partition;
}

/// Coordinators send their markers over the cluster protocol, so this serves only an operator's abort.
void handle(Services& services, const Call& call, WriteTxnMarkersRequest& request) {
  const auto pending = std::make_shared<PendingResponse<WriteTxnMarkersResponse>>(call);
  pending->response.markers.reserve(request.markers.size());
  for (const WriteTxnMarkersRequest::Marker& marker : request.markers) {
    auto& topics = pending->response.markers.emplace_back(marker.producer.id).topics;
    for_each_partition(marker.topics, topics, [&](const auto& topic, int32_t index, auto& answer) {
      const Answer<Partition*> partition = find_abortable(services, call, marker, topic, index);
      answer.error = code_of(partition);
      if (!partition) return;
      pending->expect_part();
      services.participant.abort(**partition, marker.producer, [pending, &answer](const Answer<>& aborted) {
        answer.error = code_of(aborted);
        pending->finish_part();
      });
    });
  }
  pending->finish_part();
}

}  // namespace

const Api kWriteTxnMarkersApi = api_of<WriteTxnMarkersRequest, handle>();

}  // namespace broker
