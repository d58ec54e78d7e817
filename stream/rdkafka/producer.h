#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/wave.h"

namespace stream {

/// An idempotent producer whose records never time out, so a partition gets them in order and without gaps. After any
/// failed delivery it must be destroyed. Destruction drops what is unsent. For one thread.
///
/// librdkafka sends nothing more for a partition that has five records in flight, and until they are acknowledged its
/// thread spins on any that wait. So records wait here, and it is handed a partition's next batch only when it can
/// send it.
class Producer {
 public:
  /// A topic that this producer writes. Valid as long as the producer.
  using Topic = rd_kafka_topic_s*;
  /// Called from poll() for each record that is durable, with the tag that it was sent under.
  using OnDelivery = std::function<void(uintptr_t tag, int64_t offset)>;

  static base::Result<std::unique_ptr<Producer>> connect(const Cluster& cluster, OnDelivery on_delivery = {},
                                                         const Settings& settings = {});
  ~Producer();

  base::Result<Topic> topic(const std::string& name);

  /// Copies and queues the record, for the next poll() to send. False if the queue is full: poll(), then try again.
  base::Result<bool> send(Topic topic, const schemas::Record& record, uintptr_t tag);

  /// Sends one record and waits until it is durable. Gives its offset. It does not reach `on_delivery`.
  base::Result<int64_t> send_and_wait(Topic topic, const schemas::Record& record,
                                      base::Millis timeout = base::Seconds(10));

  /// Sends what it can and reports deliveries, waiting up to `timeout` for the first. Fails once any delivery has.
  base::Result<> poll(base::Millis timeout);

  /// Becomes readable when poll() has something to report. Whoever waits on it reads it empty before poll().
  [[nodiscard]] int wake_descriptor() const { return wake_[0]; }

 private:
  struct Lane {
    Topic topic = nullptr;
    int32_t partition = 0;
    std::deque<Wave> waves;
    size_t in_flight = 0;  ///< How many of the first wave's records are sent and not yet delivered.
  };

  Producer() = default;
  /// Hands over the first wave of each lane that is ready.
  void dispatch();
  base::Result<> hand_over(Lane& lane, const schemas::Record& record);
  void retire_wave(Lane& lane);
  void delivered(const rd_kafka_message_s& message);

  OnDelivery on_delivery_;
  std::optional<base::Error> error_;
  std::optional<int64_t> awaited_offset_;
  std::unordered_map<Topic, std::deque<Lane>> lanes_;
  std::vector<Lane*> ready_;  ///< Those with a wave waiting and none in flight.
  std::vector<Wave> spare_waves_;
  size_t queued_bytes_ = 0;
  size_t record_limit_ = 0;
  int wake_[2] = {-1, -1};
  Owned<rd_kafka_s> client_;
  Owned<rd_kafka_queue_s> reports_;
  std::map<std::string, Owned<rd_kafka_topic_s>> topics_;
};

}  // namespace stream
