#include "broker/handlers/api.h"
#include "broker/handlers/committed_offsets.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/participant.h"

namespace broker {
namespace {

ErrorCode refusal_of(ErrorCode admission, int16_t version) {
  if (admission == ErrorCode::kNotLeaderOrFollower) return ErrorCode::kNotCoordinator;
  // This is retried without a search for the group's coordinator, which is not at fault.
  if (admission == ErrorCode::kCoordinatorNotAvailable) return ErrorCode::kCoordinatorLoadInProgress;
  return admission == ErrorCode::kInvalidTxnState && version >= 4 ? ErrorCode::kTransactionAbortable : admission;
}

void handle(Services& services, const Call& call, TxnOffsetCommitRequest& request) {
  TxnOffsetCommitRequest::Response response;
  if (const Answer<> allowed = call.check_transactional_id(Operation::kWrite, request.transactional_id); !allowed) {
    for_each_partition(request.topics, response.topics,
                       [&](const auto&, const auto&, auto& answer) { answer.error = allowed.error().code; });
    return call.reply(response);
  }
  const GroupCoordinator::Offsets offsets = accept_offsets(services, call, request, response);
  const auto reply = [call, response](ErrorCode outcome) { call.reply(with_outcome(response, outcome)); };
  if (offsets.empty()) return reply(ErrorCode::kNone);
  if (const ErrorCode error = services.groups.check(request.group_id); error != ErrorCode::kNone) return reply(error);
  constexpr size_t kBytesPerOffset = 512;
  size_t held_bytes = 0;
  for (const auto& [topic, partitions] : request.topics) {
    for (const auto& sent : partitions) held_bytes += kBytesPerOffset + 2 * (topic.size() + sent.metadata.size());
  }
  services.participant.admit(
      *services.replicas.find(kOffsetsTopic, offsets_partition_of(request.group_id)),
      {request.transactional_id, request.producer, call.version >= 5}, held_bytes,
      [&groups = services.groups, request, offsets, reply, version = call.version](const Answer<>& admitted) {
        if (!admitted) return reply(refusal_of(admitted.error().code, version));
        groups.commit_in_transaction(request.group_id, request.claim, request.producer, offsets, reply);
      });
}

}  // namespace

const Api kTxnOffsetCommitApi = api_of<TxnOffsetCommitRequest, handle>();

}  // namespace broker
