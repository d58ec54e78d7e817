#include "tests/controller/raft_cluster.h"

#include <gtest/gtest.h>

namespace controller::raft {
namespace {

constexpr base::Millis kTick{10};

void store(DurableState& disk, const Write& write) {
  if (write.hard_state) disk.hard_state = *write.hard_state;
  if (write.snapshot) {
    disk.snapshot = *write.snapshot;
    disk.entries.clear();
  }
  if (write.entries.empty()) return;
  std::erase_if(disk.entries, [&](const Entry& entry) { return entry.id.index >= write.entries.front().id.index; });
  disk.entries.insert(disk.entries.end(), write.entries.begin(), write.entries.end());
}

}  // namespace

Cluster::Cluster(int size, uint64_t seed, size_t max_append_bytes) : seed_(seed), max_append_bytes_(max_append_bytes) {
  heal();
  for (int id = 1; id <= size; ++id) {
    for (int voter = 1; voter <= size; ++voter) nodes_[id].disk.snapshot.members.push_back({NodeId(voter)});
    restart(id);
  }
}

int Cluster::leader() const {
  int found = 0;
  for (const auto& [id, node] : nodes_) {
    if (!node.raft || node.raft->role() != Role::kLeader) continue;
    if (found == 0 || node.raft->term() > nodes_.at(found).raft->term()) found = id;
  }
  return found;
}

void Cluster::run(base::Millis time) {
  settle();
  for (const base::Instant until = now_ + time; now_ < until; settle()) {
    now_ += kTick;
    for (auto& [id, node] : nodes_) {
      if (node.raft) node.raft->tick(now_);
    }
  }
}

bool Cluster::elect(int id) {
  for (int ticks = 0; ticks < 500 && leader() != id; ++ticks) {
    now_ += kTick;
    (*this)[id].tick(now_);
    settle();
  }
  return leader() == id;
}

void Cluster::settle() {
  for (const auto& [id, node] : nodes_) flush(id);
  while (!network_.empty()) {
    const Message message = std::move(network_.front());
    network_.pop_front();
    deliver(message);
    flush(message.to.value);
  }
}

void Cluster::flush(int id) {
  Node& node = nodes_.at(id);
  if (!node.raft) return;
  for (Effects effects = node.raft->take_effects(); !effects.empty(); effects = node.raft->take_effects()) {
    store(node.disk, effects.write);
    node.raft->persisted();
    network_.insert(network_.end(), effects.messages.begin(), effects.messages.end());
    apply(node, effects);
  }
  if (node.raft->role() == Role::kLeader) {
    EXPECT_EQ(leaders_.try_emplace(node.raft->term(), id).first->second, id) << "two leaders in one term";
  }
}

void Cluster::apply(Node& node, const Effects& effects) {
  if (effects.restore) {
    node.state = effects.restore->state;
    node.applied = effects.restore->last.index;
    EXPECT_EQ(states_.at(node.applied), node.state);
  }
  for (const Entry& entry : effects.committed) {
    EXPECT_EQ(entry.id.index.value, (++node.applied).value);
    if (!entry.command.empty()) node.state += entry.command + " ";
    EXPECT_EQ(states_.try_emplace(node.applied, node.state).first->second, node.state) << "a committed entry changed";
  }
}

void Cluster::deliver(const Message& message) {
  if (is_up(message.to.value) && passes(message)) (*this)[message.to.value].receive(message, now_);
}

void Cluster::restart(int id) {
  Node& node = nodes_.at(id);
  node.state.clear();
  node.applied = Index(0);
  node.raft.emplace(Options{.self = NodeId(id), .max_append_bytes = max_append_bytes_, .seed = ++seed_}, node.disk,
                    now_);
}

void Cluster::compact(int id) {
  flush(id);
  (*this)[id].compact(nodes_.at(id).applied, applied(id));
}

void Cluster::isolate(int id) {
  passes = [id](const Message& message) { return message.from.value != id && message.to.value != id; };
}

void Cluster::heal() {
  passes = [](const Message&) { return true; };
}

void Cluster::step_at_random(std::mt19937_64& random) {
  int id = static_cast<int>(1 + random() % nodes_.size());
  if (network_.empty() || random() % 4 == 0) {
    now_ += base::Millis(random() % 20);
    if (is_up(id)) (*this)[id].tick(now_);
  } else {
    const auto chosen = network_.begin() + static_cast<long>(random() % network_.size());
    id = chosen->to.value;
    if (random() % 10 != 0) deliver(*chosen);
    if (random() % 10 != 0) network_.erase(chosen);
  }
  // Inputs pile up between writes, and a crash then loses them.
  if (random() % 4 != 0) flush(id);
}

}  // namespace controller::raft
