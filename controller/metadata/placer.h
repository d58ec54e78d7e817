#pragma once

#include <map>
#include <span>
#include <vector>

#include "controller/metadata/metadata.h"

namespace controller {

/// Chooses brokers for replicas. In order of importance: never two on one broker, as many racks as can be, brokers that
/// are live, and an even load. It counts what it places, so one placer serves many partitions.
class Placer {
 public:
  /// `leaving` is taken as being decommissioned.
  explicit Placer(const Metadata& metadata, NodeId leaving = kNoNode);

  /// The replicas of a new partition, preferred leader first. There must be `factor` usable brokers, here and below.
  std::vector<NodeId> place(size_t factor);
  /// Brings a partition to `factor` replicas on usable brokers, keeping those that it can.
  void repair(std::vector<NodeId>& replicas, size_t factor);
  /// Moves replicas between live brokers, and reorders them, until neither would make the load more even.
  void even_out(std::span<std::vector<NodeId>> partitions);

 private:
  struct Broker {
    NodeId id;
    size_t rack = 0;  ///< A broker with no rack counts as a rack of its own.
    bool live = false;
    int64_t replicas = 0;
    int64_t leaders = 0;
  };

  Broker& at(NodeId id) { return brokers_[positions_.at(id)]; }
  void count(const std::vector<NodeId>& replicas, int step);
  /// How many of `replicas`, apart from `except`, are in the broker's rack.
  size_t neighbours(const Broker& broker, const std::vector<NodeId>& replicas, NodeId except = kNoNode);
  /// The best broker to add to `replicas` in place of `except`. Null if every broker is among them.
  Broker* best_for(const std::vector<NodeId>& replicas, NodeId except = kNoNode);
  void prefer_idlest(std::vector<NodeId>& replicas);
  bool shift_replica(std::vector<NodeId>& replicas);
  bool shift_leader(std::span<std::vector<NodeId>> partitions);

  std::vector<Broker> brokers_;
  std::map<NodeId, size_t> positions_;
  uint64_t turn_;
};

}  // namespace controller
