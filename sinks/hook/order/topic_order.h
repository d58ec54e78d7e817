#pragma once

#include <deque>

#include "sinks/hook/state/catalog.h"

namespace sinks::hook {

/// Keeps a row's events in order where they go on in another topic or partition: after a rename, and around the rows of
/// a backfill. The source puts schemas::kAfterHeader on the first such record of each partition. That record waits
/// here, with any that follow it, until the hook has finished all that the header names. No I/O.
class TopicOrder {
 public:
  /// Keeps the record if it has to wait. `catalog` tells which topics the hook reads.
  bool hold(const stream::Message& record, const Catalog& catalog);

  [[nodiscard]] bool holds(const stream::TopicPartition& partition) const { return waiting_.contains(partition); }
  /// The partitions that records wait for.
  [[nodiscard]] std::vector<stream::TopicPartition> awaited() const;

  /// Gives the records that need not wait any longer, in order. `finished` has the offset in each awaited partition
  /// below which everything is finished, as far as that is known.
  std::vector<stream::Message> release(const stream::Offsets& finished);

  void clear() { waiting_.clear(); }

 private:
  struct WaitingRecord {
    stream::Message record;
    stream::Offsets after;
  };

  std::map<stream::TopicPartition, std::deque<WaitingRecord>> waiting_;
};

}  // namespace sinks::hook
