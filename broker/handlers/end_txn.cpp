#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, EndTxnRequest& request) {
  if (const Answer<> allowed = call.check_transactional_id(Operation::kWrite, request.transactional_id); !allowed) {
    return call.reply(EndTxnResponse{.error = allowed.error().code});
  }
  const bool raises_epoch = call.version >= 5;
  services.transactions.end(
      request.transactional_id, request.producer, request.commits, raises_epoch,
      [call](ErrorCode error, const Transaction& transaction) {
        call.reply(EndTxnResponse{0, for_version(error, call.version, 2),
                                  error == ErrorCode::kNone ? transaction.producer() : ProducerEpoch()});
      });
}

}  // namespace

const Api kEndTxnApi = api_of<EndTxnRequest, handle>();

}  // namespace broker
