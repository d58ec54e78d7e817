#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace sinks {

/// Counts times in buckets.
struct LatencyHistogram {
  /// The longest delay that each bucket but the last takes.
  static constexpr std::array<int64_t, 16> kBoundsMs = {2,    5,    10,   25,    50,    100,   250,    500,
                                                        1000, 2500, 5000, 10000, 30000, 60000, 300000, 3600000};

  std::array<uint64_t, kBoundsMs.size() + 1> counts{};
  double sum_ms = 0;

  void add(double ms, uint64_t times);
};

/// Records that `events` events, committed at this Unix time, have just been delivered. `sink` is its full name. A
/// negative latency, caused by clock skew, counts as zero. These functions are thread-safe.
void record_delivery_latency(const std::string& sink, int64_t commit_ms, uint64_t events);

/// Of all that this process has delivered for the sink.
LatencyHistogram delivery_latency_of(const std::string& sink);

/// The same two for the time that a hook's requests take.
void record_request_time(const std::string& sink, double ms, bool has_failed);
LatencyHistogram request_times_of(const std::string& sink, bool has_failed);

}  // namespace sinks
