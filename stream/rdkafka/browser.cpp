#include "stream/rdkafka/browser.h"

#include <algorithm>

#include "stream/rdkafka/client.h"

namespace stream {
namespace {

base::Result<Owned<rd_kafka_t>> open(const Cluster& cluster, Settings settings) {
  // A person should not be shown what another producer's transaction has taken back.
  settings.insert(
      {{"enable.partition.eof", "true"}, {"isolation.level", "read_committed"}, {"fetch.wait.max.ms", "100"}});
  WT_ASSIGN(auto client, make_client(RD_KAFKA_CONSUMER, cluster, settings));
  rd_kafka_poll_set_consumer(client.get());
  return client;
}

WholeRecord whole_record(const rd_kafka_message_t& message) {
  const auto bytes = [](const void* data, size_t size) {
    return data == nullptr ? WholeRecord::Bytes() : std::string_view(static_cast<const char*>(data), size);
  };
  WholeRecord record{message.partition, message.offset, rd_kafka_message_timestamp(&message, nullptr),
                     bytes(message.key, message.key_len), bytes(message.payload, message.len)};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return record;
  for (size_t at = 0; at < rd_kafka_header_cnt(headers); ++at) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, at, &name, &value, &size);
    record.headers.emplace_back(name, bytes(value, size));
  }
  return record;
}

}  // namespace

base::Result<Browser> Browser::read(const Cluster& cluster, const Offsets& starts) {
  // librdkafka assigns partitions only to a client that names a group, which this one never joins.
  WT_ASSIGN(auto client, open(cluster, {{"group.id", "waltide-admin"}}));
  if (const auto code = rd_kafka_assign(client.get(), make_list(starts).get())) return failure(code, "read the topic");
  return Browser(std::move(client), false);
}

base::Result<Browser> Browser::join(const Cluster& cluster, const std::string& group, const std::string& topic,
                                    bool from_start) {
  WT_ASSIGN(auto client, open(cluster, {{"group.id", group},
                                        {"enable.auto.commit", "true"},
                                        {"auto.commit.interval.ms", "1000"},
                                        {"session.timeout.ms", "10000"},
                                        {"auto.offset.reset", from_start ? "earliest" : "latest"}}));
  const PartitionList topics = make_list({{{topic, RD_KAFKA_PARTITION_UA}, RD_KAFKA_OFFSET_INVALID}});
  if (const auto code = rd_kafka_subscribe(client.get(), topics.get())) return failure(code, "join group " + group);
  return Browser(std::move(client), true);
}

base::Result<bool> Browser::next(base::Millis timeout, const Visit& visit) {
  const Owned<rd_kafka_message_t> message(rd_kafka_consumer_poll(client_.get(), static_cast<int>(timeout.count())));
  if (!message) return false;
  switch (message->err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      break;
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      ended_.insert(message->partition);
      return false;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      return base::fail("partition {} no longer holds the next record to read", message->partition);
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
      return false;
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
      if (!in_group_) return false;
      [[fallthrough]];
    default:
      return base::fail("cannot read the topic: {}", rd_kafka_message_errstr(message.get()));
  }
  WT_TRY(visit(whole_record(*message)));
  // It fails only for a partition that has been taken away, whose next reader then repeats the record.
  if (in_group_) rd_kafka_offset_store(message->rkt, message->partition, message->offset);
  return true;
}

bool Browser::has_seen_all() const {
  rd_kafka_topic_partition_list_t* raw = nullptr;
  if (ended_.empty() || rd_kafka_assignment(client_.get(), &raw) != RD_KAFKA_RESP_ERR_NO_ERROR) return false;
  const PartitionList assigned(raw, rd_kafka_topic_partition_list_destroy);
  return assigned->cnt > 0 && std::ranges::all_of(entries(*assigned), [this](const auto& entry) {
           return ended_.contains(entry.partition);
         });
}

base::Result<> Browser::commit() {
  const auto code = in_group_ ? rd_kafka_commit(client_.get(), nullptr, 0) : RD_KAFKA_RESP_ERR_NO_ERROR;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__NO_OFFSET) return {};
  return failure(code, "commit the group's offsets");
}

}  // namespace stream
