#pragma once

#include "base/clock.h"
#include "stream/client/broker_trouble.h"

/// How a hook's worker deals with its group, however it reads.
namespace sinks::hook {

inline constexpr base::Millis kCommitInterval{100};
inline constexpr base::Seconds kFinalCommitTimeout{2};
/// Commits also fail during a rebalance, so that is reported only after this long.
inline constexpr base::Seconds kGroupUnreachableAfter{8};
/// A process that was paused for this long may have lost its partitions without knowing it yet.
inline constexpr base::Seconds kProcessPauseThreshold{2};

inline base::Error silent_group_error() {
  return base::within(stream::why_brokers_are_slow(), "its consumer group does not answer").error();
}

}  // namespace sinks::hook
