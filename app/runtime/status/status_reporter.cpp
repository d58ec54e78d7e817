#include "app/runtime/status/status_reporter.h"

#include <algorithm>
#include <cmath>

#include "app/runtime/status/component_status.h"
#include "app/runtime/status/end_to_end_lag.h"
#include "app/runtime/status/health_rules.h"
#include "base/tasks/optional_json.h"
#include "base/tasks/pacing.h"
#include "stream/client/broker_trouble.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kOverviewInterval{2000};
constexpr size_t kPoints = 450;
constexpr base::Seconds kClusterTimeout{3};

/// Gives each of a source's tables its rate, and the lag of the sink that is furthest behind on it.
SourceEntry source_entry(ComponentStatus status, const LagMonitor::Sinks& readers,
                         const std::map<std::string, Result<Lag>>& lags) {
  SourceEntry source{std::move(status)};
  const bool is_measured = std::ranges::all_of(readers, [&](const auto& sink) {
    const auto lag = lags.find(sink->component.id());
    return (lag != lags.end() && lag->second) ||
           std::ranges::count(sink->component.spec.from, source.name, &sinks::Selection::source) == 0;
  });
  // The API shows the rates on the tables alone.
  std::map<std::string, double> rates;
  source.worker.update_details<connectors::SourceStatus>([&](auto& details) { rates.swap(details.topic_rates); });
  for (const base::TableStatus& table : source.worker.tables) {
    const std::string topic = table.topic.value_or("");
    int64_t behind = 0;
    for (const auto& [sink, lag] : lags) {
      if (!lag) continue;
      const auto found = lag->events_by_topic.find(topic);
      if (found != lag->events_by_topic.end()) behind = std::max(behind, found->second);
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

SinkEntry StatusReporter::sink_entry(ComponentStatus status, const Component& sink, const Result<Lag>* lag) {
  SinkEntry entry{std::move(status), sink.target, sink.summary.workers};
  entry.sources = sink.spec.sources();
  const std::scoped_lock lock(mutex_);
  Lag& last = last_lags_[sink.id()];
  if (lag != nullptr && *lag) {
    last = **lag;
    entry.lag_events = last.events;
    entry.lag_seconds = last.seconds;
    entry.retention_used = std::round(last.retention_used * 1e4) / 1e4;
    entry.warnings.insert(entry.warnings.end(), last.warnings.begin(), last.warnings.end());
    entry.dead_letters = last.dead_letters;
  } else {
    entry.why_unmeasured = lag != nullptr ? lag->error().message : stream::why_brokers_are_slow().message;
  }
  entry.topics = last.topics;
  // Only a worker that runs knows these sooner than the log does.
  if (sink.is_hook() && entry.worker.state != base::WorkerState::kStreaming) {
    entry.worker.update_details<sinks::hook::HookStatus>([&](sinks::hook::HookStatus& hook) {
      if (hook.gaps.empty()) hook.gaps = last.gaps;
      if (!hook.missing_table) hook.missing_table = last.missing_table;
    });
  }
  return entry;
}

bool StatusReporter::has_lost_ground(const std::string& id, std::optional<double> lag_seconds,
                                     std::optional<int64_t> lag_events) {
  if (lag_seconds.value_or(0) == 0) return false;
  const std::scoped_lock lock(mutex_);
  const std::deque<Point>& points = points_[id];
  std::vector<LagSample> earlier(points.size());
  std::ranges::transform(points, earlier.begin(), [](const Point& point) {
    return LagSample{point.time_ms, point.lag_seconds, point.lag_events, point.is_paused};
  });
  return is_losing_ground(earlier, {base::unix_ms(), lag_seconds, lag_events});
}

std::shared_future<Json> StatusReporter::ask_about_cluster() {
  const std::scoped_lock lock(mutex_);
  // The broker's thread answers, and status must not hang with it.
  if (!cluster_.valid() || cluster_.wait_for(base::Seconds(0)) == std::future_status::ready)
    cluster_ = std::async(std::launch::async, describe_cluster_);
  return cluster_;
}

ClusterStatus StatusReporter::status() {
  const base::Instant deadline = base::now() + kClusterTimeout;
  const std::shared_future<Json> cluster = describe_cluster_ ? ask_about_cluster() : std::shared_future<Json>();
  ClusterStatus status = measure();
  for (SourceEntry& source : status.sources)
    source.is_losing_ground = has_lost_ground(source.id(), source.details().lag_seconds);
  for (SinkEntry& sink : status.sinks)
    sink.is_losing_ground = has_lost_ground(sink.id(), sink.lag_seconds, sink.lag_events);
  std::vector<Problem> problems;
  if (cluster.valid() && cluster.wait_for(deadline - base::now()) == std::future_status::ready) {
    problems = cluster_problems(cluster.get());
  } else if (cluster.valid()) {
    const base::Error why = stream::why_brokers_are_slow();
    problems.push_back(
        {HealthLevel::kUnknown, "cluster", "how the cluster is cannot be told: " + why.message, why.fix});
  }
  judge_health(status, std::move(problems));
  return status;
}

ClusterStatus StatusReporter::measure() {
  const Supervisor::Snapshot snapshot = supervisor_.snapshot();
  LagMonitor::Sinks shown_sinks;
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (!spec.is_left_out && !spec.component.is_source()) shown_sinks.emplace_back(snapshot.specs, &spec);
  }
  const std::map<std::string, Result<Lag>> lags = lags_.measure(shown_sinks);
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
  add_source_lags(status);
  status.lacks_pipelines = !snapshot.is_complete && snapshot.specs->empty();
  if (status.lacks_pipelines) status.warnings.push_back(pipelines_not_loaded().error().text());
  const std::scoped_lock lock(mutex_);
  if (!warning_.empty()) status.warnings.push_back(warning_);
  return status;
}

size_t StatusReporter::sample() {
  const ClusterStatus now = measure();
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
    append(source.id(), {base::unix_ms(), source.rate, std::nullopt, source.details().lag_seconds,
                         source.details().wal_held_bytes, source.is_paused});
  }
  for (const SinkEntry& sink : now.sinks)
    append(sink.id(), {base::unix_ms(), sink.rate, sink.lag_events, sink.lag_seconds, std::nullopt, sink.is_paused});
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
