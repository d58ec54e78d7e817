#pragma once

#include <deque>

#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/state/progress.h"

namespace sinks::hook {

/// Stands before a DeliveryQueue, and lets each delivery through once no barrier is in its way. A barrier's partners
/// may be in this worker's partitions or in another's. Waiting cannot deadlock, since every partition has its barriers
/// in the source's one order. It does no I/O.
class Barriers {
 public:
  using TopicPartition = stream::TopicPartition;

  /// `delivery_queue` must outlive this.
  explicit Barriers(DeliveryQueue& delivery_queue) : delivery_queue_(delivery_queue) {}

  /// This worker reads the partition from here on.
  void own(const TopicPartition& partition, const Progress& progress);
  /// Forgets every partition and delivery.
  void clear();

  /// Takes each record of an owned partition, in order, with its delivery if it has one.
  void take(const TopicPartition& partition, const RecordLocation& location, std::optional<Delivery> delivery);
  /// Takes a delivery of an earlier record of an owned partition, behind those that it has.
  void insert(Delivery delivery);
  /// The delivery queue is done with a delivery.
  void finished(const Delivery& delivery);
  /// The silent deliveries that are over.
  std::vector<Delivery> take_passed() { return std::exchange(passed_, {}); }

  /// Of an owned partition.
  [[nodiscard]] const BarrierClearance& clearance(const TopicPartition& partition) const {
    return partitions_.at(partition).cleared;
  }
  /// The owned partitions whose pending barriers have become fewer since the last call.
  std::set<TopicPartition> take_changed() { return std::exchange(changed_, {}); }

  /// The other workers' partitions that something waits for, and the news of one. True if it was news.
  [[nodiscard]] std::vector<TopicPartition> awaited() const;
  bool update_clearance(const TopicPartition& partition, BarrierClearance clearance);

  /// The partitions in which a partner that something waits for has not shown up. It never will if it lies before where
  /// reading started, and that shows once the partition is read to an `end` that covers all changes `below` a position.
  [[nodiscard]] std::vector<TopicPartition> missing_partners() const;
  void update_end_offset(const TopicPartition& partition, const schemas::Position& below, int64_t end);

 private:
  /// A key of a partition, or without one the whole partition.
  using OrderingScope = std::pair<TopicPartition, std::optional<std::string>>;
  struct PartitionState {
    bool owned = false;
    BarrierClearance cleared;
    schemas::Position complete_below;
    int64_t complete_end = INT64_MAX;
    std::map<schemas::Position, std::set<OrderingScope>> waiters;

    std::deque<Delivery> fenced;  ///< A barrier for the whole partition, and all after it.
    bool fence_running = false;
    size_t unfinished = 0;                             ///< How many have left `fenced` or never were in it.
    std::map<std::string, std::deque<Delivery>> keys;  ///< A barrier for one key, and that key's later ones.

    [[nodiscard]] bool clears(const schemas::Position& position) const;
  };

  void route(PartitionState& state, Delivery delivery);
  void send(PartitionState& state, Delivery delivery);
  /// For a barrier with nothing unfinished before it. False if it has to wait for a partner.
  bool arrive(const OrderingScope& scope, const Barrier& barrier);
  void advance_fence(const OrderingScope& scope, PartitionState& state);
  void advance_key(const OrderingScope& scope, PartitionState& state);
  void clear_one(const TopicPartition& partition, const schemas::Position& position);
  /// Looks again at the lanes that wait for the positions after `after`.
  void wake(PartitionState& state, const std::optional<schemas::Position>& after = {});
  void retire(PartitionState& state, const Delivery& delivery);
  void advance_all();

  DeliveryQueue& delivery_queue_;
  std::map<TopicPartition, PartitionState> partitions_;
  std::deque<OrderingScope> to_advance_;
  std::vector<Delivery> passed_;
  std::set<TopicPartition> changed_;
};

}  // namespace sinks::hook
