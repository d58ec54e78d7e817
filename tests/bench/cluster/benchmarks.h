#pragma once

#include <cstdint>

/// Each prints a table. docs/operate/performance.md describes the methods.
namespace bench {

struct Size {
  int64_t rounds = 7;
  int64_t seconds = 600;
  int64_t partitions = 0;  ///< Zero for the benchmark's own.
  int64_t brokers = 100;
  int64_t faults = 30;
};

void failover(const Size& size);
void load(const Size& size);
void partitions(const Size& size);
void simulated(const Size& size);

}  // namespace bench
