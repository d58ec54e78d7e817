#pragma once

#include <set>

#include "schemas/position.h"

namespace sinks::hook {

/// Which of a partition's barrier records no longer keep their partners waiting: a follower once nothing before it is
/// unfinished, and a leader once it is finished itself. Workers tell each other this in their commits.
struct BarrierClearance {
  std::optional<schemas::Position> horizon;  ///< All up to here are cleared, but for the pending.
  std::set<schemas::Position> pending;
  int64_t read_to = -1;  ///< No record below this offset is beyond the horizon.

  /// `<read_to> <horizon or -> <pending>...`. If the pending positions do not all fit, it reports less as cleared.
  [[nodiscard]] std::string text() const;
  static std::optional<BarrierClearance> parse(std::string_view text);

  bool operator==(const BarrierClearance&) const = default;
};

}  // namespace sinks::hook
