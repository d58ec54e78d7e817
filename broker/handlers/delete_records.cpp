#include "broker/handlers/api.h"
#include "broker/protocol/record_messages.h"
#include "broker/replication/replicas.h"

namespace broker {
namespace {

void handle(Services& services, const Call& call, DeleteRecordsRequest& request) {
  const auto pending = std::make_shared<PendingResponse<DeleteRecordsResponse>>(call);
  for_each_partition(request.topics, pending->response.topics, [&](const auto& topic, const auto& asked, auto& answer) {
    answer.error = code_of(call.check_topic(Operation::kDelete, topic));
    if (answer.error != ErrorCode::kNone) return;
    const Answer<Partition*> found = services.replicas.leader_of(topic, asked.index);
    answer.error = code_of(found);
    if (!found) return;
    Partition& partition = **found;
    const Offset before = asked.before == kNoOffset ? partition.high_watermark() : asked.before;
    const Offset start = std::max(before, partition.log().start_offset());
    pending->expect_part();
    partition.delete_before(before, [pending, start, &answer](const Answer<>& deleted) {
      answer.error = code_of(deleted);
      if (deleted) answer.low_watermark = start;
      pending->finish_part();
    });
  });
  pending->finish_part();
}

}  // namespace

const Api kDeleteRecordsApi = api_of<DeleteRecordsRequest, handle>();

}  // namespace broker
