#include "sinks/hook/deliver/delivery_queue.h"

#include <algorithm>
#include <array>

#include "base/net/http_status.h"
#include "base/text/text.h"

namespace sinks::hook {
namespace {

using base::Instant;

/// An endpoint that answers one of these is working.
constexpr std::array kRefusalsOfContent = {400, 409, 413, 422};

/// Bounds the search for more events of a batch's method.
constexpr size_t kMostKeysPassedOver = 1000;

std::string ordering_key(const Delivery& delivery) {
  return fmt::format("{} {} {}", delivery.partition.topic, delivery.partition.partition, delivery.key);
}

std::optional<Instant> earlier(std::optional<Instant> first, std::optional<Instant> second) {
  return first && second ? std::min(first, second) : first ? first : second;
}

}  // namespace

void DeliveryQueue::add(Delivery delivery) {
  const uint64_t sequence = ++sequence_;
  ++events_;
  body_bytes_ += delivery.content.body.size();
  const auto [entry, is_new] = queue_of_key_.try_emplace(ordering_key(delivery), sequence);
  KeyQueue& key_queue = key_queues_[entry->second];
  key_queue.queue.emplace_back(sequence, std::move(delivery));
  if (is_new) schedule_first(entry->second, key_queue);
}

bool DeliveryQueue::holds_key_of(const Delivery& delivery) const {
  return queue_of_key_.contains(ordering_key(delivery));
}

void DeliveryQueue::schedule_first(KeyQueueId id, KeyQueue& key_queue) {
  const auto& [sequence, delivery] = key_queue.queue.front();
  if (!delivery.render_error) return void(untried_[sequence] = id);
  record_failure(id, key_queue, std::make_shared<const FailedAttempt>(FailedAttempt{*delivery.render_error}));
  // A retry cannot fix a render error, so the delivery is overdue at once.
  if (policy_.give_up_after) deadlines_.emplace(key_queue.retry_state.give_up_at, id);
}

void DeliveryQueue::record_failure(KeyQueueId id, KeyQueue& key_queue,
                                   std::shared_ptr<const FailedAttempt> failed_attempt) {
  ++key_queue.retry_state.failures;
  key_queue.retry_state.last = std::move(failed_attempt);
  failing_.erase(std::exchange(key_queue.retry_state.sequence, ++sequence_));
  failing_[key_queue.retry_state.sequence] = id;
}

void DeliveryQueue::unschedule(KeyQueueId id, const KeyQueue& key_queue) {
  untried_.erase(key_queue.queue.front().first);
  retries_.erase({key_queue.retry_state.retry_at, id});
  deadlines_.erase({key_queue.retry_state.give_up_at, id});
}

std::optional<Instant> DeliveryQueue::untried_ready_at() const {
  if (untried_.empty()) return std::nullopt;
  if (policy_.batching.wait == base::Millis(0)) return Instant();
  size_t events = 0;
  for (const auto& [sequence, id] : untried_) {
    events += key_queues_.at(id).queue.size();
    if (events >= policy_.batching.events) return Instant();
  }
  if (body_bytes_ >= policy_.batching.bytes) return Instant();
  return key_queues_.at(untried_.begin()->second).queue.front().second.read_at + policy_.batching.wait;
}

bool DeliveryQueue::retry_is_due(Instant now) const { return !retries_.empty() && retries_.begin()->first <= now; }

std::optional<DeliveryQueue::Attempt> DeliveryQueue::next(Instant now) {
  const bool has_untried = untried_ready_at().value_or(Instant::max()) <= now;
  // Retries and first attempts alternate, so that neither a backlog nor keys that keep failing can starve the other.
  const bool retry =
      retry_is_due(now) && (!has_untried || (!retried_last_ && running_retries_ * 2 < breaker_.concurrency()));
  if ((!retry && !has_untried) || !breaker_.start(now)) return std::nullopt;
  retried_last_ = retry;
  if (retry) ++running_retries_;
  const RequestId request = ++sequence_;
  InFlightRequest& in_flight = in_flight_[request] = {.retry = retry, .started = now};
  Attempt attempt{request, fill_batch(in_flight, now)};
  attempt.reached = reached_before(in_flight);
  return attempt;
}

/// Only a request of one event has recipients.
std::vector<std::string> DeliveryQueue::reached_before(const InFlightRequest& in_flight) const {
  const KeyQueue& key_queue = key_queues_.at(in_flight.parts.front().first);
  return key_queue.retry_state.last ? key_queue.retry_state.last->reached
                                    : key_queue.queue.front().second.event.reached;
}

std::vector<const Delivery*> DeliveryQueue::fill_batch(InFlightRequest& in_flight, Instant now) {
  const Batching& batching = policy_.batching;
  size_t most_events = events_ <= batching.singly_up_to ? 1 : batching.events;
  const size_t most_bytes = body_bytes_ > batching.overflow_bytes ? SIZE_MAX : batching.bytes;
  std::vector<std::pair<uint64_t, const Delivery*>> loaded;
  size_t bytes = 0;
  const auto has_other_method = [&](const Delivery& delivery) {
    return !loaded.empty() && delivery.content.method != loaded.front().second->content.method;
  };
  size_t passed_over = 0;
  // Loads the head of a key's queue. False once the batch is complete.
  const auto load = [&](KeyQueueId id) {
    KeyQueue& key_queue = key_queues_.at(id);
    if (has_other_method(key_queue.queue.front().second))
      return loaded.size() < most_events && ++passed_over < kMostKeysPassedOver;
    most_events = std::min(most_events, key_queue.retry_state.batch_limit);
    size_t count = 0;
    for (const auto& [sequence, delivery] : key_queue.queue) {
      const size_t with_it = bytes + delivery.content.body.size();
      const bool fits = loaded.empty() || (loaded.size() < most_events && with_it <= most_bytes);
      if (!fits || delivery.render_error || has_other_method(delivery) || count == key_queue.retry_state.span) break;
      loaded.emplace_back(sequence, &delivery);
      bytes = with_it;
      ++count;
    }
    if (count == 0) return false;
    unschedule(id, key_queue);
    key_queue.running = true;
    in_flight.parts.emplace_back(id, count);
    return true;
  };
  // Loading a key takes it off its schedule, so the iterator moves on first.
  if (in_flight.retry) {
    for (auto due = retries_.begin(); due != retries_.end() && due->first <= now;) {
      if (!load((due++)->second)) break;
    }
  } else {
    for (auto oldest = untried_.begin(); oldest != untried_.end();) {
      if (!load((oldest++)->second)) break;
    }
  }
  in_flight.size = loaded.size();
  std::ranges::sort(loaded);
  std::vector<const Delivery*> deliveries(loaded.size());
  std::ranges::transform(loaded, deliveries.begin(), [](const auto& entry) { return entry.second; });
  return deliveries;
}

DeliveryQueue::InFlightRequest DeliveryQueue::end_request(RequestId request) {
  InFlightRequest in_flight = std::move(in_flight_.extract(request).mapped());
  if (in_flight.retry) --running_retries_;
  for (const auto& [id, count] : in_flight.parts) key_queues_.at(id).running = false;
  return in_flight;
}

std::vector<Delivery> DeliveryQueue::succeeded(RequestId request, Instant now) {
  breaker_.succeeded(now);
  endpoint_failure_.reset();
  success_sequence_ = ++sequence_;
  std::vector<Delivery> delivered;
  for (const auto& [id, count] : end_request(request).parts) pop(id, count, delivered);
  return delivered;
}

void DeliveryQueue::failed(RequestId request, FailedAttempt failed_attempt, Instant now) {
  const InFlightRequest in_flight = end_request(request);
  std::ranges::move(reached_before(in_flight), std::back_inserter(failed_attempt.reached));
  if (!failed_attempt.reached.empty())
    failed_attempt.error.message += fmt::format("; it has gone to {}", base::join(failed_attempt.reached, ", "));
  const bool refused =
      failed_attempt.about_event || std::ranges::count(kRefusalsOfContent, failed_attempt.reply.status) > 0;
  breaker_.failed(failed_attempt, !refused && (!in_flight.retry || in_flight.size > 1), now);
  const auto shared = std::make_shared<const FailedAttempt>(std::move(failed_attempt));
  if (breaker_.endpoint_down() || (shared->whole_endpoint && shared->wait > base::Millis(0)))
    endpoint_failure_ = shared;
  // A batch that fails again although others have succeeded meanwhile may hold an event that hangs the service.
  const uint64_t failed_before = key_queues_.at(in_flight.parts.front().first).retry_state.sequence;
  const bool fails_alone =
      failed_before > 0 && success_sequence_ > failed_before && shared->reply.status != base::http::kTooManyRequests;
  const bool splits = policy_.batching.splits && in_flight.size > 1 && (shared->about_content || fails_alone);
  const double chance = std::uniform_real_distribution<>()(random_);
  for (const auto& [id, count] : in_flight.parts) {
    KeyQueue& key_queue = key_queues_.at(id);
    if (key_queue.withdrawn) {
      remove(id);
      continue;
    }
    RetryState& retry_state = key_queue.retry_state;
    if (retry_state.failures == 0) retry_state.give_up_at = now + policy_.give_up_after.value_or(base::Millis());
    if (shared->is_final) retry_state.give_up_at = now;
    record_failure(id, key_queue, shared);
    if (policy_.batching.splits) {
      retry_state.span = count;
      retry_state.batch_limit = splits ? (in_flight.size + 1) / 2 : in_flight.size;
    }
    // When a batch is split, another event may have caused the failure. So this one's backoff does not grow, and it is
    // not given up on yet.
    const bool may_be_valid = splits && (refused || !breaker_.endpoint_down());
    if (!may_be_valid) ++retry_state.backoffs;
    if (!may_be_valid && policy_.give_up_after) deadlines_.emplace(retry_state.give_up_at, id);
    retry_state.retry_at = now + std::max(shared->wait, backoff(retry_state.backoffs, policy_.max_backoff, chance));
    retries_.emplace(retry_state.retry_at, id);
  }
}

void DeliveryQueue::cancelled(RequestId request) {
  breaker_.cancelled();
  for (const auto& [id, count] : end_request(request).parts) remove(id);
}

std::optional<AbandonedDelivery> DeliveryQueue::take_overdue(Instant now) {
  if (deadlines_.empty() || deadlines_.begin()->first > now) return std::nullopt;
  const KeyQueueId id = deadlines_.begin()->second;
  const KeyQueue& key_queue = key_queues_.at(id);
  unschedule(id, key_queue);
  AbandonedDelivery abandoned{.attempts = key_queue.retry_state.failures, .last = *key_queue.retry_state.last};
  std::vector<Delivery> popped;
  pop(id, 1, popped);
  abandoned.delivery = std::move(popped[0]);
  return abandoned;
}

void DeliveryQueue::pop(KeyQueueId id, size_t count, std::vector<Delivery>& into) {
  KeyQueue& key_queue = key_queues_.at(id);
  for (; count > 0; --count, --events_) {
    body_bytes_ -= into.emplace_back(std::move(key_queue.queue.front().second)).content.body.size();
    key_queue.queue.pop_front();
  }
  failing_.erase(std::exchange(key_queue.retry_state, {}).sequence);
  if (!key_queue.queue.empty()) return key_queue.withdrawn ? remove(id) : schedule_first(id, key_queue);
  queue_of_key_.erase(ordering_key(into.back()));
  key_queues_.erase(id);
}

void DeliveryQueue::remove(KeyQueueId id) {
  const KeyQueue& key_queue = key_queues_.at(id);
  unschedule(id, key_queue);
  failing_.erase(key_queue.retry_state.sequence);
  events_ -= key_queue.queue.size();
  for (const auto& [sequence, delivery] : key_queue.queue) body_bytes_ -= delivery.content.body.size();
  queue_of_key_.erase(ordering_key(key_queue.queue.front().second));
  key_queues_.erase(id);
}

void DeliveryQueue::withdraw() {
  std::vector<KeyQueueId> idle;
  for (auto& [id, key_queue] : key_queues_) {
    key_queue.withdrawn = true;
    if (!key_queue.running) idle.push_back(id);
  }
  for (const KeyQueueId id : idle) remove(id);
}

std::optional<std::pair<DeliveryQueue::RequestId, Instant>> DeliveryQueue::oldest_request() const {
  if (in_flight_.empty()) return std::nullopt;
  return std::pair(in_flight_.begin()->first, in_flight_.begin()->second.started);
}

std::optional<Instant> DeliveryQueue::next_attempt_at() const {
  const std::optional<Instant> earliest_start = breaker_.next_start_at();
  const std::optional<Instant> ready =
      earlier(untried_ready_at(), retries_.empty() ? std::nullopt : std::optional(retries_.begin()->first));
  return earliest_start && ready ? std::max(earliest_start, ready) : std::nullopt;
}

std::optional<Instant> DeliveryQueue::wake_at() const {
  return earlier(next_attempt_at(), deadlines_.empty() ? std::nullopt : std::optional(deadlines_.begin()->first));
}

const FailedAttempt* DeliveryQueue::failure() const {
  if (!failing_.empty()) return key_queues_.at(failing_.rbegin()->second).retry_state.last.get();
  return events_ > 0 ? endpoint_failure_.get() : nullptr;
}

const base::Error* DeliveryQueue::error() const { return failure() == nullptr ? nullptr : &failure()->error; }

Bottleneck DeliveryQueue::bottleneck(Instant now) const {
  if (events_ == 0) return Bottleneck::kNone;
  if (endpoint_failure_) return Bottleneck::kBackoff;
  if (untried_ready_at().value_or(Instant::max()) <= now || retry_is_due(now))
    return breaker_.next_start_at() ? Bottleneck::kRateLimit : Bottleneck::kReplies;
  if (in_flight_.empty()) return untried_.empty() ? Bottleneck::kBackoff : Bottleneck::kBatchWait;
  size_t running = 0;
  for (const auto& [id, request] : in_flight_) running += request.size;
  return untried_.empty() && events_ > running ? Bottleneck::kKeyOrder : Bottleneck::kReplies;
}

}  // namespace sinks::hook
