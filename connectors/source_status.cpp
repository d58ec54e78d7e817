#include "connectors/source_status.h"

#include "base/tasks/optional_json.h"

namespace connectors {

using base::Json;
using base::json_or_null;
using base::optional_number;

std::string BackfillStatus::text() const {
  if (!error.empty()) return fmt::format("backfill of {} has failed: {}", table, error);
  return fmt::format("backfill of {}: {}{} rows read", table, rows,
                     rows_expected ? fmt::format(" of about {}", *rows_expected) : "");
}

void SourceStatus::add_to_json(Json& entry) const {
  entry.set("wal_held_bytes", json_or_null(wal_held_bytes));
  entry.set("lag_seconds", json_or_null(lag_seconds));
  Json rates = Json::array();
  for (const auto& [topic, rate] : topic_rates) rates.push(Json::array({topic, rate}));
  if (!topic_rates.empty()) entry.set("topic_rates", std::move(rates));
  Json all = Json::array();
  for (const BackfillStatus& each : backfills) {
    all.push(Json::object({{"sink", each.sink},
                           {"table", each.table},
                           {"request", each.request},
                           {"finished", each.is_finished},
                           {"rows", each.rows},
                           {"rows_expected", json_or_null(each.rows_expected)},
                           {"error", each.error.empty() ? Json() : Json(each.error)}}));
  }
  if (!backfills.empty()) entry.set("backfills", std::move(all));
  if (!has_captured) return;
  entry.set("row_store_bytes", json_or_null(row_store_bytes));
  entry.set("copy", !copy ? Json()
                          : Json::object({{"rows", copy->rows},
                                          {"rows_expected", copy->rows_expected},
                                          {"rows_per_second", copy->rows_per_second},
                                          {"seconds_left", json_or_null(copy->seconds_left)}}));
}

std::optional<SourceStatus> SourceStatus::from_json(const Json& entry) {
  if (!entry.has("wal_held_bytes")) return std::nullopt;
  SourceStatus status;
  status.wal_held_bytes = optional_number<uint64_t>(entry["wal_held_bytes"]);
  status.lag_seconds = optional_number<double>(entry["lag_seconds"]);
  for (const Json& pair : entry["topic_rates"].items()) {
    const auto rate = pair.items().size() == 2 ? optional_number<double>(pair.items()[1]) : std::nullopt;
    if (rate) status.topic_rates[pair.items()[0].text()] = *rate;
  }
  for (const Json& each : entry["backfills"].items()) {
    status.backfills.push_back({each["sink"].text(), each["table"].text(), each["request"].integer(),
                                each["finished"].boolean(), each["rows"].unsigned_integer(),
                                optional_number<uint64_t>(each["rows_expected"]), each["error"].text()});
  }
  status.has_captured = entry.has("row_store_bytes") || entry.has("copy");
  status.row_store_bytes = optional_number<uint64_t>(entry["row_store_bytes"]);
  if (const Json& copy = entry["copy"]; !copy.is_null()) {
    status.copy = {copy["rows"].unsigned_integer(), copy["rows_expected"].unsigned_integer(),
                   copy["rows_per_second"].integer(), optional_number<int64_t>(copy["seconds_left"])};
  }
  return status;
}

}  // namespace connectors
