#pragma once

#include "base/clock.h"

namespace broker {

struct TransactionOptions {
  /// The longest transaction.timeout.ms. Flink asks for an hour by default.
  base::Millis max_timeout = std::chrono::hours(1);
  /// How long a transactional id that has no transaction open is remembered.
  base::Millis id_retention = std::chrono::days(7);
  /// How much of a partition's state a new coordinator reads before it lets other work run.
  uint64_t load_step_bytes = 64 << 10;
};

}  // namespace broker
