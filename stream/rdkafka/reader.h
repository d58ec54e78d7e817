#pragma once

#include <functional>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

/// Reads partitions from given offsets, outside any group. An offset that is out of range is a permanent error.
class Reader {
 public:
  /// Delivers the records of the partitions that it was opened on, each in order, and prefetches a bounded amount.
  /// It must not outlive its Reader, and a partition can be in only one open stream. For one thread.
  class Stream {
   public:
    ~Stream();

    base::Result<> add(const TopicPartition& partition, int64_t offset);

    /// The next record, or none if there is none within `timeout`.
    base::Result<Message> next(base::Millis timeout);
    /// The next record, where `partition` is known to have one at `offset`. A very large one is slow to come, so it
    /// waits for as long as the brokers say that they have it, up to some minutes.
    base::Result<Message> next_known(const TopicPartition& partition, int64_t offset);

   private:
    friend Reader;
    explicit Stream(rd_kafka_s* client);

    rd_kafka_s* client_;
    Owned<rd_kafka_queue_s> queue_;
    std::vector<std::pair<Owned<rd_kafka_topic_s>, int32_t>> partitions_;
    std::vector<rd_kafka_message_s*> taken_;  ///< Ours to release. The next is the last.
  };

  static base::Result<Reader> connect(const Cluster& cluster, const Settings& settings = {});
  /// One for a single stream that stays open. It costs less while nothing comes, but would be slow to open a second.
  static base::Result<Reader> connect_to_follow(const Cluster& cluster, Settings settings = {});

  base::Result<std::unique_ptr<Stream>> open(const Offsets& starts) const;

  /// Visits the records from `starts` up to, and not including, `ends`. The record just below each end must exist.
  base::Result<> scan(const Offsets& starts, const Offsets& ends,
                      const std::function<base::Result<>(const Message&)>& visit) const;

 private:
  explicit Reader(Owned<rd_kafka_s> client) : client_(std::move(client)) {}

  Owned<rd_kafka_s> client_;
};

}  // namespace stream
