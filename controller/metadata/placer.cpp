#include "controller/metadata/placer.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "controller/metadata/partition_edit.h"

namespace controller {

Placer::Placer(const Metadata& metadata, NodeId leaving) : turn_(metadata.partition_count()) {
  std::map<std::string, size_t> racks;
  for (const auto& [id, broker] : metadata.brokers()) {
    if (!broker.takes_replicas() || id == leaving) continue;
    const size_t position = positions_[id] = brokers_.size();
    brokers_.push_back(
        {id, broker.rack ? racks.try_emplace(*broker.rack, position).first->second : position, broker.live()});
  }
  for (const auto& [name, topic] : metadata.topics()) {
    for (const PartitionInfo& partition : topic.partitions) count(settled_replicas(partition), 1);
  }
}

void Placer::count(const std::vector<NodeId>& replicas, int step) {
  for (const NodeId replica : replicas) {
    if (!positions_.contains(replica)) continue;
    at(replica).replicas += step;
    if (replica == replicas.front()) at(replica).leaders += step;
  }
}

size_t Placer::neighbours(const Broker& broker, const std::vector<NodeId>& replicas, NodeId except) {
  return std::ranges::count_if(replicas,
                               [&](NodeId other) { return other != except && at(other).rack == broker.rack; });
}

Placer::Broker* Placer::best_for(const std::vector<NodeId>& replicas, NodeId except) {
  std::vector<size_t> in_rack(brokers_.size());
  for (const NodeId replica : replicas) in_rack[at(replica).rack] += replica == except ? 0 : 1;
  const auto cost = [&](const Broker& broker) {
    return std::tuple(in_rack[broker.rack], !broker.live, replicas.empty() ? broker.leaders : 0, broker.replicas);
  };
  // Ties are broken differently each time, so that the other replicas of a lost broker's partitions are spread over all
  // brokers.
  turn_ = turn_ * 6364136223846793005U + 1442695040888963407U;
  Broker* best = nullptr;
  for (size_t i = 0; i < brokers_.size(); ++i) {
    Broker& broker = brokers_[((turn_ >> 33) + i) % brokers_.size()];
    if ((best == nullptr || cost(broker) < cost(*best)) && !has(replicas, broker.id)) best = &broker;
  }
  return best;
}

std::vector<NodeId> Placer::place(size_t factor) {
  std::vector<NodeId> replicas;
  while (replicas.size() < factor) replicas.push_back(best_for(replicas)->id);
  count(replicas, 1);
  return replicas;
}

void Placer::repair(std::vector<NodeId>& replicas, size_t factor) {
  count(replicas, -1);
  const NodeId preferred = replicas.front();
  std::erase_if(replicas, [this](NodeId replica) { return !positions_.contains(replica); });
  while (replicas.size() > factor) {
    replicas.erase(std::ranges::max_element(replicas, {}, [&](NodeId replica) {
      return std::tuple(!at(replica).live, neighbours(at(replica), replicas), at(replica).replicas);
    }));
  }
  while (replicas.size() < std::min(factor, brokers_.size())) replicas.push_back(best_for(replicas)->id);
  if (replicas.front() != preferred) prefer_idlest(replicas);
  count(replicas, 1);
}

void Placer::prefer_idlest(std::vector<NodeId>& replicas) {
  std::iter_swap(replicas.begin(),
                 std::ranges::min_element(replicas, {}, [this](NodeId id) { return at(id).leaders; }));
}

void Placer::even_out(std::span<std::vector<NodeId>> partitions) {
  for (bool moved = true; moved;) {
    moved = false;
    for (std::vector<NodeId>& replicas : partitions) moved |= shift_replica(replicas);
  }
  for (std::vector<NodeId>& replicas : partitions) {
    count(replicas, -1);
    const int64_t present = at(replicas.front()).leaders;
    if (std::ranges::any_of(replicas, [&](NodeId id) { return at(id).leaders < present; })) prefer_idlest(replicas);
    count(replicas, 1);
  }
  while (shift_leader(partitions)) {
  }
}

bool Placer::shift_replica(std::vector<NodeId>& replicas) {
  for (NodeId& replica : replicas) {
    const Broker& from = at(replica);
    const Broker* to = best_for(replicas, replica);
    if (to == nullptr || !from.live || !to->live) continue;
    if (std::pair(neighbours(*to, replicas, replica), to->replicas + 1) >=
        std::pair(neighbours(from, replicas, replica), from.replicas)) {
      continue;
    }
    count(replicas, -1);
    replica = to->id;
    count(replicas, 1);
    return true;
  }
  return false;
}

/// Passes leaderships along chains of brokers that share partitions, each from a broker to one that leads two fewer.
bool Placer::shift_leader(std::span<std::vector<NodeId>> partitions) {
  using Step = std::vector<NodeId>*;
  std::map<NodeId, std::vector<Step>> led;
  for (std::vector<NodeId>& replicas : partitions) led[replicas.front()].push_back(&replicas);
  const int64_t fewest = std::ranges::min(brokers_, {}, &Broker::leaders).leaders;
  bool shifted = false;
  for (const Broker& start : brokers_) {
    std::map<NodeId, Step> reached_by{{start.id, nullptr}};
    NodeId end = kNoNode;
    for (std::deque queue{start.id}; start.leaders > fewest + 1 && end == kNoNode && !queue.empty();
         queue.pop_front()) {
      for (Step step : led[queue.front()]) {
        if (step->front() != queue.front()) continue;
        for (const NodeId next : *step) {
          if (!reached_by.try_emplace(next, step).second) continue;
          queue.push_back(next);
          if (at(next).leaders + 1 < start.leaders) end = next;
        }
      }
    }
    shifted |= end != kNoNode;
    while (end != kNoNode && end != start.id) {
      std::vector<NodeId>& replicas = *reached_by.at(end);
      count(replicas, -1);
      const auto taker = std::ranges::find(replicas, std::exchange(end, replicas.front()));
      std::iter_swap(replicas.begin(), taker);
      count(replicas, 1);
    }
  }
  return shifted;
}

}  // namespace controller
