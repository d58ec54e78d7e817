#pragma once

#include <optional>
#include <string>

#include "broker/log/batch.h"

namespace broker {

/// The record that ends a transaction in one partition. It lies alone in a control batch.
struct Marker {
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;
  bool commits = false;
  int32_t coordinator_epoch = -1;
  /// Counts the transactions of a transactional id, from 1. Kafka's markers lack it. With it, a marker that arrives
  /// twice cannot end the producer's next transaction.
  int64_t transaction = 0;

  /// Nothing unless it is a control batch with a sound marker.
  static std::optional<Marker> parse(const Batch& batch);
  /// The whole batch, with the offset, leader epoch, timestamps and further attributes that `header` has.
  [[nodiscard]] std::string encode(BatchHeader header) const;

  bool operator==(const Marker&) const = default;
  void fields(auto& io) { io(producer_id, producer_epoch, commits, coordinator_epoch, transaction); }
};

}  // namespace broker
