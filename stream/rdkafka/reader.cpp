#include "stream/rdkafka/reader.h"

#include <algorithm>

#include "stream/rdkafka/client.h"

namespace stream {
namespace {

constexpr size_t kTakenAtOnce = 128;
constexpr size_t kLookAhead = 4;
constexpr size_t kCacheLine = 64;
constexpr size_t kPrefetchBytes = 1024;
constexpr std::chrono::minutes kLargeRecordPatience{3};

/// Asks through a client of its own, since that of a reader may be taken up with the record.
bool brokers_have(rd_kafka_t* like, const TopicPartition& place, int64_t offset) {
  rd_kafka_conf_t* settings = rd_kafka_conf_dup(rd_kafka_conf(like));
  char reason[256];
  const Owned<rd_kafka_t> client(rd_kafka_new(RD_KAFKA_CONSUMER, settings, reason, sizeof reason));
  if (!client) rd_kafka_conf_destroy(settings);
  int64_t start = 0;
  int64_t end = 0;
  return client &&
         rd_kafka_query_watermark_offsets(client.get(), place.topic.c_str(), place.partition, &start, &end,
                                          kRequestTimeoutMs / 2) == RD_KAFKA_RESP_ERR_NO_ERROR &&
         offset < end;
}

}  // namespace

Reader::Stream::Stream(rd_kafka_t* client) : client_(client), queue_(rd_kafka_queue_new(client)) {}

Reader::Stream::~Stream() {
  for (rd_kafka_message_t* message : taken_) rd_kafka_message_destroy(message);
  for (const auto& [topic, partition] : partitions_) rd_kafka_consume_stop(topic.get(), partition);
}

base::Result<> Reader::Stream::add(const TopicPartition& partition, int64_t offset) {
  Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_, partition.topic.c_str(), nullptr));
  if (!topic || rd_kafka_consume_start_queue(topic.get(), partition.partition, offset, queue_.get()) != 0) {
    return failure(rd_kafka_last_error(), "read topic " + partition.topic);
  }
  partitions_.emplace_back(std::move(topic), partition.partition);
  return {};
}

base::Result<Message> Reader::Stream::next(base::Millis timeout) {
  if (taken_.empty()) {
    // Each call takes locks and reads the clock. With a timeout, this one would wait until it had filled the array.
    taken_.resize(kTakenAtOnce);
    taken_.resize(std::max<ssize_t>(rd_kafka_consume_batch_queue(queue_.get(), 0, taken_.data(), taken_.size()), 0));
    std::ranges::reverse(taken_);
  }
  if (taken_.empty()) return checked(rd_kafka_consume_queue(queue_.get(), static_cast<int>(timeout.count())));
  rd_kafka_message_t* message = taken_.back();
  taken_.pop_back();
  // Another thread fetched these long enough ago for them to have left the cache.
  if (taken_.size() >= kLookAhead) {
    __builtin_prefetch(taken_[taken_.size() - kLookAhead]);
    const rd_kafka_message_t& soon = *taken_[taken_.size() - kLookAhead / 2];
    for (size_t at = 0; at < std::min(soon.len + kCacheLine, kPrefetchBytes); at += kCacheLine) {
      __builtin_prefetch(static_cast<const char*>(soon.payload) + at);
    }
  }
  return checked(message);
}

base::Result<Message> Reader::Stream::next_known(const TopicPartition& partition, int64_t offset) {
  for (base::Millis waited{0};;) {
    base::Result<Message> message = next(base::Millis(kRequestTimeoutMs));
    if (!message || *message) return message;
    waited += base::Millis(kRequestTimeoutMs);
    if (waited >= kLargeRecordPatience || !brokers_have(client_, partition, offset)) {
      return failure(RD_KAFKA_RESP_ERR__TIMED_OUT, "read topic " + partition.topic);
    }
  }
}

base::Result<Reader> Reader::connect(const Cluster& cluster, const Settings& settings) {
  Settings all = settings;
  all.insert({{"fetch.wait.max.ms", "50"}, {"queued.max.messages.kbytes", "16384"}});
  WT_ASSIGN(auto client, make_client(RD_KAFKA_CONSUMER, cluster, all));
  return Reader(std::move(client));
}

base::Result<Reader> Reader::connect_to_follow(const Cluster& cluster, Settings settings) {
  settings.insert({"fetch.wait.max.ms", "1000"});
  return connect(cluster, settings);
}

base::Result<std::unique_ptr<Reader::Stream>> Reader::open(const Offsets& starts) const {
  std::unique_ptr<Stream> stream(new Stream(client_.get()));
  for (const auto& [partition, offset] : starts) WT_TRY(stream->add(partition, offset));
  return stream;
}

base::Result<> Reader::scan(const Offsets& starts, const Offsets& ends,
                            const std::function<base::Result<>(const Message&)>& visit) const {
  Offsets unfinished = starts;
  std::erase_if(unfinished, [&](const auto& start) { return start.second >= ends.at(start.first); });
  WT_ASSIGN(const auto stream, open(unfinished));
  while (!unfinished.empty()) {
    WT_ASSIGN(const Message message, stream->next_known(unfinished.begin()->first, unfinished.begin()->second));
    const TopicPartition partition{std::string(message.topic()), message.partition()};
    const int64_t end = ends.at(partition);
    if (message.offset() < end) WT_TRY(visit(message));
    if (message.offset() + 1 >= end) unfinished.erase(partition);
  }
  return {};
}

}  // namespace stream
