#include "sinks/hook/deliver/delivery_queue.h"

#include <algorithm>
#include <array>

#include "base/net/http_status.h"

namespace sinks::hook {
namespace {

using base::Instant;

/// An endpoint that answers one of these is working.
constexpr std::array kRefusalsOfContent = {400, 409, 413, 422};

std::string lane_key(const Delivery& delivery) {
  return fmt::format("{} {} {}", delivery.partition.topic, delivery.partition.partition, delivery.key);
}

std::optional<Instant> earlier(std::optional<Instant> first, std::optional<Instant> second) {
  return first && second ? std::min(first, second) : first ? first : second;
}

}  // namespace

void DeliveryQueue::add(Delivery delivery) {
  const uint64_t turn = ++turn_;
  ++events_;
  body_bytes_ += delivery.content.body.size();
  const auto [entry, is_new] = lane_of_key_.try_emplace(lane_key(delivery), turn);
  Lane& lane = lanes_[entry->second];
  lane.queue.emplace_back(turn, std::move(delivery));
  if (is_new) schedule_first(entry->second, lane);
}

bool DeliveryQueue::holds_key_of(const Delivery& delivery) const { return lane_of_key_.contains(lane_key(delivery)); }

void DeliveryQueue::schedule_first(LaneId id, Lane& lane) {
  const auto& [turn, delivery] = lane.queue.front();
  if (!delivery.flaw) return void(untried_[turn] = id);
  note_failure(id, lane, std::make_shared<const FailedAttempt>(FailedAttempt{*delivery.flaw}));
  // Waiting would not mend it.
  if (policy_.give_up_after) deadlines_.emplace(lane.trouble.give_up_at, id);
}

void DeliveryQueue::note_failure(LaneId id, Lane& lane, std::shared_ptr<const FailedAttempt> failed_attempt) {
  ++lane.trouble.failures;
  lane.trouble.last = std::move(failed_attempt);
  failing_.erase(std::exchange(lane.trouble.turn, ++turn_));
  failing_[lane.trouble.turn] = id;
}

void DeliveryQueue::unschedule(LaneId id, const Lane& lane) {
  untried_.erase(lane.queue.front().first);
  retries_.erase({lane.trouble.retry_at, id});
  deadlines_.erase({lane.trouble.give_up_at, id});
}

std::optional<Instant> DeliveryQueue::untried_ready_at() const {
  if (untried_.empty()) return std::nullopt;
  if (policy_.batching.wait == base::Millis(0)) return Instant();
  size_t events = 0;
  for (const auto& [turn, id] : untried_) {
    events += lanes_.at(id).queue.size();
    if (events >= policy_.batching.events) return Instant();
  }
  if (body_bytes_ >= policy_.batching.bytes) return Instant();
  return lanes_.at(untried_.begin()->second).queue.front().second.read_at + policy_.batching.wait;
}

bool DeliveryQueue::retry_is_due(Instant now) const { return !retries_.empty() && retries_.begin()->first <= now; }

std::optional<DeliveryQueue::Attempt> DeliveryQueue::next(Instant now) {
  const bool has_untried = untried_ready_at().value_or(Instant::max()) <= now;
  // The two kinds take turns, so that neither a backlog nor keys that keep failing can starve the other.
  const bool retry =
      retry_is_due(now) && (!has_untried || (!retried_last_ && running_retries_ * 2 < breaker_.concurrency()));
  if ((!retry && !has_untried) || !breaker_.start(now)) return std::nullopt;
  retried_last_ = retry;
  if (retry) ++running_retries_;
  const Ticket ticket = ++turn_;
  Flight& flight = flights_[ticket] = {.retry = retry, .started = now};
  return Attempt{ticket, load(flight, now)};
}

std::vector<const Delivery*> DeliveryQueue::load(Flight& flight, Instant now) {
  const Batching& batching = policy_.batching;
  size_t most_events = events_ <= batching.singly_up_to ? 1 : batching.events;
  const size_t most_bytes = body_bytes_ > batching.overflow_bytes ? SIZE_MAX : batching.bytes;
  std::vector<std::pair<uint64_t, const Delivery*>> loaded;
  size_t bytes = 0;
  while (flight.retry ? retry_is_due(now) : !untried_.empty()) {
    const LaneId id = flight.retry ? retries_.begin()->second : untried_.begin()->second;
    Lane& lane = lanes_.at(id);
    most_events = std::min(most_events, lane.trouble.batch_limit);
    size_t count = 0;
    for (const auto& [turn, delivery] : lane.queue) {
      const size_t with_it = bytes + delivery.content.body.size();
      const bool fits = loaded.empty() || (loaded.size() < most_events && with_it <= most_bytes);
      if (!fits || delivery.flaw || count == lane.trouble.span) break;
      loaded.emplace_back(turn, &delivery);
      bytes = with_it;
      ++count;
    }
    if (count == 0) break;
    unschedule(id, lane);
    lane.running = true;
    flight.parts.emplace_back(id, count);
  }
  flight.size = loaded.size();
  std::ranges::sort(loaded);
  std::vector<const Delivery*> deliveries(loaded.size());
  std::ranges::transform(loaded, deliveries.begin(), [](const auto& entry) { return entry.second; });
  return deliveries;
}

DeliveryQueue::Flight DeliveryQueue::land(Ticket ticket) {
  Flight flight = std::move(flights_.extract(ticket).mapped());
  if (flight.retry) --running_retries_;
  for (const auto& [id, count] : flight.parts) lanes_.at(id).running = false;
  return flight;
}

std::vector<Delivery> DeliveryQueue::succeeded(Ticket ticket, Instant now) {
  breaker_.succeeded(now);
  of_endpoint_.reset();
  success_turn_ = ++turn_;
  std::vector<Delivery> delivered;
  for (const auto& [id, count] : land(ticket).parts) pop(id, count, delivered);
  return delivered;
}

void DeliveryQueue::failed(Ticket ticket, FailedAttempt failed_attempt, Instant now) {
  const Flight flight = land(ticket);
  const bool refused = std::ranges::count(kRefusalsOfContent, failed_attempt.reply.status) > 0;
  breaker_.failed(failed_attempt, !refused && (!flight.retry || flight.size > 1), now);
  const auto shared = std::make_shared<const FailedAttempt>(std::move(failed_attempt));
  if (breaker_.endpoint_down() || (shared->whole_endpoint && shared->wait > base::Millis(0))) of_endpoint_ = shared;
  // A batch that fails again although others have succeeded meanwhile may hold an event that hangs the service.
  const uint64_t failed_before = lanes_.at(flight.parts.front().first).trouble.turn;
  const bool stands_out =
      failed_before > 0 && success_turn_ > failed_before && shared->reply.status != base::http::kTooManyRequests;
  const bool splits = policy_.batching.splits && flight.size > 1 && (shared->about_content || stands_out);
  const double chance = std::uniform_real_distribution<>()(random_);
  for (const auto& [id, count] : flight.parts) {
    Lane& lane = lanes_.at(id);
    if (lane.withdrawn) {
      remove(id);
      continue;
    }
    Trouble& trouble = lane.trouble;
    if (trouble.failures == 0) trouble.give_up_at = now + policy_.give_up_after.value_or(base::Millis());
    note_failure(id, lane, shared);
    if (policy_.batching.splits) {
      trouble.span = count;
      trouble.batch_limit = splits ? (flight.size + 1) / 2 : flight.size;
    }
    // An event is not to pay for the company that it was in.
    const bool may_be_innocent = splits && (refused || !breaker_.endpoint_down());
    if (!may_be_innocent) ++trouble.backoffs;
    if (!may_be_innocent && policy_.give_up_after) deadlines_.emplace(trouble.give_up_at, id);
    trouble.retry_at = now + std::max(shared->wait, backoff(trouble.backoffs, policy_.max_backoff, chance));
    retries_.emplace(trouble.retry_at, id);
  }
}

void DeliveryQueue::cancelled(Ticket ticket) {
  breaker_.cancelled();
  for (const auto& [id, count] : land(ticket).parts) remove(id);
}

std::optional<AbandonedDelivery> DeliveryQueue::take_overdue(Instant now) {
  if (deadlines_.empty() || deadlines_.begin()->first > now) return std::nullopt;
  const LaneId id = deadlines_.begin()->second;
  const Lane& lane = lanes_.at(id);
  unschedule(id, lane);
  AbandonedDelivery abandoned{.attempts = lane.trouble.failures, .last = *lane.trouble.last};
  std::vector<Delivery> popped;
  pop(id, 1, popped);
  abandoned.delivery = std::move(popped[0]);
  return abandoned;
}

void DeliveryQueue::pop(LaneId id, size_t count, std::vector<Delivery>& into) {
  Lane& lane = lanes_.at(id);
  for (; count > 0; --count, --events_) {
    body_bytes_ -= into.emplace_back(std::move(lane.queue.front().second)).content.body.size();
    lane.queue.pop_front();
  }
  failing_.erase(std::exchange(lane.trouble, {}).turn);
  if (!lane.queue.empty()) return lane.withdrawn ? remove(id) : schedule_first(id, lane);
  lane_of_key_.erase(lane_key(into.back()));
  lanes_.erase(id);
}

void DeliveryQueue::remove(LaneId id) {
  const Lane& lane = lanes_.at(id);
  unschedule(id, lane);
  failing_.erase(lane.trouble.turn);
  events_ -= lane.queue.size();
  for (const auto& [turn, delivery] : lane.queue) body_bytes_ -= delivery.content.body.size();
  lane_of_key_.erase(lane_key(lane.queue.front().second));
  lanes_.erase(id);
}

void DeliveryQueue::withdraw() {
  std::vector<LaneId> idle;
  for (auto& [id, lane] : lanes_) {
    lane.withdrawn = true;
    if (!lane.running) idle.push_back(id);
  }
  for (const LaneId id : idle) remove(id);
}

std::optional<std::pair<DeliveryQueue::Ticket, Instant>> DeliveryQueue::oldest_request() const {
  if (flights_.empty()) return std::nullopt;
  return std::pair(flights_.begin()->first, flights_.begin()->second.started);
}

std::optional<Instant> DeliveryQueue::next_attempt_at() const {
  const std::optional<Instant> opens = breaker_.opens_at();
  const std::optional<Instant> ready =
      earlier(untried_ready_at(), retries_.empty() ? std::nullopt : std::optional(retries_.begin()->first));
  return opens && ready ? std::max(opens, ready) : std::nullopt;
}

std::optional<Instant> DeliveryQueue::wake_at() const {
  return earlier(next_attempt_at(), deadlines_.empty() ? std::nullopt : std::optional(deadlines_.begin()->first));
}

const base::Error* DeliveryQueue::error() const {
  if (!failing_.empty()) return &lanes_.at(failing_.rbegin()->second).trouble.last->error;
  return of_endpoint_ && events_ > 0 ? &of_endpoint_->error : nullptr;
}

}  // namespace sinks::hook
