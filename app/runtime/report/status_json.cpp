#include "app/runtime/report/status_json.h"

#include "base/tasks/optional_json.h"
#include "connectors/source_status.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;
using base::WorkerState;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void add_state(WorkerState state, const std::optional<base::Error>& error, Json& json) {
  json.set("state", base::state_name(state));
  json.set("error", error ? Json(error->text()) : Json());
  json.set("message", error ? Json(error->message) : Json());
  json.set("fix", error ? text_or_null(error->fix) : Json());
}

/// A state that this release does not know counts as `starting`, which claims neither health nor failure.
WorkerState state_in(const Json& json) {
  return base::parse_state(json["state"].text()).value_or(WorkerState::kStarting);
}

std::optional<base::Error> error_in(const Json& json) {
  if (json["error"].is_null()) return std::nullopt;
  return base::Error{
      state_in(json) == WorkerState::kRetrying ? base::ErrorKind::kTransient : base::ErrorKind::kPermanent,
      json[json.has("message") ? "message" : "error"].text(), json["fix"].text()};
}

std::shared_ptr<const base::StatusDetails> details_in(const Json& entry) {
  if (auto source = connectors::SourceStatus::from_json(entry))
    return std::make_shared<connectors::SourceStatus>(*std::move(source));
  for (const sinks::Kind* kind : sinks::registered_kinds()) {
    if (auto details = kind->read_status(entry)) return details;
  }
  return nullptr;
}

}  // namespace

void add_status_to_json(const base::WorkerStatus& status, Json& entry) {
  add_state(status.state, status.error, entry);
  entry.set("standby", status.standby);
  if (status.details) status.details->add_to_json(entry);
  entry.set("events", status.events);
  Json recent = Json::array();
  for (const base::RecentError& error : status.recent_errors)
    recent.push(
        Json::object({{"time_ms", error.time_ms}, {"message", error.message}, {"fix", text_or_null(error.fix)}}));
  entry.set("recent_errors", std::move(recent));
  Json delays = Json::array();
  for (const base::Error& delay : status.delays) {
    delays.push(Json::object({{"message", delay.message},
                              {"fix", text_or_null(delay.fix)},
                              {"passing", delay.kind == base::ErrorKind::kTransient}}));
  }
  if (!status.delays.empty()) entry.set("delays", std::move(delays));
}

base::WorkerStatus status_from_json(const Json& entry) {
  base::WorkerStatus status{.state = state_in(entry),
                            .error = error_in(entry),
                            .standby = entry["standby"].boolean(),
                            .events = entry["events"].unsigned_integer(),
                            .details = details_in(entry)};
  for (const Json& error : entry["recent_errors"].items())
    status.recent_errors.push_back({error["time_ms"].integer(), error["message"].text(), error["fix"].text()});
  for (const Json& delay : entry["delays"].items()) {
    status.delays.push_back({delay["passing"].boolean() ? base::ErrorKind::kTransient : base::ErrorKind::kPermanent,
                             delay["message"].text(), delay["fix"].text()});
  }
  return status;
}

Json table_to_json(const base::TableStatus& table, bool of_source) {
  Json json = Json::object({{"name", table.name}});
  add_state(table.state, table.error, json);
  if (of_source) json.set("topic", base::json_or_null(table.topic));
  if (of_source && (table.state == WorkerState::kCopying || table.state == WorkerState::kPreparing))
    json.set("rows_copied", table.rows_copied);
  if (table.rows_expected) json.set("rows_expected", *table.rows_expected);
  return json;
}

base::TableStatus table_from_json(const Json& json) {
  return {.name = json["name"].text(),
          .state = state_in(json),
          .error = error_in(json),
          .rows_copied = json["rows_copied"].unsigned_integer(),
          .rows_expected = base::optional_number<uint64_t>(json["rows_expected"]),
          .topic = base::optional_text(json["topic"])};
}

}  // namespace app
