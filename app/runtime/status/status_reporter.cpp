#include "app/runtime/status/status_reporter.h"

#include <algorithm>
#include <cmath>

#include "app/runtime/status/component_status.h"
#include "base/tasks/optional_json.h"
#include "base/tasks/pacing.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kOverviewInterval{2000};
constexpr size_t kPoints = 450;

/// Gives each of a source's tables its rate, and the lag of the sink that is furthest behind on it.
SourceEntry source_entry(ComponentStatus status, const Outline& readers, const std::map<std::string, Lag>& lags) {
  SourceEntry source{std::move(status)};
  const bool is_measured = std::ranges::all_of(readers, [&](const Component& sink) {
    return lags.contains(sink.id()) || std::ranges::count(sink.spec.from, source.name, &sinks::Selection::source) == 0;
  });
  // The API shows the rates on the tables alone.
  std::map<std::string, double> rates;
  source.worker.update_details<connectors::SourceStatus>([&](auto& details) { rates.swap(details.topic_rates); });
  for (const base::TableStatus& table : source.worker.tables) {
    const std::string topic = table.topic.value_or("");
    int64_t behind = 0;
    for (const auto& [sink, lag] : lags) {
      const auto found = lag.events_by_topic.find(topic);
      if (found != lag.events_by_topic.end()) behind = std::max(behind, found->second);
    }
    source.topics[topic] = {rates[topic], is_measured ? std::optional(behind) : std::nullopt};
  }
  return source;
}

}  // namespace

void StatusReporter::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    for (size_t tables = 0; base::sleep_for(stop, base::paced(kOverviewInterval, tables));) tables = sample();
  });
}

void StatusReporter::set_warning(std::string text) {
  const std::scoped_lock lock(mutex_);
  warning_ = std::move(text);
}

SinkEntry StatusReporter::sink_entry(ComponentStatus status, const Component& sink, const Lag* lag) {
  SinkEntry entry{std::move(status), sink.target, sink.summary.workers};
  const std::scoped_lock lock(mutex_);
  if (lag != nullptr) {
    entry.lag_events = lag->events;
    entry.lag_seconds = lag->seconds;
    entry.retention_used = std::round(lag->retention_used * 1e4) / 1e4;
    entry.warnings.insert(entry.warnings.end(), lag->warnings.begin(), lag->warnings.end());
    entry.dead_letters = lag->dead_letters;
    topics_[sink.id()] = lag->topics;
  }
  entry.topics = topics_[sink.id()];
  return entry;
}

ClusterStatus StatusReporter::status() {
  const Supervisor::Snapshot snapshot = supervisor_.snapshot();
  Outline shown_sinks;
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (!spec.is_left_out && !spec.component.is_source()) shown_sinks.push_back(spec.component);
  }
  const std::map<std::string, Lag> lags = lags_.measure(shown_sinks);
  ClusterStatus status;
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (spec.is_left_out) continue;
    ComponentStatus common = status_of(spec, snapshot, supervisor_.options().node);
    if (spec.component.is_source()) {
      status.sources.push_back(source_entry(std::move(common), shown_sinks, lags));
    } else {
      const auto lag = lags.find(spec.component.id());
      status.sinks.push_back(sink_entry(std::move(common), spec.component, lag == lags.end() ? nullptr : &lag->second));
    }
  }
  if (!snapshot.is_complete && snapshot.specs->empty())
    status.warnings.push_back(pipelines_not_loaded().error().text());
  const std::scoped_lock lock(mutex_);
  if (!warning_.empty()) status.warnings.push_back(warning_);
  return status;
}

std::optional<base::Error> StatusReporter::first_error() {
  const Supervisor::Snapshot snapshot = supervisor_.snapshot();
  if (!snapshot.is_complete && snapshot.specs->empty()) return pipelines_not_loaded().error();
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (spec.is_left_out || spec.is_paused) continue;
    const base::WorkerStatus worker = status_of(spec, snapshot, supervisor_.options().node).worker;
    std::optional<base::Error> error = worker.error;
    for (const base::TableStatus& table : worker.tables) {
      if (!error) error = table.error;
    }
    if (error) return base::within(*error, "{} {}", spec.component.kind(), spec.component.spec.name).error();
  }
  return std::nullopt;
}

size_t StatusReporter::sample() {
  const ClusterStatus now = status();
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::deque<Point>> kept;
  const auto append = [&](const std::string& id, const Point& point) {
    std::deque<Point>& points = kept[id] = std::move(points_[id]);
    points.push_back(point);
    if (points.size() > kPoints) points.pop_front();
  };
  size_t tables = 0;
  for (const SourceEntry& source : now.sources) {
    tables += source.worker.tables.size();
    append(source.id(),
           {base::unix_ms(), source.rate, std::nullopt, source.details().lag_seconds, source.details().wal_held_bytes});
  }
  for (const SinkEntry& sink : now.sinks)
    append(sink.id(), {base::unix_ms(), sink.rate, sink.lag_events, sink.lag_seconds});
  points_ = std::move(kept);
  return tables;
}

Result<Json> StatusReporter::history(const std::string& name) {
  WT_ASSIGN(const ComponentSpec spec, find_component(supervisor_.snapshot(), name));
  Json points = Json::array();
  const std::scoped_lock lock(mutex_);
  for (const Point& point : points_[spec.component.id()]) {
    points.push(Json::object({{"time_ms", point.time_ms},
                              {"rate", point.rate},
                              {"lag_events", base::json_or_null(point.lag_events)},
                              {"lag_seconds", base::json_or_null(point.lag_seconds)},
                              {"wal_held_bytes", base::json_or_null(point.wal_held_bytes)}}));
  }
  return Json::object({{"points", points}});
}

}  // namespace app
