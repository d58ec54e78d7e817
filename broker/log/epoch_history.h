#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "broker/ids.h"

namespace broker {

/// The offset at which each leader epoch begins in one log, like Kafka's leader epoch cache. A consumer or follower
/// uses it to find where it has diverged.
class EpochHistory {
 public:
  struct Boundary {
    LeaderEpoch epoch;
    Offset offset;

    bool operator==(const Boundary&) const = default;
    void fields(auto& io) { io(epoch, offset); }
  };

  /// Does nothing unless the epoch is new. It replaces any epoch that has no records.
  void begin(LeaderEpoch epoch, Offset start) {
    while (!starts_.empty() && starts_.back().offset >= start && starts_.back().epoch != epoch) starts_.pop_back();
    if (starts_.empty() || epoch > starts_.back().epoch) starts_.push_back({epoch, start});
  }

  void truncate(Offset end) {
    std::erase_if(starts_, [&](const Boundary& start) { return start.offset >= end; });
  }

  /// Whether the epoch is older than any that this log has seen.
  [[nodiscard]] bool predates(LeaderEpoch epoch) const { return starts_.empty() || epoch < starts_.front().epoch; }

  /// The latest epoch up to `epoch`, and the offset at which the next begins. Nothing for an epoch yet to come.
  [[nodiscard]] std::optional<Boundary> end_of(LeaderEpoch epoch, Offset log_end) const {
    if (starts_.empty() || epoch < LeaderEpoch(0) || epoch > starts_.back().epoch) return std::nullopt;
    const auto next = std::ranges::upper_bound(starts_, epoch, {}, &Boundary::epoch);
    return Boundary{next == starts_.begin() ? epoch : std::prev(next)->epoch,
                    next == starts_.end() ? log_end : next->offset};
  }

  [[nodiscard]] LeaderEpoch epoch_at(Offset offset) const {
    const auto next = std::ranges::upper_bound(starts_, offset, {}, &Boundary::offset);
    return next == starts_.begin() ? kNoLeaderEpoch : std::prev(next)->epoch;
  }

  [[nodiscard]] std::optional<Offset> next_start_after(Offset offset) const {
    const auto next = std::ranges::upper_bound(starts_, offset, {}, &Boundary::offset);
    return next == starts_.end() ? std::nullopt : std::optional(next->offset);
  }

  void fields(auto& io) { io(starts_); }

 private:
  std::vector<Boundary> starts_;
};

}  // namespace broker
