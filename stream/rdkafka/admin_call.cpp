#include "stream/rdkafka/admin_call.h"

#include <thread>

namespace stream::rdkafka {
namespace {

base::Result<Offsets> ask_leaders(rd_kafka_t* client, const Offsets& times, base::Millis timeout) {
  // Apache Kafka confirms a new topic before its brokers know of it, and names a leader before that has opened its log.
  constexpr base::Millis kPause{50};
  constexpr base::Millis kNewTopicTimeout{2000};
  const base::Instant began = base::now();
  PartitionList list = make_list(times);
  for (base::Millis waited{0};; list = make_list(times)) {
    const auto code = rd_kafka_offsets_for_times(client, list.get(), milliseconds_of(timeout - waited));
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    waited = std::chrono::duration_cast<base::Millis>(base::now() - began) + kPause;
    const bool may_pass = code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION ||
                          (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION && waited < kNewTopicTimeout);
    if (!may_pass && code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) {
      return failure(code, "look up offsets")
          .fix("check that the topic exists, and that the brokers' ACLs let this user read it");
    }
    if (!may_pass || waited + kPause > timeout) return failure(code, "look up offsets");
    std::this_thread::sleep_for(kPause);
  }
  Offsets found;
  for (const auto& entry : entries(*list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR)
      return failure(entry.err, fmt::format("look up offsets of topic {}", entry.topic));
    found[{entry.topic, entry.partition}] = entry.offset;
  }
  return found;
}

}  // namespace

base::Result<AdminEvent> exchange(rd_kafka_t* client, base::Millis timeout, std::string_view action,
                                  const AdminSend& send) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client));
  rd_kafka_AdminOptions_t* options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
  rd_kafka_AdminOptions_set_request_timeout(options, milliseconds_of(timeout), nullptr, 0);
  rd_kafka_AdminOptions_set_operation_timeout(options, milliseconds_of(timeout), nullptr, 0);
  send(options, queue.get());
  rd_kafka_AdminOptions_destroy(options);
  AdminEvent event(rd_kafka_queue_poll(queue.get(), -1));
  if (const auto code = rd_kafka_event_error(event.get())) return failure(code, action);
  return event;
}

base::Failure refusal(rd_kafka_resp_err_t code, const char* reason, std::string_view action) {
  base::Error error = failure(code, action).error();
  if (code > 0 && reason != nullptr && *reason != '\0') error.message = fmt::format("cannot {}: {}", action, reason);
  return base::Failure(std::move(error));
}

base::Result<Owned<const rd_kafka_metadata_t>> fetch_metadata(rd_kafka_t* client, rd_kafka_topic_t* topic,
                                                              base::Millis timeout) {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (const auto code =
          rd_kafka_metadata(client, topic == nullptr ? 1 : 0, topic, &metadata, milliseconds_of(timeout))) {
    return failure(code,
                   topic == nullptr ? "list topics" : fmt::format("look for topic {}", rd_kafka_topic_name(topic)));
  }
  return Owned<const rd_kafka_metadata_t>(metadata);
}

base::Result<Offsets> look_up_offsets(rd_kafka_t* client, const Offsets& times, base::Millis timeout) {
  if (times.size() > kPartitionsPerLookUp) {
    const auto middle = std::next(times.begin(), std::ssize(times) / 2);
    WT_ASSIGN(Offsets first, look_up_offsets(client, {times.begin(), middle}, timeout));
    WT_ASSIGN(Offsets second, look_up_offsets(client, {middle, times.end()}, timeout));
    first.merge(second);
    return first;
  }
  constexpr base::Millis kFirstTry{700};
  base::Result<Offsets> found = ask_leaders(client, times, std::min(timeout, kFirstTry));
  if (found || found.error().kind != base::ErrorKind::kTransient) return found;
  // librdkafka asks the leaders that it remembers, and would wait out the whole timeout for one that is gone.
  std::ignore = fetch_metadata(client, nullptr, kFirstTry);
  return ask_leaders(client, times, timeout);
}

}  // namespace stream::rdkafka
