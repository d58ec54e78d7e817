#include "app/runtime/status/lag_monitor.h"

#include <algorithm>

#include "base/logging/log.h"

namespace app {
namespace {

constexpr base::Seconds kPatience{3};
/// Clients that have been failing this long are replaced, since the brokers that they know may all be gone.
constexpr base::Seconds kRenewAfter{15};

}  // namespace

LagMonitor::LagMonitor(std::function<stream::Cluster()> cluster)
    : cluster_(std::move(cluster)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::map<std::string, Lag> LagMonitor::measure(const Outline& sinks) {
  if (sinks.empty()) return {};
  std::unique_lock lock(mutex_);
  wanted_ = sinks;
  changed_.notify_all();
  const uint64_t before = rounds_begun_;
  changed_.wait_for(lock, kPatience, [&] { return rounds_ended_ > before; });
  std::map<std::string, Lag> fresh;
  for (const Component& sink : sinks) {
    const auto found = measured_.find(sink.id());
    if (found != measured_.end() && found->second.first > before) fresh[sink.id()] = found->second.second;
  }
  return fresh;
}

bool LagMonitor::go_round(LagProbe& probe, Outline sinks, const std::stop_token& stop) {
  // A failure takes seconds, so those that have failed come last, and take turns.
  std::ranges::sort(sinks, {}, [&](const Component& sink) { return failed_at_[sink.id()]; });
  bool any = false;
  for (const Component& sink : sinks) {
    if (stop.stop_requested()) break;
    base::Result<Lag> lag = probe.measure(sink.stand_in());
    failed_at_[sink.id()] = lag ? base::Instant() : base::now();
    const std::scoped_lock lock(mutex_);
    if (lag) {
      measured_[sink.id()] = {rounds_begun_, *std::move(lag)};
      any = true;
      continue;
    }
    base::log_debug("cannot measure the lag of sink {}: {}", sink.id(), lag.error().text());
    if (wanted_ && lag.error().kind == base::ErrorKind::kTransient) break;
  }
  return any;
}

void LagMonitor::run(const std::stop_token& stop) {
  std::optional<LagProbe> probe;
  base::Instant worked_at;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return wanted_.has_value(); }) && !stop.stop_requested()) {
    Outline sinks = *std::exchange(wanted_, std::nullopt);
    ++rounds_begun_;
    lock.unlock();
    if (!probe) {
      probe.emplace(cluster_());
      worked_at = base::now();
    }
    if (go_round(*probe, std::move(sinks), stop)) worked_at = base::now();
    if (base::now() - worked_at > kRenewAfter) probe.reset();
    lock.lock();
    rounds_ended_ = rounds_begun_;
    changed_.notify_all();
  }
}

}  // namespace app
