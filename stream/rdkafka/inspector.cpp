#include "stream/rdkafka/inspector.h"

#include <ranges>
#include <set>

#include "base/net/address.h"
#include "stream/rdkafka/client.h"

namespace stream {
namespace {

WholeRecord::Bytes bytes_of(const void* data, size_t size) {
  return data == nullptr ? WholeRecord::Bytes() : std::string_view(static_cast<const char*>(data), size);
}

void unpack(const rd_kafka_message_t& message, WholeRecord& record) {
  record.partition = message.partition;
  record.offset = message.offset;
  record.timestamp_ms = rd_kafka_message_timestamp(&message, nullptr);
  record.key = bytes_of(message.key, message.key_len);
  record.value = bytes_of(message.payload, message.len);
  record.headers.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t at = 0; rd_kafka_header_get_all(headers, at, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++at) {
    record.headers.emplace_back(name, bytes_of(value, size));
  }
}

/// The partitions of one topic that are being fetched into a queue.
class Fetching {
 public:
  Fetching(rd_kafka_topic_t* topic, rd_kafka_queue_t* queue) : topic_(topic), queue_(queue) {}
  Fetching(const Fetching&) = delete;
  ~Fetching() {
    for (const int32_t partition : partitions_) rd_kafka_consume_stop(topic_, partition);
  }

  bool start(int32_t partition, int64_t offset) {
    if (rd_kafka_consume_start_queue(topic_, partition, offset, queue_) != 0) return false;
    partitions_.insert(partition);
    return true;
  }

  void stop(int32_t partition) {
    if (partitions_.erase(partition) > 0) rd_kafka_consume_stop(topic_, partition);
  }

  [[nodiscard]] const std::set<int32_t>& partitions() const { return partitions_; }

 private:
  rd_kafka_topic_t* topic_;
  rd_kafka_queue_t* queue_;
  std::set<int32_t> partitions_;
};

}  // namespace

std::string_view WholeRecord::header(std::string_view name) const {
  for (const auto& [other, bytes] : std::views::reverse(headers)) {
    if (other == name) return bytes.value_or("");
  }
  return {};
}

base::Result<Inspector> Inspector::connect(const Cluster& cluster, base::Millis timeout) {
  WT_ASSIGN(auto client, make_client(RD_KAFKA_CONSUMER, cluster,
                                     {{"enable.partition.eof", "true"},
                                      {"fetch.wait.max.ms", "10"},
                                      {"max.partition.fetch.bytes", "262144"},
                                      {"queued.max.messages.kbytes", "32768"}}));
  return Inspector(std::move(client), timeout);
}

base::Result<Layout> Inspector::layout() const {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (const auto code = rd_kafka_metadata(client_.get(), 1, nullptr, &metadata, timeout_ms_)) {
    return failure(code, "list topics");
  }
  Layout layout;
  for (const auto& broker : std::span(metadata->brokers, metadata->broker_cnt)) {
    layout.brokers[broker.id] = base::Address{broker.host, static_cast<uint16_t>(broker.port)}.text();
  }
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    std::vector<Layout::Partition>& partitions = layout.topics[topic.topic];
    partitions.resize(topic.partition_cnt);
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      if (partition.id < 0 || partition.id >= topic.partition_cnt) continue;
      partitions[partition.id] = {partition.leader < 0 ? std::nullopt : std::optional(partition.leader),
                                  {partition.replicas, partition.replicas + partition.replica_cnt},
                                  {partition.isrs, partition.isrs + partition.isr_cnt}};
    }
  }
  rd_kafka_metadata_destroy(metadata);
  return layout;
}

base::Result<> Inspector::read(const std::string& topic, const std::map<int32_t, OffsetRange>& ranges,
                               const std::function<base::Result<>(const WholeRecord&)>& visit) const {
  const std::string action = "read topic " + topic;
  const Owned<rd_kafka_topic_t> handle(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
  if (!handle) return failure(rd_kafka_last_error(), action);
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client_.get()));
  Fetching fetching(handle.get(), queue.get());
  for (const auto& [partition, range] : ranges) {
    if (range.first < range.end && !fetching.start(partition, range.first))
      return failure(rd_kafka_last_error(), action);
  }
  for (WholeRecord record; !fetching.partitions().empty();) {
    const Owned<rd_kafka_message_t> message(rd_kafka_consume_queue(queue.get(), timeout_ms_));
    if (!message) return failure(RD_KAFKA_RESP_ERR__TIMED_OUT, action);
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      return base::transient("cannot {}: retention removed records while they were being read", action)
          .fix("try again");
    }
    const bool at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && !at_end) return failure(message->err, action);
    if (!fetching.partitions().contains(message->partition)) continue;
    const int64_t end = ranges.at(message->partition).end;
    if (!at_end && message->offset < end) {
      unpack(*message, record);
      WT_TRY(visit(record));
    }
    // A new leader's watermark can be behind its predecessor's for a moment, so an early end does not count.
    if (message->offset + (at_end ? 0 : 1) >= end) fetching.stop(message->partition);
  }
  return {};
}

}  // namespace stream
