#include "sinks/hook/order/barriers.h"

namespace sinks::hook {

using schemas::Position;
using stream::TopicPartition;

bool Barriers::Part::clears(const Position& position) const {
  if (cleared.pending.contains(position)) return false;
  return position <= cleared.horizon || (position < complete_below && cleared.read_to >= complete_end);
}

void Barriers::own(const TopicPartition& partition, const Progress& progress) {
  // What was cleared beyond the committed offset shows again as it is read.
  Progress fresh = progress;
  fresh.rewind(INT64_MAX, 0);
  parts_[partition] = {.owned = true, .cleared = fresh.clearance()};
}

void Barriers::clear() {
  parts_.clear();
  passed_.clear();
  changed_.clear();
}

void Barriers::take(const TopicPartition& partition, const Place& place, std::optional<Delivery> delivery) {
  Part& part = parts_.at(partition);
  if (delivery && delivery->barrier) part.cleared.pending.insert(delivery->barrier->position);
  const std::optional<Position> horizon = part.cleared.horizon;
  part.cleared.horizon = std::max(horizon, place.change);
  part.cleared.read_to = place.offset + 1;
  wake(part, horizon);
  delivery ? insert(*std::move(delivery)) : settle();
}

void Barriers::insert(Delivery delivery) {
  Part& part = parts_.at(delivery.partition);
  const bool fences = delivery.barrier && delivery.barrier->whole_partition;
  if (fences && part.fenced.empty()) to_advance_.emplace_back(delivery.partition, std::nullopt);
  if (fences || part.fence_running || !part.fenced.empty()) {
    part.fenced.push_back(std::move(delivery));
  } else {
    route(part, std::move(delivery));
  }
  settle();
}

void Barriers::route(Part& part, Delivery delivery) {
  ++part.unfinished;
  if (!delivery.barrier && !part.keys.contains(delivery.key)) return delivery_queue_.add(std::move(delivery));
  std::deque<Delivery>& queue = part.keys[delivery.key];
  if (queue.empty()) to_advance_.emplace_back(delivery.partition, delivery.key);
  queue.push_back(std::move(delivery));
}

void Barriers::send(Part& part, Delivery delivery) {
  if (!delivery.silent) return delivery_queue_.add(std::move(delivery));
  retire(part, delivery);
  passed_.push_back(std::move(delivery));
}

bool Barriers::arrive(const Lane& lane, const Barrier& barrier) {
  if (!barrier.leads) clear_one(lane.first, barrier.position);
  for (const auto& [index, position] : barrier.partners) {
    Part& partner = parts_[{lane.first.topic, index}];
    if (partner.clears(position)) continue;
    partner.waiters[position].insert(lane);
    return false;
  }
  return true;
}

void Barriers::advance_fence(const Lane& lane, Part& part) {
  while (!part.fenced.empty() && !part.fence_running) {
    const std::optional<Barrier>& barrier = part.fenced.front().barrier;
    const bool fences = barrier && barrier->whole_partition;
    if (fences && (part.unfinished > 0 || !arrive(lane, *barrier))) return;
    Delivery delivery = std::move(part.fenced.front());
    part.fenced.pop_front();
    if (fences) {
      part.fence_running = true;
      ++part.unfinished;
      send(part, std::move(delivery));
    } else {
      route(part, std::move(delivery));
    }
  }
}

void Barriers::advance_key(const Lane& lane, Part& part) {
  const auto found = part.keys.find(*lane.second);
  if (found == part.keys.end()) return;
  for (std::deque<Delivery>& queue = found->second; !queue.empty(); queue.pop_front()) {
    Delivery& first = queue.front();
    if (first.barrier && (delivery_queue_.holds_key_of(first) || !arrive(lane, *first.barrier))) return;
    send(part, std::move(first));
  }
  part.keys.erase(found);
}

void Barriers::clear_one(const TopicPartition& partition, const Position& position) {
  Part& part = parts_.at(partition);
  if (part.cleared.pending.erase(position) == 0) return;
  changed_.insert(partition);
  if (const auto waiting = part.waiters.extract(position)) {
    to_advance_.insert(to_advance_.end(), waiting.mapped().begin(), waiting.mapped().end());
  }
}

void Barriers::wake(Part& part, const std::optional<Position>& after) {
  auto waiting = after ? part.waiters.upper_bound(*after) : part.waiters.begin();
  const bool complete = part.cleared.read_to >= part.complete_end;
  while (waiting != part.waiters.end() &&
         (waiting->first <= part.cleared.horizon || (complete && waiting->first < part.complete_below))) {
    if (!part.clears(waiting->first)) {
      ++waiting;
      continue;
    }
    to_advance_.insert(to_advance_.end(), waiting->second.begin(), waiting->second.end());
    waiting = part.waiters.erase(waiting);
  }
}

void Barriers::retire(Part& part, const Delivery& delivery) {
  if (delivery.barrier) {
    clear_one(delivery.partition, delivery.barrier->position);
    if (delivery.barrier->whole_partition) part.fence_running = false;
  }
  if (--part.unfinished == 0 && !part.fenced.empty()) to_advance_.emplace_back(delivery.partition, std::nullopt);
}

void Barriers::finished(const Delivery& delivery) {
  const auto found = parts_.find(delivery.partition);
  if (found == parts_.end()) return;
  retire(found->second, delivery);
  if (found->second.keys.contains(delivery.key)) to_advance_.emplace_back(delivery.partition, delivery.key);
  settle();
}

void Barriers::settle() {
  for (; !to_advance_.empty(); to_advance_.pop_front()) {
    const Lane& lane = to_advance_.front();
    Part& part = parts_.at(lane.first);
    lane.second ? advance_key(lane, part) : advance_fence(lane, part);
  }
}

std::vector<TopicPartition> Barriers::awaited() const {
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, part] : parts_) {
    if (!part.owned && !part.waiters.empty()) partitions.push_back(partition);
  }
  return partitions;
}

bool Barriers::hear(const TopicPartition& partition, BarrierClearance clearance) {
  Part& part = parts_.at(partition);
  if (part.cleared == clearance) return false;
  part.cleared = std::move(clearance);
  wake(part);
  settle();
  return true;
}

std::vector<TopicPartition> Barriers::lacking() const {
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, part] : parts_) {
    const auto& horizon = part.cleared.horizon;
    const auto unseen = horizon ? part.waiters.upper_bound(*horizon) : part.waiters.begin();
    if (unseen != part.waiters.end() && unseen->first >= part.complete_below) partitions.push_back(partition);
  }
  return partitions;
}

void Barriers::hear_complete(const TopicPartition& partition, const Position& below, int64_t end) {
  Part& part = parts_.at(partition);
  part.complete_below = below;
  part.complete_end = end;
  wake(part);
  settle();
}

}  // namespace sinks::hook
