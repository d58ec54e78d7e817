#include "base/kafka/reader.h"

#include "base/kafka/client.h"

namespace base::kafka {

Reader::Stream::Stream(rd_kafka_t* client) : client_(client), queue_(rd_kafka_queue_new(client)) {}

Reader::Stream::~Stream() {
  for (const auto& [topic, partition] : partitions_) rd_kafka_consume_stop(topic.get(), partition);
}

Result<> Reader::Stream::add(const TopicPartition& partition, int64_t offset) {
  Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_, partition.topic.c_str(), nullptr));
  if (!topic || rd_kafka_consume_start_queue(topic.get(), partition.partition, offset, queue_.get()) != 0) {
    return failure(rd_kafka_last_error(), "read topic " + partition.topic);
  }
  partitions_.emplace_back(std::move(topic), partition.partition);
  return {};
}

Result<Message> Reader::Stream::next(Millis timeout) {
  return checked(rd_kafka_consume_queue(queue_.get(), static_cast<int>(timeout.count())));
}

Result<Reader> Reader::connect(const Cluster& cluster, const Settings& settings) {
  Settings all = settings;
  all.insert({{"fetch.wait.max.ms", "50"}, {"queued.max.messages.kbytes", "16384"}});
  WT_ASSIGN(auto client, make_client(RD_KAFKA_CONSUMER, cluster, all));
  return Reader(std::move(client));
}

Result<std::unique_ptr<Reader::Stream>> Reader::open(const Offsets& starts) const {
  std::unique_ptr<Stream> stream(new Stream(client_.get()));
  for (const auto& [partition, offset] : starts) WT_TRY(stream->add(partition, offset));
  return stream;
}

Result<> Reader::scan(const Offsets& starts, const Offsets& ends,
                      const std::function<Result<>(const Message&)>& visit) const {
  Offsets unfinished = starts;
  std::erase_if(unfinished, [&](const auto& start) { return start.second >= ends.at(start.first); });
  WT_ASSIGN(const auto stream, open(unfinished));
  while (!unfinished.empty()) {
    WT_ASSIGN(const Message message, stream->next(Millis(kRequestTimeoutMs)));
    if (!message) return failure(RD_KAFKA_RESP_ERR__TIMED_OUT, "read topic " + unfinished.begin()->first.topic);
    const TopicPartition partition{std::string(message.topic()), message.partition()};
    const int64_t end = ends.at(partition);
    if (message.offset() < end) WT_TRY(visit(message));
    if (message.offset() + 1 >= end) unfinished.erase(partition);
  }
  return {};
}

}  // namespace base::kafka
