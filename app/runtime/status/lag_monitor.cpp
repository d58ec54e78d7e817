#include "app/runtime/status/lag_monitor.h"

#include <algorithm>

namespace app {
namespace {

constexpr base::Seconds kMeasureTimeout{3};

}  // namespace

LagMonitor::LagMonitor(const stream::Client& client)
    : probe_(client), thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::map<std::string, base::Result<Lag>> LagMonitor::measure(const Sinks& sinks) {
  if (sinks.empty()) return {};
  std::unique_lock lock(mutex_);
  wanted_ = sinks;
  changed_.notify_all();
  const uint64_t before = rounds_begun_;
  changed_.wait_for(lock, kMeasureTimeout, [&] { return rounds_ended_ > before; });
  std::map<std::string, base::Result<Lag>> fresh;
  for (const auto& sink : sinks) {
    const auto found = measured_.find(sink->component.id());
    if (found == measured_.end()) continue;
    const auto& [round, lag] = found->second;
    // The last failure is the best guess at why this round is late.
    if (round > before || !lag) fresh.emplace(found->first, lag);
  }
  return fresh;
}

void LagMonitor::measure_each(Sinks sinks, const std::stop_token& stop) {
  // A failing measurement takes seconds, so sinks whose measurement has failed go last, in rotation.
  std::ranges::sort(sinks, {}, [&](const auto& sink) { return failed_at_[sink->component.id()]; });
  probe_.begin_round();
  for (const auto& sink : sinks) {
    if (stop.stop_requested()) break;
    const std::string id = sink->component.id();
    const base::Result<Lag> lag = probe_.measure(*sink);
    failed_at_[id] = lag ? base::Instant() : base::now();
    const std::scoped_lock lock(mutex_);
    measured_.insert_or_assign(id, std::pair(rounds_begun_, lag));
    if (!lag && wanted_ && lag.error().kind == base::ErrorKind::kTransient) break;
  }
}

void LagMonitor::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return wanted_.has_value(); }) && !stop.stop_requested()) {
    Sinks sinks = *std::exchange(wanted_, std::nullopt);
    ++rounds_begun_;
    lock.unlock();
    measure_each(std::move(sinks), stop);
    lock.lock();
    rounds_ended_ = rounds_begun_;
    changed_.notify_all();
  }
}

}  // namespace app
