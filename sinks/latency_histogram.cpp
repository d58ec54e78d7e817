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
  std::map<std::string, std::array<LatencyHistogram, 2>> requests;  ///< By sink: those accepted, and those failed.
};

Registry& registry() {
  static Registry all;
  return all;
}

}  // namespace

void LatencyHistogram::add(double ms, uint64_t times) {
  const auto* bound = std::ranges::find_if(kBoundsMs, [ms](int64_t most) { return ms <= static_cast<double>(most); });
  counts.at(bound - kBoundsMs.begin()) += times;
  sum_ms += ms * static_cast<double>(times);
}

void record_delivery_latency(const std::string& sink, int64_t commit_ms, uint64_t events) {
  const int64_t delay_ms = std::max<int64_t>(base::unix_ms() - commit_ms, 0);
  const std::scoped_lock lock(registry().mutex);
  registry().by_sink[sink].add(static_cast<double>(delay_ms), events);
}

LatencyHistogram delivery_latency_of(const std::string& sink) {
  const std::scoped_lock lock(registry().mutex);
  return registry().by_sink[sink];
}

void record_request_time(const std::string& sink, double ms, bool has_failed) {
  const std::scoped_lock lock(registry().mutex);
  registry().requests[sink].at(has_failed ? 1 : 0).add(ms, 1);
}

LatencyHistogram request_times_of(const std::string& sink, bool has_failed) {
  const std::scoped_lock lock(registry().mutex);
  return registry().requests[sink].at(has_failed ? 1 : 0);
}

}  // namespace sinks
