#include "sinks/hook/order/barriers.h"

namespace sinks::hook {

using schemas::Position;
using stream::TopicPartition;

bool Barriers::PartitionState::clears(const Position& position) const {
  if (cleared.pending.contains(position)) return false;
  return position <= cleared.horizon || (position < complete_below && cleared.read_to >= complete_end);
}

void Barriers::own(const TopicPartition& partition, const Progress& progress) {
  // Barriers beyond the committed offset are cleared again as they are reread.
  Progress fresh = progress;
  fresh.rewind(INT64_MAX, 0);
  partitions_[partition] = {.owned = true, .cleared = fresh.clearance()};
}

void Barriers::clear() {
  partitions_.clear();
  passed_.clear();
  changed_.clear();
}

void Barriers::take(const TopicPartition& partition, const RecordLocation& location, std::optional<Delivery> delivery) {
  PartitionState& state = partitions_.at(partition);
  if (delivery && delivery->barrier) state.cleared.pending.insert(delivery->barrier->position);
  const std::optional<Position> horizon = state.cleared.horizon;
  state.cleared.horizon = std::max(horizon, location.change);
  state.cleared.read_to = location.offset + 1;
  wake(state, horizon);
  delivery ? insert(*std::move(delivery)) : advance_all();
}

void Barriers::insert(Delivery delivery) {
  PartitionState& state = partitions_.at(delivery.partition);
  const bool fences = delivery.barrier && delivery.barrier->whole_partition;
  if (fences && state.fenced.empty()) to_advance_.emplace_back(delivery.partition, std::nullopt);
  if (fences || state.fence_running || !state.fenced.empty()) {
    state.fenced.push_back(std::move(delivery));
  } else {
    route(state, std::move(delivery));
  }
  advance_all();
}

void Barriers::route(PartitionState& state, Delivery delivery) {
  ++state.unfinished;
  if (!delivery.barrier && !state.keys.contains(delivery.key)) return delivery_queue_.add(std::move(delivery));
  std::deque<Delivery>& queue = state.keys[delivery.key];
  if (queue.empty()) to_advance_.emplace_back(delivery.partition, delivery.key);
  queue.push_back(std::move(delivery));
}

void Barriers::send(PartitionState& state, Delivery delivery) {
  if (!delivery.silent) return delivery_queue_.add(std::move(delivery));
  retire(state, delivery);
  passed_.push_back(std::move(delivery));
}

bool Barriers::arrive(const OrderingScope& scope, const Barrier& barrier) {
  if (!barrier.leads) clear_one(scope.first, barrier.position);
  for (const auto& [index, position] : barrier.partners) {
    PartitionState& partner = partitions_[{scope.first.topic, index}];
    if (partner.clears(position)) continue;
    partner.waiters[position].insert(scope);
    return false;
  }
  return true;
}

void Barriers::advance_fence(const OrderingScope& scope, PartitionState& state) {
  while (!state.fenced.empty() && !state.fence_running) {
    const std::optional<Barrier>& barrier = state.fenced.front().barrier;
    const bool fences = barrier && barrier->whole_partition;
    if (fences && (state.unfinished > 0 || !arrive(scope, *barrier))) return;
    Delivery delivery = std::move(state.fenced.front());
    state.fenced.pop_front();
    if (fences) {
      state.fence_running = true;
      ++state.unfinished;
      send(state, std::move(delivery));
    } else {
      route(state, std::move(delivery));
    }
  }
}

void Barriers::advance_key(const OrderingScope& scope, PartitionState& state) {
  const auto found = state.keys.find(*scope.second);
  if (found == state.keys.end()) return;
  for (std::deque<Delivery>& queue = found->second; !queue.empty(); queue.pop_front()) {
    Delivery& first = queue.front();
    if (first.barrier && (delivery_queue_.holds_key_of(first) || !arrive(scope, *first.barrier))) return;
    send(state, std::move(first));
  }
  state.keys.erase(found);
}

void Barriers::clear_one(const TopicPartition& partition, const Position& position) {
  PartitionState& state = partitions_.at(partition);
  if (state.cleared.pending.erase(position) == 0) return;
  changed_.insert(partition);
  if (const auto waiting = state.waiters.extract(position)) {
    to_advance_.insert(to_advance_.end(), waiting.mapped().begin(), waiting.mapped().end());
  }
}

void Barriers::wake(PartitionState& state, const std::optional<Position>& after) {
  auto waiting = after ? state.waiters.upper_bound(*after) : state.waiters.begin();
  const bool complete = state.cleared.read_to >= state.complete_end;
  while (waiting != state.waiters.end() &&
         (waiting->first <= state.cleared.horizon || (complete && waiting->first < state.complete_below))) {
    if (!state.clears(waiting->first)) {
      ++waiting;
      continue;
    }
    to_advance_.insert(to_advance_.end(), waiting->second.begin(), waiting->second.end());
    waiting = state.waiters.erase(waiting);
  }
}

void Barriers::retire(PartitionState& state, const Delivery& delivery) {
  if (delivery.barrier) {
    clear_one(delivery.partition, delivery.barrier->position);
    if (delivery.barrier->whole_partition) state.fence_running = false;
  }
  if (--state.unfinished == 0 && !state.fenced.empty()) to_advance_.emplace_back(delivery.partition, std::nullopt);
}

void Barriers::finished(const Delivery& delivery) {
  const auto found = partitions_.find(delivery.partition);
  if (found == partitions_.end()) return;
  retire(found->second, delivery);
  if (found->second.keys.contains(delivery.key)) to_advance_.emplace_back(delivery.partition, delivery.key);
  advance_all();
}

void Barriers::advance_all() {
  for (; !to_advance_.empty(); to_advance_.pop_front()) {
    const OrderingScope& scope = to_advance_.front();
    PartitionState& state = partitions_.at(scope.first);
    scope.second ? advance_key(scope, state) : advance_fence(scope, state);
  }
}

std::vector<TopicPartition> Barriers::awaited() const {
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, state] : partitions_) {
    if (!state.owned && !state.waiters.empty()) partitions.push_back(partition);
  }
  return partitions;
}

bool Barriers::update_clearance(const TopicPartition& partition, BarrierClearance clearance) {
  PartitionState& state = partitions_.at(partition);
  if (state.cleared == clearance) return false;
  state.cleared = std::move(clearance);
  wake(state);
  advance_all();
  return true;
}

std::vector<TopicPartition> Barriers::missing_partners() const {
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, state] : partitions_) {
    const auto& horizon = state.cleared.horizon;
    const auto unseen = horizon ? state.waiters.upper_bound(*horizon) : state.waiters.begin();
    if (unseen != state.waiters.end() && unseen->first >= state.complete_below) partitions.push_back(partition);
  }
  return partitions;
}

void Barriers::update_end_offset(const TopicPartition& partition, const Position& below, int64_t end) {
  PartitionState& state = partitions_.at(partition);
  state.complete_below = below;
  state.complete_end = end;
  wake(state);
  advance_all();
}

}  // namespace sinks::hook
