#pragma once

#include "base/clock.h"

namespace broker {

/// Under the consumer protocol the broker sets these, and clients cannot. The defaults are Kafka's.
struct ConsumerGroupTiming {
  base::Millis session_timeout{45'000};
  base::Millis heartbeat_interval{5000};
};

}  // namespace broker
