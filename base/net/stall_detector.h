#pragma once

#include <utility>

#include "base/clock.h"

namespace base {

/// Detects a dead connection to a database. A fixed timeout would not do, since a statement may legitimately take
/// hours. So after a period without traffic, the caller probes the server over another connection, asking whether the
/// session is busy. The connection is given up after two consecutive probes find it idle. No I/O.
class StallDetector {
 public:
  static constexpr Seconds kFirstProbeAfter{15};
  /// The timeout for connecting the probe, and again for its answer.
  static constexpr Seconds kProbeTimeout{10};

  /// Call when a statement starts, and when bytes have moved.
  void heard(Instant now) {
    probe_at_ = now + kFirstProbeAfter;
    suspect_ = false;
  }

  [[nodiscard]] bool should_probe(Instant now) const { return now >= probe_at_; }

  /// Takes the server's answer, and says whether to give the connection up.
  bool should_give_up(bool at_work, Instant now) {
    probe_at_ = now + (at_work ? kProbeInterval : kRetryProbeAfter);
    return std::exchange(suspect_, !at_work) && !at_work;
  }

 private:
  static constexpr Seconds kProbeInterval{10};
  /// Long enough for an answer that was on its way to arrive.
  static constexpr Seconds kRetryProbeAfter{4};

  Instant probe_at_ = Instant::max();
  bool suspect_ = false;
};

}  // namespace base
