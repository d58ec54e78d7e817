#pragma once

#include <list>
#include <random>
#include <set>
#include <span>
#include <unordered_map>

#include "sinks/hook/deliver/circuit_breaker.h"
#include "sinks/hook/deliver/request_meter.h"
#include "sinks/hook/delivery.h"

namespace sinks::hook {

/// Holds deliveries until they are accepted, and decides which to send when: many keys at once, each key in order, and
/// a failed one again after a backoff. A delivery with a render error is never sent, and blocks its key until it is
/// given up on. It does no I/O. The caller bounds how much is added.
class DeliveryQueue {
 public:
  /// Names a request that is running.
  using RequestId = uint64_t;
  struct Attempt {
    RequestId id = 0;
    std::vector<const Delivery*> deliveries;  ///< In the order of adding. Valid until the attempt's end is reported.
    std::vector<std::string> reached;         ///< The recipients that earlier attempts have reached.
  };

  DeliveryQueue(Policy policy, uint64_t seed) : policy_(std::move(policy)), breaker_(policy_.pacing), random_(seed) {}

  /// As in CircuitBreaker.
  void set_rate_share(double share) { breaker_.set_rate_share(share); }

  void add(Delivery delivery);
  /// Whether it has a delivery with the same partition and key.
  [[nodiscard]] bool holds_key_of(const Delivery& delivery) const;

  /// A request to start now, if there is one. Its end must be reported through one of the next three.
  std::optional<Attempt> next(base::Instant now);
  std::vector<Delivery> succeeded(RequestId request, base::Instant now);
  void failed(RequestId request, FailedAttempt failed_attempt, base::Instant now);
  /// Only after withdraw().
  void cancelled(RequestId request);

  /// Removes one delivery that has been failing for as long as the policy allows, which frees its key.
  std::optional<AbandonedDelivery> take_overdue(base::Instant now);

  /// Forgets every delivery, each running one as soon as it ends.
  void withdraw();
  /// The request that has been running longest, and when it started.
  [[nodiscard]] std::optional<std::pair<RequestId, base::Instant>> oldest_request() const;

  /// When next() or take_overdue() will have something, unless a request ends or a delivery is added first.
  [[nodiscard]] std::optional<base::Instant> wake_at() const;
  /// When next() will have something, on the same terms.
  [[nodiscard]] std::optional<base::Instant> next_attempt_at() const;

  /// The latest error among the deliveries that are still failing, or else the one that keeps all waiting, or null.
  [[nodiscard]] const base::Error* error() const;
  /// The attempt that has that error.
  [[nodiscard]] const FailedAttempt* failure() const;

  /// What the deliveries wait for, once next() has given all that it has.
  [[nodiscard]] Bottleneck bottleneck(base::Instant now) const;
  [[nodiscard]] const Policy& policy() const { return policy_; }

 private:
  using KeyQueueId = uint64_t;
  /// The failures of the deliveries at the head of a key's queue.
  struct RetryState {
    int64_t failures = 0;
    int64_t backoffs = 0;
    size_t batch_limit = SIZE_MAX;  ///< Of the next batch that they are in.
    size_t span = SIZE_MAX;         ///< How many deliveries this covers.
    std::shared_ptr<const FailedAttempt> last;
    uint64_t sequence = 0;  ///< Of the last failure.
    base::Instant retry_at;
    base::Instant give_up_at;
  };
  /// The deliveries of one key.
  struct KeyQueue {
    std::list<std::pair<uint64_t, Delivery>> queue;  ///< Each with its sequence number.
    bool running = false;
    bool withdrawn = false;
    RetryState retry_state;
  };
  struct InFlightRequest {
    std::vector<std::pair<KeyQueueId, size_t>> parts;  ///< How many from the head of each key's queue.
    size_t size = 0;
    bool retry = false;
    base::Instant started;
  };
  using Schedule = std::set<std::pair<base::Instant, KeyQueueId>>;

  /// When the untried deliveries make a batch, or have waited long enough for one.
  [[nodiscard]] std::optional<base::Instant> untried_ready_at() const;
  [[nodiscard]] bool retry_is_due(base::Instant now) const;
  std::vector<const Delivery*> fill_batch(InFlightRequest& in_flight, base::Instant now);
  [[nodiscard]] std::vector<std::string> reached_before(const InFlightRequest& in_flight) const;
  InFlightRequest end_request(RequestId request);
  void schedule_first(KeyQueueId id, KeyQueue& key_queue);
  void record_failure(KeyQueueId id, KeyQueue& key_queue, std::shared_ptr<const FailedAttempt> failed_attempt);
  void unschedule(KeyQueueId id, const KeyQueue& key_queue);
  void pop(KeyQueueId id, size_t count, std::vector<Delivery>& into);
  void remove(KeyQueueId id);

  Policy policy_;
  CircuitBreaker breaker_;
  std::minstd_rand random_;
  uint64_t sequence_ = 0;
  std::unordered_map<KeyQueueId, KeyQueue> key_queues_;
  std::unordered_map<std::string, KeyQueueId> queue_of_key_;
  size_t events_ = 0;
  size_t body_bytes_ = 0;
  /// A key's queue is in untried_, by sequence number, or in retries_, unless it is running or its head has a render
  /// error.
  std::map<uint64_t, KeyQueueId> untried_;
  Schedule retries_;
  Schedule deadlines_;
  std::map<uint64_t, KeyQueueId> failing_;                 ///< By the latest failure's sequence number.
  std::shared_ptr<const FailedAttempt> endpoint_failure_;  ///< The last failure to block all keys, until a success.
  std::map<RequestId, InFlightRequest> in_flight_;
  uint64_t success_sequence_ = 0;
  int running_retries_ = 0;
  bool retried_last_ = false;
};

}  // namespace sinks::hook
