#include "app/runtime/status/end_to_end_lag.h"

#include <algorithm>

namespace app {
namespace {

using base::WorkerState;

/// A source that is behind by less does not hold up its sinks.
constexpr double kNoticeableLagSeconds = 1;

const SourceEntry* find_source(const std::vector<SourceEntry>& sources, const std::string& name) {
  const auto found = std::ranges::find(sources, name, &SourceEntry::name);
  return found == sources.end() ? nullptr : &*found;
}

std::optional<SourceWait> wait_for(const std::string& name, const SourceEntry* source, const SinkEntry& sink) {
  using enum SourceWait::Cause;
  if (source == nullptr) return SourceWait{name, kNotHere};
  const base::WorkerStatus& worker = source->worker;
  if (source->is_paused) return SourceWait{name, kPaused, source->id()};
  if (worker.state >= WorkerState::kRetrying) return SourceWait{name, kFailing, source->id()};
  if (worker.standby) return SourceWait{name, kNotHere};
  for (const base::TableStatus& table : worker.tables) {
    if (table.error && table.topic && std::ranges::count(sink.topics, *table.topic) > 0)
      return SourceWait{name, kTableFailing, source->id(), table.name};
  }
  if (source->details().lag_seconds) return std::nullopt;
  return SourceWait{name, worker.state == WorkerState::kStreaming ? kLagUnknown : kNotReady};
}

void add_source_delays(const SourceEntry& source, SinkEntry& sink) {
  const bool is_behind = source.details().lag_seconds.value_or(kNoticeableLagSeconds) >= kNoticeableLagSeconds;
  if (!is_behind && source.worker.state == WorkerState::kStreaming) return;
  for (const base::Error& delay : source.worker.delays)
    sink.worker.delays.push_back(base::within(delay, "source {}", source.name).error());
}

}  // namespace

std::vector<SourceWait> source_waits(const SinkEntry& sink, const std::vector<SourceEntry>& sources) {
  std::vector<SourceWait> waits;
  for (const std::string& name : sink.sources) {
    if (auto wait = wait_for(name, find_source(sources, name), sink)) waits.push_back(*std::move(wait));
  }
  return waits;
}

void add_source_lags(ClusterStatus& status) {
  for (SinkEntry& sink : status.sinks) {
    // A sink that keeps up spends its time on something too, which is of no interest.
    if (sink.lag_seconds.value_or(kNoticeableLagSeconds) < kNoticeableLagSeconds)
      std::erase_if(sink.worker.delays,
                    [](const base::Error& delay) { return delay.kind == base::ErrorKind::kTransient; });
    // What waits in the log was committed before anything that has yet to reach it.
    if (sink.lag_events == 0 && !source_waits(sink, status.sources).empty()) sink.lag_seconds.reset();
    for (const std::string& name : sink.sources) {
      const SourceEntry* source = find_source(status.sources, name);
      if (source == nullptr) continue;
      if (sink.lag_seconds) sink.lag_seconds = std::max(*sink.lag_seconds, source->details().lag_seconds.value_or(0));
      add_source_delays(*source, sink);
    }
  }
}

bool is_losing_ground(const std::vector<LagSample>& earlier, const LagSample& latest) {
  constexpr double kShortestWindow = 10;
  constexpr double kLongestWindow = 600;
  constexpr double kLeastGrowth = 0.25;
  if (!latest.seconds) return false;
  // A lag is measured to a twentieth of itself, so a longer one needs a longer look.
  const double window = std::clamp(*latest.seconds / 2, kShortestWindow, kLongestWindow);
  const auto age_of = [&](const LagSample& sample) {
    return static_cast<double>(latest.time_ms - sample.time_ms) / 1000;
  };
  const auto first = std::ranges::find_if(
      earlier, [&](const LagSample& sample) { return sample.seconds && age_of(sample) <= window; });
  if (first == earlier.end() || age_of(*first) < window / 2) return false;
  // One that has come down from a peak is gaining.
  const bool is_past_peak = std::any_of(first, earlier.end(), [&](const LagSample& sample) {
    return sample.seconds.value_or(0) > *latest.seconds * 1.1;
  });
  return !is_past_peak && *latest.seconds - *first->seconds > kLeastGrowth * age_of(*first);
}

}  // namespace app
