#include "sinks/hook/deliver/request_meter.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sinks::hook {
namespace {

constexpr base::Seconds kRequestWindow{60};
constexpr size_t kMostRequestSamples = 1000;
constexpr std::chrono::duration<double> kShareHalfLife{2};

}  // namespace

void RequestMeter::add_request(std::chrono::microseconds elapsed, bool has_failed, base::Instant now) {
  samples_.push_back({now, elapsed, has_failed});
  if (samples_.size() > kMostRequestSamples) samples_.pop_front();
}

void RequestMeter::wait_for(Bottleneck bottleneck, base::Instant now) {
  const double kept = std::exp2(-((now - since_.value_or(now)) / kShareHalfLife));
  for (double& share : shares_) share *= kept;
  shares_.at(static_cast<size_t>(current_)) += 1 - kept;
  current_ = bottleneck;
  since_ = now;
}

std::optional<RequestTimes> RequestMeter::times(base::Instant now) const {
  RequestTimes times;
  std::vector<double> seconds;
  for (const Sample& sample : samples_) {
    if (now - sample.ended > kRequestWindow) continue;
    seconds.push_back(std::chrono::duration<double>(sample.elapsed).count());
    if (sample.has_failed) ++times.failed;
  }
  if (seconds.empty()) return std::nullopt;
  std::ranges::sort(seconds);
  times.count = std::ssize(seconds);
  times.median_seconds = seconds[seconds.size() / 2];
  times.p99_seconds = seconds[seconds.size() * 99 / 100];
  return times;
}

Bottleneck RequestMeter::bottleneck() const {
  const auto share = [this](Bottleneck bottleneck) { return shares_.at(static_cast<size_t>(bottleneck)); };
  // A hook with a backlog turns between these two all the time, and waits for its endpoint in both.
  if (share(Bottleneck::kReplies) + share(Bottleneck::kKeyOrder) > 0.5)
    return share(Bottleneck::kKeyOrder) > share(Bottleneck::kReplies) ? Bottleneck::kKeyOrder : Bottleneck::kReplies;
  const auto* largest = std::ranges::max_element(shares_);
  return *largest > 0.5 ? static_cast<Bottleneck>(largest - shares_.begin()) : Bottleneck::kNone;
}

}  // namespace sinks::hook
