#pragma once

#include <stop_token>

#include "sinks/hook/dead_letters.h"
#include "sinks/hook/target.h"

namespace sinks::hook {

/// Drives an Outbox: runs its requests, and writes what it gives up on as dead letters. For one thread, but for wake().
class Courier {
 public:
  /// Told of each delivery that is over: `accepted` by the endpoint, or else durable as a dead letter.
  using OnFinished = std::function<void(const Delivery&, bool accepted)>;

  /// `target` must outlive the courier. There are `dead_letters` exactly if the options ask for them.
  Courier(const HookOptions& options, const Target& target, std::unique_ptr<base::HttpClient> http,
          std::optional<DeadLetters> dead_letters, OnFinished on_finished);

  void add(Delivery delivery) { outbox_.add(std::move(delivery)); }

  /// Takes in the replies that have come, and starts the requests that are due.
  base::Result<> advance();

  /// Waits until advance() has work, `also` is readable, wake() is called, or `until`.
  base::Result<> wait(base::Instant until, int also = -1);
  void wake() { http_->wake(); }

  /// Drops these partitions' deliveries, and waits for those that are running, so that the next owner's requests cannot
  /// overtake them. Other partitions go on meanwhile. The wait is short once `stop` is requested.
  base::Result<> withdraw(std::span<const base::kafka::TopicPartition> partitions, const std::stop_token& stop);

  /// The latest error among the deliveries that are still failing, or null.
  [[nodiscard]] const base::Error* error() const { return outbox_.error(); }

 private:
  base::Result<> await_stragglers(const std::stop_token& stop);

  const Target& target_;
  std::unique_ptr<base::HttpClient> http_;
  std::optional<DeadLetters> dead_letters_;
  OnFinished on_finished_;
  Outbox outbox_;
  /// Once set, no request starts: a key's next event must not pass one whose dead letter was not written.
  std::optional<base::Error> broken_;
};

}  // namespace sinks::hook
