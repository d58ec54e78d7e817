#include "app/runtime/status/status_reporter.h"

#include <algorithm>
#include <cmath>

#include "app/runtime/status/component_status.h"
#include "app/runtime/supervisor/task_status.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kOverviewInterval{2000};
constexpr size_t kPoints = 450;
constexpr const char* kTableRates = "topic_rates";

std::optional<base::Error> error_in(const Json& entry) {
  if (entry["error"].is_null()) return std::nullopt;
  const bool passing = entry["state"].text() == "retrying";
  return base::Error{passing ? base::ErrorKind::kTransient : base::ErrorKind::kPermanent, entry["message"].text(),
                     entry["fix"].text()};
}

/// Gives each of a source's tables its rate, and the lag of the sink that is furthest behind on it.
void add_table_figures(Json& source, const Outline& readers, const std::map<std::string, Lag>& lags) {
  const bool is_measured = std::ranges::all_of(readers, [&](const Component& sink) {
    return lags.contains(sink.id()) ||
           std::ranges::count(sink.spec.from, source["name"].text(), &sinks::Selection::source) == 0;
  });
  std::map<std::string, Json> rates;
  for (const Json& pair : source[kTableRates].items()) rates[pair.items().at(0).text()] = pair.items().at(1);
  Json tables = Json::array();
  for (Json table : source["tables"].items()) {
    const std::string topic = table["topic"].text();
    int64_t behind = 0;
    for (const auto& [sink, lag] : lags) {
      const auto found = lag.events_by_topic.find(topic);
      if (found != lag.events_by_topic.end()) behind = std::max(behind, found->second);
    }
    table.set("rate", rates.contains(topic) ? rates.at(topic) : Json(0));
    table.set("lag_events", is_measured ? Json(behind) : Json());
    tables.push(std::move(table));
  }
  Json shown = Json::object();
  for (const std::string& key : source.keys()) {
    if (key != kTableRates && key != "tables") shown.set(key, source[key]);
  }
  shown.set("tables", std::move(tables));
  source = std::move(shown);
}

}  // namespace

void StatusReporter::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (base::sleep_for(stop, kOverviewInterval)) sample();
  });
}

void StatusReporter::set_warning(std::string text) {
  const std::scoped_lock lock(mutex_);
  warning_ = std::move(text);
}

void StatusReporter::add_lag(Json& entry, const Component& sink, const Lag* lag) {
  for (const char* field : {"lag_events", "lag_seconds", "retention_used"}) entry.set(field, Json());
  const std::scoped_lock lock(mutex_);
  if (lag != nullptr) {
    entry.set("lag_events", lag->events);
    entry.set("lag_seconds", lag->seconds);
    entry.set("retention_used", std::round(lag->retention_used * 1e4) / 1e4);
    Json warnings = entry["warnings"];
    for (const std::string& warning : lag->warnings) warnings.push(warning);
    entry.set("warnings", std::move(warnings));
    if (lag->dead_letters) entry.set("dead_letters", *lag->dead_letters);
    topics_[sink.id()] = lag->topics;
  }
  entry.set("from", Json::array_of(topics_[sink.id()]));
}

Json StatusReporter::status() {
  const Supervisor::Snapshot snapshot = supervisor_.snapshot();
  Outline shown_sinks;
  for (const ComponentSpec& member : *snapshot.members) {
    if (!member.is_left_out && !member.part.is_source()) shown_sinks.push_back(member.part);
  }
  const std::map<std::string, Lag> lags = lags_.measure(shown_sinks);
  Json sources = Json::array();
  Json sinks = Json::array();
  for (const ComponentSpec& member : *snapshot.members) {
    if (member.is_left_out) continue;
    Json entry = standing_of(member, snapshot, supervisor_.options().node);
    const auto lag = lags.find(member.part.id());
    if (member.part.is_source()) {
      add_table_figures(entry, shown_sinks, lags);
    } else {
      add_lag(entry, member.part, lag == lags.end() ? nullptr : &lag->second);
    }
    (member.part.is_source() ? sources : sinks).push(std::move(entry));
  }
  Json status = Json::object();
  status.set("sources", std::move(sources));
  status.set("sinks", std::move(sinks));
  Json warnings = Json::array();
  if (!snapshot.is_complete && snapshot.members->empty()) warnings.push(cluster_is_unread().error().text());
  const std::scoped_lock lock(mutex_);
  if (!warning_.empty()) warnings.push(warning_);
  status.set("warnings", std::move(warnings));
  return status;
}

std::optional<base::Error> StatusReporter::trouble() {
  const Supervisor::Snapshot snapshot = supervisor_.snapshot();
  if (!snapshot.is_complete && snapshot.members->empty()) return cluster_is_unread().error();
  for (const ComponentSpec& member : *snapshot.members) {
    if (member.is_left_out || member.is_paused) continue;
    const Json entry = standing_of(member, snapshot, supervisor_.options().node);
    std::optional<base::Error> error = error_in(entry);
    for (const Json& table : entry["tables"].items()) {
      if (!error) error = error_in(table);
    }
    if (error) return base::within(*error, "{} {}", member.part.kind(), member.part.spec.name).error();
  }
  return std::nullopt;
}

void StatusReporter::sample() {
  const Json now = status();
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::deque<Point>> kept;
  for (const char* kind : {"sources", "sinks"}) {
    for (const Json& entry : now[kind].items()) {
      const std::string id = entry["pipeline"].text() + "." + entry["name"].text();
      std::deque<Point>& points = kept[id] = std::move(points_[id]);
      const auto known = [&](const char* field) {
        return entry[field].is_null() ? std::nullopt : std::optional(entry[field].integer());
      };
      points.push_back({base::unix_ms(), number_of(entry["rate"]), known("lag_events"),
                        entry["lag_seconds"].is_null() ? std::nullopt : std::optional(number_of(entry["lag_seconds"])),
                        known("wal_held_bytes")});
      if (points.size() > kPoints) points.pop_front();
    }
  }
  points_ = std::move(kept);
}

Result<Json> StatusReporter::history(const std::string& name) {
  WT_ASSIGN(const ComponentSpec member, find_member(supervisor_.snapshot(), name));
  Json points = Json::array();
  const std::scoped_lock lock(mutex_);
  for (const Point& point : points_[member.part.id()]) {
    points.push(Json::object({{"time_ms", point.time_ms},
                              {"rate", point.rate},
                              {"lag_events", point.lag_events ? Json(*point.lag_events) : Json()},
                              {"lag_seconds", point.lag_seconds ? Json(*point.lag_seconds) : Json()},
                              {"wal_held_bytes", point.wal_held_bytes ? Json(*point.wal_held_bytes) : Json()}}));
  }
  return Json::object({{"points", points}});
}

}  // namespace app
