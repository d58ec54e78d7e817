#include "app/runtime/supervisor/task_status.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/logging/recent_errors.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::WorkerState;

int gravity_of(const Json& entry) {
  int gravity = static_cast<int>(WorkerState::kFailed);
  while (gravity > 0 && base::state_name(static_cast<WorkerState>(gravity)) != entry["state"].text()) --gravity;
  return gravity;
}

auto rank_of(const Json& entry) {
  return std::tuple(!entry["error"].is_null(), !entry["standby"].boolean(), gravity_of(entry));
}

Json worst_tables(std::span<const Json> entries) {
  // A sink with two sources can have two tables of one name.
  std::map<std::pair<std::string, int>, const Json*> worst;
  for (const Json& entry : entries) {
    if (entry["standby"].boolean()) continue;
    std::map<std::string, int> seen;
    for (const Json& table : entry["tables"].items()) {
      const Json*& known = worst[{table["name"].text(), seen[table["name"].text()]++}];
      if (known == nullptr || rank_of(table) > rank_of(*known)) known = &table;
    }
  }
  Json tables = Json::array();
  for (const auto& [name, table] : worst) tables.push(*table);
  return tables;
}

}  // namespace

double number_of(const Json& json) { return base::parse_number<double>(json.text()).value_or(0); }

void set_error(Json& entry, const std::optional<base::Error>& error) {
  entry.set("error", error ? Json(error->text()) : Json());
  entry.set("message", error ? Json(error->message) : Json());
  entry.set("fix", error && !error->fix.empty() ? Json(error->fix) : Json());
}

Json entry_of(const base::WorkerStatus& status, bool is_source) {
  Json entry = Json::object({{"state", base::state_name(status.state)}});
  set_error(entry, status.error);
  entry.set("standby", status.standby);
  if (is_source) entry.set("wal_held_bytes", Json());
  if (is_source) entry.set("lag_seconds", Json());
  for (const std::string& key : status.details.keys()) {
    // They would be the last attempt's.
    if ((key == "lag_seconds" || key == "topic_rates") && (status.error || status.standby)) continue;
    if (key != "topics") entry.set(key, status.details[key]);
  }
  std::map<std::string_view, Json> topics;
  for (const Json& pair : status.details["topics"].items()) topics[pair.items().at(0).text()] = pair.items().at(1);
  Json tables = Json::array();
  for (const base::TableStatus& table : status.tables) {
    Json each = Json::object({{"name", table.name}, {"state", base::state_name(table.state)}});
    set_error(each, table.error);
    if (is_source) each.set("topic", topics[table.name]);
    if (is_source && table.state == WorkerState::kCopying) each.set("rows_copied", table.rows_copied);
    if (table.rows_expected) each.set("rows_expected", *table.rows_expected);
    tables.push(std::move(each));
  }
  entry.set("tables", std::move(tables));
  return entry;
}

Json worst_of(std::span<const Json> entries) {
  Json worst = *std::ranges::max_element(entries, {}, rank_of);
  if (entries.size() == 1) return worst;
  worst.set("tables", worst_tables(entries));
  int64_t connections = 0;
  for (const Json& entry : entries) connections += entry["connections"].integer();
  if (worst.has("connections")) worst.set("connections", connections);
  return worst;
}

void add_up(Json& total, std::span<const Json> entries) {
  uint64_t events = 0;
  double rate = 0;
  Json recent = Json::array();
  for (const Json& entry : entries) {
    events += entry["events"].unsigned_integer();
    rate += number_of(entry["rate"]);
    recent = base::merge_recent_errors(recent, entry[base::kRecentErrors]);
  }
  total.set("events", events);
  total.set("rate", std::round(rate * 10) / 10);
  total.set(base::kRecentErrors, std::move(recent));
}

}  // namespace app
