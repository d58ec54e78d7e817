#include "sinks/latency_histogram.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/clock.h"

namespace sinks {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, LatencyHistogram> by_sink;
};

Registry& registry() {
  static Registry all;
  return all;
}

}  // namespace

void record_delivery_latency(const std::string& sink, int64_t commit_ms, uint64_t events) {
  const int64_t delay_ms = std::max<int64_t>(base::unix_ms() - commit_ms, 0);
  const std::scoped_lock lock(registry().mutex);
  LatencyHistogram& delays = registry().by_sink[sink];
  delays
      .counts[std::ranges::lower_bound(LatencyHistogram::kBoundsMs, delay_ms) - LatencyHistogram::kBoundsMs.begin()] +=
      events;
  delays.sum_ms += static_cast<double>(delay_ms) * static_cast<double>(events);
}

LatencyHistogram delivery_latency_of(const std::string& sink) {
  const std::scoped_lock lock(registry().mutex);
  return registry().by_sink[sink];
}

}  // namespace sinks
