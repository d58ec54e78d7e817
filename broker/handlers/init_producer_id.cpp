#include "broker/handlers/api.h"
#include "broker/producer_ids.h"
#include "broker/protocol/record_messages.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

void init_transactional(Services& services, const Call& call, const InitProducerIdRequest& request) {
  if (const Answer<> allowed = call.check_transactional_id(Operation::kWrite, *request.transactional_id); !allowed) {
    return call.reply(InitProducerIdResponse{.error = allowed.error().code});
  }
  std::optional<ProducerEpoch> own;
  if (request.producer_id != -1) own = {request.producer_id, request.producer_epoch};
  services.transactions.init(
      *request.transactional_id, own, request.transaction_timeout_ms,
      [call](ErrorCode error, const Transaction& transaction) {
        const ProducerEpoch given = error == ErrorCode::kNone ? transaction.producer() : ProducerEpoch();
        call.reply(InitProducerIdResponse{0, for_version(error, call.version, 4), given.id, given.epoch});
      });
}

void handle(Services& services, const Call& call, InitProducerIdRequest& request) {
  if (request.transactional_id == "" || (request.producer_id == -1) != (request.producer_epoch == -1)) {
    return call.reply(InitProducerIdResponse{.error = ErrorCode::kInvalidRequest});
  }
  if (request.transactional_id) return init_transactional(services, call, request);
  if (!call.check_cluster(Operation::kIdempotentWrite) && !call.access->allows_some_write(call.caller)) {
    return call.reply(InitProducerIdResponse{.error = ErrorCode::kClusterAuthorizationFailed});
  }
  services.producer_ids.next([call](std::optional<int64_t> id) {
    call.reply(id ? InitProducerIdResponse{.producer_id = *id, .producer_epoch = 0}
                  : InitProducerIdResponse{.error = ErrorCode::kCoordinatorLoadInProgress});
  });
}

}  // namespace

const Api kInitProducerIdApi = api_of<InitProducerIdRequest, handle>();

}  // namespace broker
