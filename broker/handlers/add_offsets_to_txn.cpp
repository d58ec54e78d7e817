#include "broker/cluster/controller_link.h"
#include "broker/groups/offsets_topic.h"
#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, AddOffsetsToTxnRequest& request) {
  const auto reply = [call](ErrorCode error) {
    call.reply(AddOffsetsToTxnResponse{.error = for_version(error, call.version, 2)});
  };
  Answer<> allowed = call.check_transactional_id(Operation::kWrite, request.transactional_id);
  if (allowed) allowed = call.check_group(Operation::kRead, request.group_id);
  if (!allowed) return reply(allowed.error().code);
  const controller::TopicInfo* topic = services.metadata.find_topic(kOffsetsTopic);
  if (topic == nullptr) {
    return services.link.ask(controller::EnsureTopics{{std::string(kOffsetsTopic)}},
                             [reply](const auto& /*outcome*/) { reply(ErrorCode::kCoordinatorLoadInProgress); });
  }
  services.transactions.add(request.transactional_id, request.producer,
                            {{topic->id, offsets_partition_of(request.group_id)}},
                            [reply](ErrorCode error, const Transaction& /*transaction*/) { reply(error); });
}

}  // namespace

const Api kAddOffsetsToTxnApi = api_of<AddOffsetsToTxnRequest, handle>();

}  // namespace broker
