#pragma once

#include <algorithm>

#include "base/clock.h"
#include "connectors/source.h"

namespace connectors {

/// Holds a copy to its rate limit. A read is charged by an estimate when it starts, and corrected once their size is
/// known. No I/O.
class Throttle {
 public:
  struct Load {
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };

  explicit Throttle(CopySettings settings) : settings_(settings) {}

  /// At most `load`, and no more than a fraction of a second's allowance.
  [[nodiscard]] Load portion(Load load) const {
    const auto cut = [](uint64_t wanted, uint64_t rate) {
      return rate == 0 ? wanted : std::min(wanted, std::max<uint64_t>(rate / kPortionsPerSecond, 1));
    };
    return {cut(load.rows, settings_.rows_per_second), cut(load.bytes, settings_.bytes_per_second)};
  }

  void book(Load expected, base::Instant now) { free_at_ = std::max(free_at_, now) + cost(expected); }
  void correct(Load expected, Load actual) { free_at_ += cost(actual) - cost(expected); }
  /// When the next read may start.
  [[nodiscard]] base::Instant free_at() const { return free_at_; }

 private:
  static constexpr uint64_t kPortionsPerSecond = 5;

  [[nodiscard]] base::Instant::duration cost(Load load) const {
    const auto seconds = [](uint64_t amount, uint64_t rate) {
      return rate == 0 ? 0 : static_cast<double>(amount) / static_cast<double>(rate);
    };
    return std::chrono::duration_cast<base::Instant::duration>(std::chrono::duration<double>(
        std::max(seconds(load.rows, settings_.rows_per_second), seconds(load.bytes, settings_.bytes_per_second))));
  }

  CopySettings settings_;
  base::Instant free_at_;
};

}  // namespace connectors
