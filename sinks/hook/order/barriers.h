#pragma once

#include <deque>

#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/state/progress.h"

namespace sinks::hook {

/// Passes each delivery to a DeliveryQueue once no barrier blocks it. A barrier's partners may be in this worker's
/// partitions or in another's. Waiting cannot deadlock, because all partitions have their barriers in source order. It
/// does no I/O.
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

  /// awaited() lists the other workers' partitions that a barrier waits for. update_clearance() takes the latest
  /// clearance of one of them, and returns true if it has changed.
  [[nodiscard]] std::vector<TopicPartition> awaited() const;
  bool update_clearance(const TopicPartition& partition, BarrierClearance clearance);

  /// The partitions in which an awaited partner has not appeared. It never will if it lies before the offset where
  /// reading started. That is certain once the partition is read to an `end` offset that covers all changes `below` a
  /// position.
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
  /// Rechecks the scopes that wait for positions after `after`.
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
