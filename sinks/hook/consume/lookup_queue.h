#pragma once

#include <atomic>
#include <list>

#include "base/tasks/async.h"
#include "sinks/hook/lookup/runner.h"
#include "sinks/hook/render/renderer.h"

namespace sinks::hook {

/// Keeps each partition's records in order while their lookups run, a batch at a time and on another thread. A batch
/// that fails is tried again. The caller bounds how much is added. For one thread.
class LookupQueue {
 public:
  struct Entry {
    stream::TopicPartition partition;
    RecordLocation location;  ///< Not of a deferred delivery.
    std::optional<Delivery> delivery;
  };

  /// The first three must outlive it. `wake` tells that advance() has work.
  LookupQueue(const LookupSettings& settings, const stream::Client& client, Renderer& renderer,
              std::function<void()> wake)
      : renderer_(renderer), wake_(std::move(wake)), runner_(settings, &client, stop_.get_token()) {}
  ~LookupQueue() { stop_.request_stop(); }

  /// A deferred delivery is older than the records that wait, so it goes ahead of them.
  void add(Entry entry);
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// Forgets every record and delivery.
  void clear();

  /// Renders the deliveries whose results have come, and gives the records that need not wait any longer.
  std::vector<Entry> take_ready();
  /// Starts the next batch, if it can. Gives when to call it again, unless it wakes the caller first.
  base::Instant start_batch(base::Instant now);

  /// Between these two calls, a delivery counts towards the results that its partition may have in memory.
  void hold(const Delivery& delivery) { lanes_[delivery.partition].held_bytes += delivery.lookup_bytes; }
  void finished(const Delivery& delivery);

  /// Why the last batch has failed.
  [[nodiscard]] const std::optional<base::Error>& error() const { return error_; }

 private:
  struct Lane {
    std::list<Entry> entries;
    size_t held_bytes = 0;
  };
  using Outcomes = base::Result<std::vector<LookupOutcome>>;

  void choose_batch();
  base::Result<> complete_batch(const Outcomes& outcomes);

  Renderer& renderer_;
  const std::function<void()> wake_;
  std::map<stream::TopicPartition, Lane> lanes_;
  size_t size_ = 0;
  std::vector<Delivery*> batch_;  ///< It stays the same through retries, so that a standby can catch up with it.
  std::optional<base::Error> error_;
  base::RetryBackoff backoff_;
  base::Instant started_at_;
  base::Instant retry_at_;
  std::stop_source stop_;
  LookupRunner runner_;  ///< It belongs to the other thread while that runs.
  std::atomic<bool> has_ended_ = false;
  base::Async<Outcomes> running_;
};

}  // namespace sinks::hook
