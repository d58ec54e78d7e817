#include "app/runtime/report/node_report.h"

#include "app/runtime/report/status_json.h"
#include "base/tasks/optional_json.h"
#include "connectors/source_status.h"

namespace app {
namespace {

using base::Json;

Json task_to_json(const TaskReport& task) {
  Json entry = Json::object();
  add_status_to_json(task.status, entry);
  entry.set("tables", Json());
  entry.set("rate", task.rate);
  entry.set("placed", task.is_placed);
  entry.set("instances", task.instances);
  entry.set("obeyed", task.applied_offset);
  entry.set("has_waited_long", task.has_waited_long);
  entry.set("has_current_store", task.has_current_store);
  return entry;
}

TaskReport task_from_json(const Json& entry) {
  return {.status = status_from_json(entry),
          .rate = base::optional_number<double>(entry["rate"]).value_or(0),
          .is_placed = entry["placed"].boolean(),
          .instances = static_cast<int32_t>(entry["instances"].integer()),
          .applied_offset = entry["obeyed"].integer(),
          .has_waited_long = entry["has_waited_long"].boolean(),
          .has_current_store = entry["has_current_store"].boolean()};
}

}  // namespace

Json NodeReport::to_json() const {
  if (has_left) return Json::object({{"incarnation", incarnation}, {"left", true}});
  Json entries = Json::object();
  for (const auto& [id, task] : tasks) entries.set(id, task_to_json(task));
  Json reasons = Json::object();
  for (const auto& [id, error] : unfit) reasons.set(id, Json::object({{"message", error.message}, {"fix", error.fix}}));
  return Json::object({{"revision", revision},
                       {"parts", entries},
                       {"unfit", reasons},
                       {"stores", Json::array_of(row_stores)},
                       {"files", encode_outline(files)},
                       {"incarnation", incarnation}});
}

Json NodeReport::tables_to_json() const {
  Json json = Json::object();
  for (const auto& [id, task] : tasks) {
    const bool is_source = task.status.details_as<connectors::SourceStatus>() != nullptr;
    Json tables = Json::array();
    for (const base::TableStatus& table : task.status.tables) tables.push(table_to_json(table, is_source));
    json.set(id, std::move(tables));
  }
  return json;
}

NodeReport NodeReport::from_json(const Json& json) {
  NodeReport report{.incarnation = json["incarnation"].text(),
                    .has_left = json["left"].boolean(),
                    .revision = base::optional_number<int64_t>(json["revision"]).value_or(-1),
                    .row_stores = json["stores"].texts(),
                    .files = decode_outline(json["files"])};
  for (const std::string& id : json["parts"].keys()) report.tasks[id] = task_from_json(json["parts"][id]);
  for (const std::string& id : json["unfit"].keys()) {
    const Json& reason = json["unfit"][id];
    report.unfit[id] = {.message = reason["message"].text(), .fix = reason["fix"].text()};
  }
  return report;
}

TablesById NodeReport::tables_from_json(const Json& json) {
  TablesById tables;
  for (const std::string& id : json.keys()) {
    for (const Json& table : json[id].items()) tables[id].push_back(table_from_json(table));
  }
  return tables;
}

}  // namespace app
