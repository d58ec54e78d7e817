#include <set>

#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/replication/replicas.h"

namespace broker {
namespace {

std::vector<DescribeProducersResponse::Producer> describe_producers(const Log& log) {
  std::map<int64_t, DescribeProducersResponse::Producer> described;
  for (const auto& [id, known] : log.producers().known()) {
    described[id] = {id, known.epoch, known.next_sequence - 1, known.active_at_ms};
  }
  for (const auto& [id, known] : log.transactions().producers()) {
    DescribeProducersResponse::Producer& producer = described[id];
    producer = {id,
                std::max<int32_t>(known.epoch, producer.epoch),
                known.epoch > producer.epoch ? -1 : producer.last_sequence,
                std::max(known.active_at_ms, producer.last_timestamp),
                known.coordinator_epoch,
                known.open_since};
  }
  std::vector<DescribeProducersResponse::Producer> listed;
  listed.reserve(described.size());
  for (const auto& [id, producer] : described) listed.push_back(producer);
  return listed;
}

void handle(Services& services, const Call& call, DescribeProducersRequest& request) {
  DescribeProducersResponse response;
  std::set<const Partition*> seen;
  for_each_partition(request.topics, response.topics, [&](const auto& topic, int32_t index, auto& answer) {
    const Answer<> allowed = call.check_topic(Operation::kRead, topic);
    Answer<Partition*> partition =
        allowed ? services.replicas.leader_of(topic, index) : std::unexpected(allowed.error());
    if (partition && !seen.insert(*partition).second) {
      partition = reject(ErrorCode::kInvalidRequest, "The request names the partition twice.");
    }
    answer.error = code_of(partition);
    partition ? void(answer.producers = describe_producers((*partition)->log()))
              : void(answer.message = partition.error().message);
  });
  call.reply(response);
}

}  // namespace

const Api kDescribeProducersApi = api_of<DescribeProducersRequest, handle>();

}  // namespace broker
