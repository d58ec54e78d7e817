#pragma once

#include <cstdint>

namespace broker {

struct Services;

/// One broker's transactions, for its metrics.
struct TransactionFigures {
  int64_t open = 0;  ///< Of those that it coordinates.
  int64_t oldest_age_ms = 0;
  /// Those that it leads in which a transaction is open, and has had no write for longer than any timeout allows.
  int64_t overdue_partitions = 0;

  static TransactionFigures of(Services& services);
};

}  // namespace broker
