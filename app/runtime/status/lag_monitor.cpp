#include "app/runtime/status/lag_monitor.h"

#include <algorithm>

#include "base/logging/log.h"

namespace app {
namespace {

constexpr base::Seconds kMeasureTimeout{3};

}  // namespace

LagMonitor::LagMonitor(const stream::Client& client)
    : probe_(client), thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::map<std::string, Lag> LagMonitor::measure(const Outline& sinks) {
  if (sinks.empty()) return {};
  std::unique_lock lock(mutex_);
  wanted_ = sinks;
  changed_.notify_all();
  const uint64_t before = rounds_begun_;
  changed_.wait_for(lock, kMeasureTimeout, [&] { return rounds_ended_ > before; });
  std::map<std::string, Lag> fresh;
  for (const Component& sink : sinks) {
    const auto found = measured_.find(sink.id());
    if (found != measured_.end() && found->second.first > before) fresh[sink.id()] = found->second.second;
  }
  return fresh;
}

void LagMonitor::measure_each(Outline sinks, const std::stop_token& stop) {
  // A failing measurement takes seconds, so sinks whose measurement has failed go last, in rotation.
  std::ranges::sort(sinks, {}, [&](const Component& sink) { return failed_at_[sink.id()]; });
  probe_.begin_round();
  for (const Component& sink : sinks) {
    if (stop.stop_requested()) break;
    base::Result<Lag> lag = probe_.measure(sink);
    failed_at_[sink.id()] = lag ? base::Instant() : base::now();
    const std::scoped_lock lock(mutex_);
    if (lag) {
      measured_[sink.id()] = {rounds_begun_, *std::move(lag)};
      continue;
    }
    base::log_debug("cannot measure the lag of sink {}: {}", sink.id(), lag.error().text());
    if (wanted_ && lag.error().kind == base::ErrorKind::kTransient) break;
  }
}

void LagMonitor::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return wanted_.has_value(); }) && !stop.stop_requested()) {
    Outline sinks = *std::exchange(wanted_, std::nullopt);
    ++rounds_begun_;
    lock.unlock();
    measure_each(std::move(sinks), stop);
    lock.lock();
    rounds_ended_ = rounds_begun_;
    changed_.notify_all();
  }
}

}  // namespace app
