#pragma once

#include <functional>
#include <span>

#include "base/clock.h"
#include "base/kafka/types.h"
#include "base/result.h"

namespace base::kafka {

struct Record {
  int32_t partition = 0;
  std::string_view key;  ///< An empty key is sent as null.
  std::string_view value;
  std::span<const Header> headers;
};

/// The partition that Kafka's Java client picks for a key.
int32_t partition_for(std::string_view key, int32_t partitions);

/// An idempotent producer whose records never time out, so a partition gets them in order and without gaps. After any
/// failed delivery it must be destroyed. Destruction drops what is unsent. For one thread.
class Producer {
 public:
  /// A topic that this producer writes. Valid as long as the producer.
  using Topic = rd_kafka_topic_s*;
  /// Called from poll() for each record that is durable, with the tag that it was sent under.
  using OnDelivery = std::function<void(uintptr_t tag, int64_t offset)>;

  static Result<std::unique_ptr<Producer>> connect(const Cluster& cluster, OnDelivery on_delivery = {},
                                                   const Settings& settings = {});
  ~Producer();

  Result<Topic> topic(const std::string& name);

  /// Copies and queues the record. False if the queue is full: poll(), then try again.
  Result<bool> send(Topic topic, const Record& record, uintptr_t tag);

  /// Sends one record and waits until it is durable. Gives its offset. It does not reach `on_delivery`.
  Result<int64_t> send_and_wait(Topic topic, const Record& record, Millis timeout = Seconds(10));

  /// Reports deliveries, waiting up to `timeout` for the first. Fails once any delivery has.
  Result<> poll(Millis timeout);

  /// Becomes readable when poll() has something to report. Whoever waits on it reads it empty before poll().
  [[nodiscard]] int wake_descriptor() const { return wake_[0]; }

 private:
  Producer() = default;
  void delivered(const rd_kafka_message_s& message);

  OnDelivery on_delivery_;
  std::optional<Error> error_;
  std::optional<int64_t> awaited_offset_;
  size_t queued_bytes_ = 0;
  int wake_[2] = {-1, -1};
  Owned<rd_kafka_s> client_;
  Owned<rd_kafka_queue_s> reports_;
  std::map<std::string, Owned<rd_kafka_topic_s>> topics_;
};

}  // namespace base::kafka
