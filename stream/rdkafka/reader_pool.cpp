#include "stream/rdkafka/reader_pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "stream/client/errors.h"

namespace stream::rdkafka {
namespace {

constexpr size_t kTakenAtOnce = 128;
constexpr size_t kMostIdleConsumers = 2;
/// Fetch sizes count compressed bytes, and events shrink about this much.
constexpr size_t kCompression = 8;
constexpr size_t kMostPartitionFetchBytes = 1 << 20;

Settings reader_settings(const ReadOptions& options) {
  // Rounding lets readers with similar wishes share a handle.
  const size_t prefetch = std::bit_floor(std::max<size_t>(options.prefetch_bytes, 1 << 10));
  return {{"enable.partition.eof", options.at_end ? "true" : "false"},
          {"isolation.level", options.read_committed ? "read_committed" : "read_uncommitted"},
          // A partition that is added waits for the fetch in flight.
          {"fetch.wait.max.ms", options.follows  ? "1000"
                                : options.at_end ? "10"
                                                 : "50"},
          {"queued.max.messages.kbytes", std::to_string(prefetch >> 10)},
          {"max.partition.fetch.bytes", std::to_string(std::min(prefetch / kCompression, kMostPartitionFetchBytes))}};
}

/// Partitions that are being fetched into one queue.
class Consumption {
 public:
  explicit Consumption(rd_kafka_t* handle) : handle_(handle), queue_(rd_kafka_queue_new(handle)) {}
  ~Consumption() {
    signal_when_ready(queue_.get(), nullptr);
    for (const auto& [topic, partition] : partitions_) rd_kafka_consume_stop(topic.get(), partition);
  }

  base::Result<> start(const TopicPartition& partition, int64_t offset) {
    Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(handle_, partition.topic.c_str(), nullptr));
    if (!topic || rd_kafka_consume_start_queue(topic.get(), partition.partition, offset, queue_.get()) != 0) {
      return failure(rd_kafka_last_error(), "read topic " + partition.topic);
    }
    partitions_.emplace_back(std::move(topic), partition.partition);
    return {};
  }

  [[nodiscard]] rd_kafka_queue_t* queue() const { return queue_.get(); }

  /// What has arrived, without waiting.
  [[nodiscard]] std::vector<Owned<rd_kafka_message_t>> take() const {
    std::array<rd_kafka_message_t*, kTakenAtOnce> taken{};
    const ssize_t count = rd_kafka_consume_batch_queue(queue_.get(), 0, taken.data(), taken.size());
    return {taken.begin(), taken.begin() + std::max<ssize_t>(count, 0)};
  }

 private:
  rd_kafka_t* handle_;
  Owned<rd_kafka_queue_t> queue_;
  std::vector<std::pair<Owned<rd_kafka_topic_t>, int32_t>> partitions_;
};

}  // namespace

struct ReaderPool::Consumer {
  Settings settings;
  Owned<rd_kafka_t> handle;
  std::set<TopicPartition> in_use;
  /// librdkafka looks at a partition whose queue was full only when a fetch ends, or else after a second. So beside
  /// readers with small queues it also follows a partition that hardly ever grows, and a fetch is always about to end.
  std::unique_ptr<Consumption> keeps_fetching;
};

class ReaderPool::PooledReader final : public Reader {
 public:
  PooledReader(std::shared_ptr<ReaderPool> pool, std::shared_ptr<Consumer> consumer, Offsets starts,
               ReadOptions options)
      : pool_(std::move(pool)),
        consumer_(std::move(consumer)),
        starts_(std::move(starts)),
        options_(std::move(options)),
        signal_(options_.on_ready),
        consumption_(consumer_->handle.get()) {
    signal_when_ready(consumption_->queue(), &signal_);
  }

  ~PooledReader() override {
    taken_.clear();
    consumption_.reset();
    pool_->release(consumer_, starts_);
  }

  base::Result<> start() {
    for (const auto& [partition, offset] : starts_) WT_TRY(consumption_->start(partition, offset));
    return {};
  }

