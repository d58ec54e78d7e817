#pragma once

#include "broker/replication/replicas.h"

namespace broker {

/// Reads every log through, a little at a time, so that damage is found while other replicas or backups are intact.
class Scrubber {
 public:
  /// A pass begins at once, and another `interval` after each has ended.
  Scrubber(Replicas& replicas, base::Millis interval) : replicas_(replicas), interval_(interval) {}

  void step(base::Instant now);

 private:
  Replicas& replicas_;
  base::Millis interval_;
  base::Instant resting_until_;
  PartitionKey key_;
  Offset offset_;
};

}  // namespace broker
