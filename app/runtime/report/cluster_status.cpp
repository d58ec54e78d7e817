#include "app/runtime/report/cluster_status.h"

#include "app/runtime/report/status_json.h"
#include "base/tasks/optional_json.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;
using base::json_or_null;
using base::optional_number;

/// All but the tables.
Json component_to_json(const ComponentStatus& component) {
  Json entry = Json::object({{"name", component.name}, {"pipeline", component.pipeline}});
  add_status_to_json(component.worker, entry);
  entry.set("state", component.state_name());
  entry.set("rate", component.rate);
  entry.set("nodes", Json::array_of(component.nodes));
  entry.set("warnings", Json::array_of(component.warnings));
  entry.set("health", component.health.to_json());
  return entry;
}

ComponentStatus component_from_json(const Json& entry) {
  ComponentStatus component{.pipeline = entry["pipeline"].text(),
                            .name = entry["name"].text(),
                            .worker = status_from_json(entry),
                            .is_paused = entry["state"].text() == "paused",
                            .rate = optional_number<double>(entry["rate"]).value_or(0),
                            .warnings = entry["warnings"].texts(),
                            .health = Health::from_json(entry["health"])};
  for (const Json& node : entry["nodes"].items()) component.nodes.push_back(static_cast<int32_t>(node.integer()));
  for (const Json& table : entry["tables"].items()) component.worker.tables.push_back(table_from_json(table));
  return component;
}

Json source_to_json(const SourceEntry& source) {
  Json tables = Json::array();
  for (const base::TableStatus& table : source.worker.tables) {
    const SourceEntry::TopicStats figures = source.stats_of(table);
    Json json = table_to_json(table, true);
    json.set("state", source.state_name(table));
    json.set("rate", figures.rate);
    json.set("lag_events", json_or_null(figures.lag_events));
    tables.push(std::move(json));
  }
  Json entry = component_to_json(source);
  entry.set("standbys", Json::array_of(source.standbys));
  entry.set("tables", std::move(tables));
  return entry;
}

Json sink_to_json(const SinkEntry& sink) {
  Json tables = Json::array();
  for (const base::TableStatus& table : sink.worker.tables) {
    Json json = table_to_json(table, false);
    json.set("state", sink.state_name(table));
    tables.push(std::move(json));
  }
  Json entry = component_to_json(sink);
  entry.set("tables", std::move(tables));
  entry.set("target", sink.target);
  if (const sinks::Kind* kind = sinks::find_kind(sink.target)) {
    entry.set("target_title", kind->title());
    entry.set("target_family", kind->schema().family);
  }
  entry.set("workers", sink.workers);
  entry.set("lag_events", json_or_null(sink.lag_events));
  entry.set("lag_seconds", json_or_null(sink.lag_seconds));
  entry.set("retention_used", json_or_null(sink.retention_used));
  if (sink.dead_letters) entry.set("dead_letters", *sink.dead_letters);
  entry.set("from", Json::array_of(sink.topics));
  return entry;
}

}  // namespace

std::string_view ComponentStatus::state_name(const base::TableStatus& table) const {
  const bool is_stopped = is_paused || worker.state >= base::WorkerState::kRetrying;
  return is_stopped && !table.error ? state_name() : base::state_name(table.state);
}

SourceEntry SourceEntry::from_json(const Json& entry) {
  SourceEntry source{component_from_json(entry)};
  for (const Json& node : entry["standbys"].items()) source.standbys.push_back(static_cast<int32_t>(node.integer()));
  for (const Json& table : entry["tables"].items()) {
    source.topics[table["topic"].text()] = {optional_number<double>(table["rate"]).value_or(0),
                                            optional_number<int64_t>(table["lag_events"])};
  }
  return source;
}

SinkEntry SinkEntry::from_json(const Json& entry) {
  return {component_from_json(entry),
          entry["target"].text(),
          optional_number<int32_t>(entry["workers"]).value_or(1),
          entry["from"].texts(),
          optional_number<int64_t>(entry["lag_events"]),
          optional_number<double>(entry["lag_seconds"]),
          optional_number<double>(entry["retention_used"]),
          optional_number<int64_t>(entry["dead_letters"])};
}

const connectors::SourceStatus& SourceEntry::details() const {
  static const connectors::SourceStatus kUnknown;
  const auto* own = worker.details_as<connectors::SourceStatus>();
  return own == nullptr ? kUnknown : *own;
}

SourceEntry::TopicStats SourceEntry::stats_of(const base::TableStatus& table) const {
  const auto found = topics.find(table.topic.value_or(""));
  return found == topics.end() ? TopicStats() : found->second;
}

Json ClusterStatus::to_json() const {
  Json source_list = Json::array();
  for (const SourceEntry& source : sources) source_list.push(source_to_json(source));
  Json sink_list = Json::array();
  for (const SinkEntry& sink : sinks) sink_list.push(sink_to_json(sink));
  Json json = Json::object();
  json.set("sources", std::move(source_list));
  json.set("sinks", std::move(sink_list));
  json.set("warnings", Json::array_of(warnings));
  json.set("health", health.to_json());
  return json;
}

ClusterStatus ClusterStatus::from_json(const Json& json) {
  ClusterStatus status{.warnings = json["warnings"].texts(), .health = Health::from_json(json["health"])};
  for (const Json& entry : json["sources"].items()) status.sources.push_back(SourceEntry::from_json(entry));
  for (const Json& entry : json["sinks"].items()) status.sinks.push_back(SinkEntry::from_json(entry));
  return status;
}

}  // namespace app
