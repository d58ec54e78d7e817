#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, AddPartitionsToTxnRequest& request) {
  const ErrorCode refusal = code_of(call.check_transactional_id(Operation::kWrite, request.transactional_id));
  AddPartitionsToTxnResponse response;
  std::vector<PartitionKey> keys;
  bool refused = refusal != ErrorCode::kNone;
  for_each_partition(request.topics, response.topics, [&](const auto& name, int32_t index, auto& answer) {
    const controller::TopicInfo* topic = services.metadata.find_topic(name);
    if (refusal != ErrorCode::kNone) {
      answer.error = refusal;
    } else if (is_internal_topic(name) || !call.check_topic(Operation::kWrite, name)) {
      answer.error = ErrorCode::kTopicAuthorizationFailed;
    } else if (topic == nullptr || services.metadata.find_partition({topic->id, index}) == nullptr) {
      answer.error = ErrorCode::kUnknownTopicOrPartition;
    } else {
      keys.push_back({topic->id, index});
    }
    refused |= answer.error != ErrorCode::kNone;
  });
  if (refused) return call.reply(with_outcome(std::move(response), ErrorCode::kOperationNotAttempted));
  services.transactions.add(request.transactional_id, request.producer, std::move(keys),
                            [call, response](ErrorCode error, const Transaction& /*transaction*/) {
                              call.reply(with_outcome(response, for_version(error, call.version, 2)));
                            });
}

}  // namespace

const Api kAddPartitionsToTxnApi = api_of<AddPartitionsToTxnRequest, handle>();

}  // namespace broker
