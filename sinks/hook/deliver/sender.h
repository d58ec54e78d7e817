#pragma once

#include <stop_token>

#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/render/target.h"
#include "sinks/hook/state/dead_letters.h"

namespace sinks::hook {

/// Drives a DeliveryQueue: runs its requests, and writes what it gives up on as dead letters. For one thread.
class Sender {
 public:
  /// Told of each delivery that is over: `accepted` by the endpoint, or else durable as a dead letter.
  using OnFinished = std::function<void(const Delivery&, bool accepted)>;
  /// Told of each request that has ended.
  using OnReply = std::function<void(std::chrono::microseconds elapsed, bool has_failed)>;

  /// `delivery_queue` and `target` must outlive the sender.
  Sender(DeliveryQueue& delivery_queue, const Target& target, std::unique_ptr<base::HttpRequests> http,
         DeadLetters dead_letters, OnFinished on_finished, OnReply on_reply)
      : delivery_queue_(delivery_queue),
        target_(target),
        http_(std::move(http)),
        dead_letters_(std::move(dead_letters)),
        on_finished_(std::move(on_finished)),
        on_reply_(std::move(on_reply)) {}

  /// Handles the replies that have arrived, and starts the requests that are due. After an error, only withdraw() may
  /// follow: a key's next event must not overtake one whose dead letter was not written.
  base::Result<> advance();

  /// What to wait for before advance() has work, or `until`.
  [[nodiscard]] base::Wait next_wait(base::Instant until) const;

  /// Drops all deliveries, and waits for those that are running, so that the next owner's requests cannot overtake
  /// them. The wait is short once `stop` is requested.
  base::Result<> withdraw(const std::stop_token& stop);

 private:
  base::Result<> take_replies();
  base::Result<> dead_letter_overdue();
  base::Result<> await_in_flight(const std::stop_token& stop);

  DeliveryQueue& delivery_queue_;
  const Target& target_;
  std::unique_ptr<base::HttpRequests> http_;
  DeadLetters dead_letters_;
  OnFinished on_finished_;
  OnReply on_reply_;
};

}  // namespace sinks::hook
