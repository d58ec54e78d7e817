#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

DescribeTransactionsResponse::Transaction describe_transaction(Services& services, const Call& call,
                                                               const std::string& id) {
  if (const Answer<> allowed = call.check_transactional_id(Operation::kDescribe, id); !allowed)
    return {allowed.error().code, id};
  if (id.empty()) return {ErrorCode::kInvalidRequest, id};
  const auto found = services.transactions.find(id);
  if (!found) return {found.error(), id};
  const Transaction& transaction = **found;
  DescribeTransactionsResponse::Transaction described{ErrorCode::kNone,
                                                      id,
                                                      std::string(name_of(transaction.state())),
                                                      transaction.timeout_ms(),
                                                      transaction.started_at_ms(),
                                                      transaction.producer()};
  for (const PartitionKey key : transaction.partitions()) {
    const controller::TopicInfo* topic = services.metadata.find_topic(key.topic);
    if (topic == nullptr || !call.check_topic(Operation::kDescribe, topic->name)) continue;
    if (described.topics.empty() || described.topics.back().name != topic->name)
      described.topics.push_back({topic->name});
    described.topics.back().partitions.push_back(key.index);
  }
  return described;
}

void handle(Services& services, const Call& call, DescribeTransactionsRequest& request) {
  DescribeTransactionsResponse response;
  std::set<std::string_view> seen;
  for (const std::string& id : request.transactional_ids) {
    if (seen.insert(id).second) response.transactions.push_back(describe_transaction(services, call, id));
  }
  call.reply(response);
}

}  // namespace

const Api kDescribeTransactionsApi = api_of<DescribeTransactionsRequest, handle>();

}  // namespace broker
