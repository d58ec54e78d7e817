#include "stream/rdkafka/admin_call.h"

#include <thread>

namespace stream {

base::Result<AdminEvent> exchange(rd_kafka_t* client, int timeout_ms, std::string_view action, const AdminSend& send) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client));
  rd_kafka_AdminOptions_t* options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
  rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, nullptr, 0);
  rd_kafka_AdminOptions_set_operation_timeout(options, timeout_ms, nullptr, 0);
  send(options, queue.get());
  rd_kafka_AdminOptions_destroy(options);
  AdminEvent event(rd_kafka_queue_poll(queue.get(), -1), rd_kafka_event_destroy);
  if (const auto code = rd_kafka_event_error(event.get())) return failure(code, action);
  return event;
}

base::Failure refusal(rd_kafka_resp_err_t code, const char* reason, std::string_view action) {
  base::Error error = failure(code, action).error();
  if (code > 0 && reason != nullptr && *reason != '\0') error.message = fmt::format("cannot {}: {}", action, reason);
  return base::Failure(std::move(error));
}

base::Result<ClusterMetadata> fetch_metadata(rd_kafka_t* client, int timeout_ms) {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (const auto code = rd_kafka_metadata(client, 1, nullptr, &metadata, timeout_ms)) {
    return failure(code, "list topics");
  }
  return ClusterMetadata(metadata, rd_kafka_metadata_destroy);
}

base::Result<Offsets> look_up_offsets(rd_kafka_t* client, int timeout_ms, const Offsets& times) {
  if (times.empty()) return Offsets();
  // Apache Kafka confirms a new topic before its brokers know of it, and names a leader before that has opened its log.
  constexpr base::Millis kPause{50};
  constexpr base::Millis kNewTopicPatience{2000};
  const base::Instant began = base::now();
  PartitionList list = make_list(times);
  for (base::Millis waited{0};; list = make_list(times)) {
    const auto code = rd_kafka_offsets_for_times(client, list.get(), timeout_ms - static_cast<int>(waited.count()));
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    waited = std::chrono::duration_cast<base::Millis>(base::now() - began) + kPause;
    const bool may_pass = code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION ||
                          (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION && waited < kNewTopicPatience);
    if (!may_pass || waited + kPause > base::Millis(timeout_ms)) return failure(code, "look up offsets");
    std::this_thread::sleep_for(kPause);
  }
  Offsets found;
  Offsets past_the_end;
  for (const auto& entry : entries(*list)) {
    const TopicPartition place{entry.topic, entry.partition};
    const auto code = entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset < 0 && times.at(place) < 0
                          ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE
                          : entry.err;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(code, "look up offsets of topic " + place.topic);
    (entry.offset < 0 ? past_the_end : found)[place] = std::max(entry.offset, kLatest);
  }
  WT_ASSIGN(Offsets ends, look_up_offsets(client, timeout_ms, past_the_end));
  found.merge(ends);
  return found;
}

}  // namespace stream
