#pragma once

#include <deque>
#include <functional>
#include <map>

#include "schemas/record.h"
#include "stream/client/backend.h"

namespace stream {

/// An idempotent producer whose records never time out, so a partition gets them in order and without gaps. Each
/// partition has one batch in flight, and its next batches fill here meanwhile. After any error it must be destroyed.
/// Destruction drops what is unsent. For one thread at a time.
class Producer {
  struct TopicQueues;

 public:
  /// A topic that this producer writes. Valid as long as the producer.
  using Topic = TopicQueues*;
  /// Called from poll() for each record that is durable, with the tag that it was sent under.
  using OnDelivery = std::function<void(uintptr_t tag, int64_t offset)>;

  Producer(std::unique_ptr<BatchSender> sender, int64_t record_limit, OnDelivery on_delivery)
      : sender_(std::move(sender)), record_limit_(record_limit), on_delivery_(std::move(on_delivery)) {}

  Topic topic(const std::string& name);

  /// Copies and queues the record, for the next poll() to send. False if the queue is full: poll(), then try again.
  base::Result<bool> send(Topic topic, const schemas::Record& record, uintptr_t tag);

  /// Sends one record and waits until it is durable. Gives its offset. It does not reach `on_delivery`.
  base::Result<int64_t> send_and_wait(Topic topic, const schemas::Record& record,
                                      base::Millis timeout = base::Seconds(10));
  /// The same for several records of one partition. Gives the offset of the last.
  base::Result<int64_t> send_and_wait(Topic topic, std::span<const schemas::Record> records,
                                      base::Millis timeout = base::Seconds(10));

  /// Sends what it can and reports deliveries, waiting up to `timeout` for the first. Fails once any delivery has.
  base::Result<> poll(base::Millis timeout);

 private:
  struct Batch {
    broker::BatchBuilder records;  ///< Empty once it is in flight.
    std::vector<uintptr_t> tags;
    size_t bytes = 0;
  };
  struct PartitionQueue {
    TopicPartition partition;
    std::deque<Batch> batches;
    bool in_flight = false;   ///< Of the first batch.
    size_t acknowledged = 0;  ///< How many of its records are.
  };
  struct TopicQueues {
    std::string name;
    std::deque<PartitionQueue> partitions;
  };

  /// Sends the first batch of each partition that is ready.
  void dispatch();
  void acknowledge(const BatchSender::Acknowledgement& acknowledgement);

  std::unique_ptr<BatchSender> sender_;
  int64_t record_limit_;
  OnDelivery on_delivery_;
  std::map<std::string, TopicQueues> topics_;
  std::vector<PartitionQueue*> ready_;  ///< Those with a batch waiting and none in flight.
  size_t queued_bytes_ = 0;
  std::vector<broker::RecordHeader> headers_;
  std::vector<BatchSender::Acknowledgement> acknowledgements_;
  size_t awaited_ = 0;  ///< How many records send_and_wait() is waiting for.
  int64_t awaited_offset_ = -1;
  std::optional<base::Error> error_;
};

}  // namespace stream
