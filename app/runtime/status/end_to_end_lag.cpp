#include "app/runtime/status/end_to_end_lag.h"

#include <algorithm>
#include <span>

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

/// A database sink counts a table as being copied from the start of its copy in the log to the end.
void mark_halted_copy(SinkEntry& sink, const std::vector<SourceEntry>& sources) {
  const auto may_send_rows = [&](const std::string& name) {
    const SourceEntry* source = find_source(sources, name);
    if (source == nullptr || source->worker.standby) return true;
    const WorkerState state = source->worker.state;
    return !source->is_paused && (state == WorkerState::kCopying || state == WorkerState::kStreaming);
  };
  if (sink.worker.state != WorkerState::kCopying || sink.lag_events != 0 ||
      std::ranges::any_of(sink.sources, may_send_rows))
    return;
  sink.worker.state = WorkerState::kPreparing;
  for (base::TableStatus& table : sink.worker.tables) {
    if (table.state == WorkerState::kCopying) table.state = WorkerState::kPreparing;
  }
}

double seconds_between(const LagSample& earlier, const LagSample& later) {
  return static_cast<double>(later.time_ms - earlier.time_ms) / 1000;
}

/// Those after the last pause, and after the last rise that waiting cannot explain, such as that of a replay.
std::span<const LagSample> comparable_samples(std::span<const LagSample> earlier, const LagSample& latest) {
  constexpr double kSlackSeconds = 10;
  constexpr double kSlackShare = 0.2;
  size_t first = earlier.size();
  for (const LagSample* next = &latest; first > 0 && !earlier[first - 1].is_paused; --first) {
    const LagSample& sample = earlier[first - 1];
    if (!sample.seconds) continue;
    const double unexplained = *next->seconds - *sample.seconds - seconds_between(sample, *next);
    if (unexplained > kSlackSeconds + kSlackShare * *sample.seconds) break;
    next = &sample;
  }
  return earlier.subspan(first);
}

/// The events of one burst grow older until the last has gone, however fast they go.
bool drains_soon(std::span<const LagSample> earlier, const LagSample& latest) {
  constexpr double kSoonSeconds = 60;
  const auto peak = std::ranges::max_element(earlier, {}, &LagSample::events);
  if (!latest.events || peak->events <= latest.events || *latest.events == 0) return false;
  const double rate = static_cast<double>(*peak->events - *latest.events) / seconds_between(*peak, latest);
  return static_cast<double>(*latest.events) < rate * kSoonSeconds;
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
    mark_halted_copy(sink, status.sources);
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
  const std::span<const LagSample> samples = comparable_samples(earlier, latest);
  const auto first = std::ranges::find_if(
      samples, [&](const LagSample& sample) { return sample.seconds && seconds_between(sample, latest) <= window; });
  if (first == samples.end() || seconds_between(*first, latest) < window / 2) return false;
  const std::span<const LagSample> recent(first, samples.end());
  // One that has come down from a peak is gaining.
  const bool is_past_peak = std::ranges::any_of(
      recent, [&](const LagSample& sample) { return sample.seconds.value_or(0) > *latest.seconds * 1.1; });
  return !is_past_peak && !drains_soon(recent, latest) &&
         *latest.seconds - *first->seconds > kLeastGrowth * seconds_between(*first, latest);
}

}  // namespace app
