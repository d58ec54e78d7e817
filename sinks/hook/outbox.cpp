#include "sinks/hook/outbox.h"

#include <algorithm>

namespace sinks::hook {
namespace {

std::string lane_key(const Delivery& delivery) {
  return fmt::format("{} {} {}", delivery.partition.topic, delivery.partition.partition, delivery.key);
}

}  // namespace

Outbox::Outbox(Gate gate, std::optional<base::Millis> give_up_after, uint64_t seed)
    : gate_(gate), give_up_after_(give_up_after), random_(seed) {}

void Outbox::add(Delivery delivery) {
  const uint64_t turn = ++turn_;
  const auto [entry, is_new] = lane_of_key_.try_emplace(lane_key(delivery), turn);
  lanes_[entry->second].queue.emplace_back(turn, std::move(delivery));
  if (is_new) untried_[turn] = entry->second;
}

bool Outbox::retry_goes_next(base::Instant now) const {
  if (retries_.empty() || retries_.begin()->first > now) return false;
  if (untried_.empty()) return true;
  // An untried event is the better test of an endpoint that seems down. Otherwise the two kinds take turns.
  return !gate_.endpoint_down() && !retried_last_ && running_retries_ * 2 < gate_.concurrency();
}

std::optional<Outbox::Attempt> Outbox::next(base::Instant now) {
  const std::optional<base::Instant> opens = gate_.opens_at();
  if (!opens || *opens > now) return std::nullopt;
  const bool retry = retry_goes_next(now);
  if (!retry && untried_.empty()) return std::nullopt;

  const Ticket ticket = retry ? retries_.begin()->second : untried_.begin()->second;
  Lane& lane = lanes_.at(ticket);
  unschedule(ticket, lane);
  lane.running = true;
  retried_last_ = retry;
  if (retry) ++running_retries_;
  gate_.started(now);
  return Attempt{ticket, &lane.queue.front().second};
}

void Outbox::unschedule(Ticket ticket, const Lane& lane) {
  untried_.erase(lane.queue.front().first);
  retries_.erase({lane.retry_at, ticket});
  deadlines_.erase({lane.give_up_at, ticket});
}

void Outbox::end_attempt(Lane& lane) {
  lane.running = false;
  if (lane.failures > 0) --running_retries_;
}

Delivery Outbox::succeeded(Ticket ticket) {
  end_attempt(lanes_.at(ticket));
  gate_.succeeded();
  return pop(ticket);
}

void Outbox::failed(Ticket ticket, Setback setback, base::Instant now) {
  Lane& lane = lanes_.at(ticket);
  end_attempt(lane);
  gate_.failed(setback, lane.failures == 0, now);
  if (stragglers_.contains(ticket)) return remove(ticket);

  if (++lane.failures == 1 && give_up_after_) lane.give_up_at = now + *give_up_after_;
  if (give_up_after_) deadlines_.emplace(lane.give_up_at, ticket);
  const double chance = std::uniform_real_distribution<>()(random_);
  lane.retry_at = now + std::max(setback.wait, backoff(lane.failures, kLongestBackoff, chance));
  retries_.emplace(lane.retry_at, ticket);
  failing_.erase(std::exchange(lane.failure_turn, ++turn_));
  failing_[lane.failure_turn] = ticket;
  lane.last = std::move(setback);
}

void Outbox::cancelled(Ticket ticket) {
  end_attempt(lanes_.at(ticket));
  gate_.cancelled();
  remove(ticket);
}

std::optional<Casualty> Outbox::take_overdue(base::Instant now) {
  if (deadlines_.empty() || deadlines_.begin()->first > now) return std::nullopt;
  const Ticket ticket = deadlines_.begin()->second;
  Lane& lane = lanes_.at(ticket);
  unschedule(ticket, lane);
  Casualty casualty{.attempts = lane.failures, .last = std::move(lane.last)};
  casualty.delivery = pop(ticket);
  return casualty;
}

Delivery Outbox::pop(Ticket ticket) {
  Lane& lane = lanes_.at(ticket);
  Delivery delivery = std::move(lane.queue.front().second);
  lane.queue.pop_front();
  failing_.erase(lane.failure_turn);
  lane.failures = 0;
  if (stragglers_.erase(ticket) > 0 || lane.queue.empty()) {
    lane_of_key_.erase(lane_key(delivery));
    lanes_.erase(ticket);
  } else {
    untried_[lane.queue.front().first] = ticket;
  }
  return delivery;
}

void Outbox::remove(Ticket ticket) {
  const Lane& lane = lanes_.at(ticket);
  unschedule(ticket, lane);
  failing_.erase(lane.failure_turn);
  stragglers_.erase(ticket);
  lane_of_key_.erase(lane_key(lane.queue.front().second));
  lanes_.erase(ticket);
}

void Outbox::withdraw(std::span<const base::kafka::TopicPartition> partitions) {
  const std::set<base::kafka::TopicPartition> withdrawn(partitions.begin(), partitions.end());
  std::vector<Ticket> idle;
  for (const auto& [ticket, lane] : lanes_) {
    if (!withdrawn.contains(lane.queue.front().second.partition)) continue;
    lane.running ? void(stragglers_.insert(ticket)) : idle.push_back(ticket);
  }
  for (const Ticket ticket : idle) remove(ticket);
}

std::optional<base::Instant> Outbox::wake_at() const {
  std::optional<base::Instant> wake = gate_.opens_at();
  if (wake && untried_.empty()) {
    wake = retries_.empty() ? std::nullopt : std::optional(std::max(*wake, retries_.begin()->first));
  }
  if (deadlines_.empty()) return wake;
  return std::min(wake.value_or(base::Instant::max()), deadlines_.begin()->first);
}

const base::Error* Outbox::error() const {
  return failing_.empty() ? nullptr : &lanes_.at(failing_.rbegin()->second).last.error;
}

}  // namespace sinks::hook