  base::Result<Message> next(base::Millis timeout) override {
    if (batch_ && index_ < batch_->records.size()) return Message(batch_, index_++);
    batch_.reset();
    bool interrupted = false;
    for (const base::Instant deadline = base::now() + timeout;;) {
      if (taken_.empty()) {
        signal_.clear();
        taken_ = consumption_->take();
      }
      if (taken_.empty()) {
        if (interrupted || !signal_.wait_until(deadline)) return Message();
        continue;
      }
      const auto news =
          std::ranges::find_if(taken_, [](const auto& message) { return message->err != RD_KAFKA_RESP_ERR_NO_ERROR; });
      if (news != taken_.begin()) {
        batch_ = copy_records({taken_.begin(), news});
        taken_.erase(taken_.begin(), news);
        index_ = 1;
        return Message(batch_, 0);
      }
      const Owned<rd_kafka_message_t> message = std::move(taken_.front());
      taken_.erase(taken_.begin());
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        options_.at_end(partition_of(*message), message->offset);
        interrupted = true;
      } else if (is_out_of_range(*message) && options_.out_of_range) {
        options_.out_of_range(partition_of(*message));
      } else {
        return read_failure(*message);
      }
    }
  }

 private:
  const std::shared_ptr<ReaderPool> pool_;
  const std::shared_ptr<Consumer> consumer_;
  const Offsets starts_;
  const ReadOptions options_;
  ReadySignal signal_;
  std::optional<Consumption> consumption_;
  std::vector<Owned<rd_kafka_message_t>> taken_;  ///< Records, and among them errors and the ends of partitions.
  std::shared_ptr<const RecordBatch> batch_;
  size_t index_ = 0;
};

base::Result<std::shared_ptr<ReaderPool::Consumer>> ReaderPool::reserve(const Offsets& starts,
                                                                        const ReadOptions& options) {
  const Settings settings = reader_settings(options);
  if (options.follows) {
    // Its long fetches would keep another reader waiting, so its handle is not for sharing.
    WT_ASSIGN(auto handle, make_handle(RD_KAFKA_CONSUMER, endpoint_, settings));
    return std::make_shared<Consumer>(Consumer{settings, std::move(handle)});
  }
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find_if(consumers_, [&](const std::shared_ptr<Consumer>& consumer) {
    return consumer->settings == settings &&
           std::ranges::none_of(starts, [&](const auto& start) { return consumer->in_use.contains(start.first); });
  });
  if (found == consumers_.end()) {
    WT_ASSIGN(auto handle, make_handle(RD_KAFKA_CONSUMER, endpoint_, settings));
    found = consumers_.insert(found, std::make_shared<Consumer>(Consumer{settings, std::move(handle)}));
  }
  Consumer& consumer = **found;
  if (consumer.in_use.empty() && options.prefetch_bytes < ReadOptions::kDefaultPrefetchBytes) {
    consumer.keeps_fetching.reset();
    consumer.keeps_fetching = std::make_unique<Consumption>(consumer.handle.get());
    WT_TRY(consumer.keeps_fetching->start({kControlTopic, 0}, RD_KAFKA_OFFSET_END));
  }
  if (consumer.keeps_fetching) std::ignore = consumer.keeps_fetching->take();
  for (const auto& [partition, offset] : starts) consumer.in_use.insert(partition);
  return *found;
}

void ReaderPool::release(const std::shared_ptr<Consumer>& consumer, const Offsets& starts) {
  // The caller's share keeps the handle, whose threads are slow to end, until the lock is free again.
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, offset] : starts) consumer->in_use.erase(partition);
  if (!consumer->in_use.empty()) return;
  consumer->keeps_fetching.reset();
  const auto idle = std::ranges::count_if(consumers_, [](const auto& other) { return other->in_use.empty(); });
  if (std::cmp_greater(idle, kMostIdleConsumers)) std::erase(consumers_, consumer);
}

base::Result<std::unique_ptr<Reader>> ReaderPool::open(const Offsets& starts, ReadOptions options) {
  WT_ASSIGN(auto consumer, reserve(starts, options));
  auto reader = std::make_unique<PooledReader>(shared_from_this(), std::move(consumer), starts, std::move(options));
  WT_TRY(reader->start());
  return reader;
}

}  // namespace stream::rdkafka
