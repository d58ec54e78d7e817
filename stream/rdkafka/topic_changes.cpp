#include "stream/rdkafka/topic_changes.h"

#include "stream/rdkafka/admin_call.h"

namespace stream {
namespace {

base::Result<> first_refusal(std::span<const rd_kafka_topic_result_t*> results, std::string_view action) {
  for (const rd_kafka_topic_result_t* result : results) {
    if (const auto code = rd_kafka_topic_result_error(result)) {
      return refusal(code, rd_kafka_topic_result_error_string(result), action);
    }
  }
  return {};
}

}  // namespace

base::Result<> delete_topic(const Cluster& cluster, base::Millis timeout, const std::string& topic) {
  const std::string action = "delete topic " + topic;
  WT_ASSIGN(const auto client, make_client(RD_KAFKA_PRODUCER, cluster, {}));
  WT_ASSIGN(const AdminEvent event,
            exchange(client.get(), static_cast<int>(timeout.count()), action, [&](auto* options, auto* queue) {
              rd_kafka_DeleteTopic_t* request = rd_kafka_DeleteTopic_new(topic.c_str());
              rd_kafka_DeleteTopics(client.get(), &request, 1, options, queue);
              rd_kafka_DeleteTopic_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event.get()), &count);
  return first_refusal({results, count}, action);
}

base::Result<> grow_topic(const Cluster& cluster, base::Millis timeout, const std::string& topic, int32_t partitions) {
  const std::string action = "add partitions to topic " + topic;
  WT_ASSIGN(const auto client, make_client(RD_KAFKA_PRODUCER, cluster, {}));
  char reason[256];
  const std::unique_ptr<rd_kafka_NewPartitions_t, void (*)(rd_kafka_NewPartitions_t*)> request(
      rd_kafka_NewPartitions_new(topic.c_str(), partitions, reason, sizeof reason), rd_kafka_NewPartitions_destroy);
  if (!request) return base::fail("cannot {}: {}", action, reason);
  WT_ASSIGN(const AdminEvent event,
            exchange(client.get(), static_cast<int>(timeout.count()), action, [&](auto* options, auto* queue) {
              rd_kafka_NewPartitions_t* pointer = request.get();
              rd_kafka_CreatePartitions(client.get(), &pointer, 1, options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_CreatePartitions_result_topics(rd_kafka_event_CreatePartitions_result(event.get()), &count);
  return first_refusal({results, count}, action);
}

}  // namespace stream
