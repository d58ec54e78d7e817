#include "connectors/source_status.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/tasks/optional_json.h"
#include "base/text/text.h"

namespace connectors {

using base::Json;
using base::json_or_null;
using base::optional_number;

namespace {

constexpr base::Seconds kLagLifetime{3};
constexpr std::array<std::string_view, 4> kActivityNames = {"filling", "comparing", "waiting", "copying"};
constexpr std::array<std::string_view, 4> kActivityPhrases = {
    "filling the row store from", "looking for changed rows in", "waiting to read", "copying"};

Json group_to_json(const CopyGroup& group) {
  return Json::object({{"activity", activity_name(group.activity)},
                       {"reason", group.reason},
                       {"tables", Json::array_of(group.tables)},
                       {"table_count", group.table_count},
                       {"message", group.text()}});
}

CopyGroup group_from_json(const Json& json) {
  const auto* name = std::ranges::find(kActivityNames, json["activity"].text());
  return {name == kActivityNames.end() ? CopyGroup::Activity::kCopying
                                       : static_cast<CopyGroup::Activity>(name - kActivityNames.begin()),
          json["reason"].text(), json["tables"].texts(), json["table_count"].unsigned_integer()};
}

}  // namespace

std::string_view activity_name(CopyGroup::Activity activity) {
  return kActivityNames.at(static_cast<size_t>(activity));
}

std::string CopyGroup::text() const {
  const std::string more = table_count > tables.size() ? fmt::format(" and {} more", table_count - tables.size()) : "";
  return fmt::format("{} {}{}, because {}", kActivityPhrases.at(static_cast<size_t>(activity)),
                     base::join(tables, ", "), more, reason);
}

std::string BackfillStatus::text() const {
  if (!error.empty()) return fmt::format("backfill of {} has failed: {}", table, error);
  return fmt::format("backfill of {}: {}{} rows read", table, rows,
                     rows_expected ? fmt::format(" of about {}", *rows_expected) : "");
}

void SourceStatus::age_lag(base::Instant now) {
  if (!lag_seconds || !lag_measured_at || now - *lag_measured_at < kLagLifetime) return;
  const auto unmeasured = std::chrono::floor<base::Millis>(now - *std::exchange(lag_measured_at, now));
  // A source that had caught up has not looked since, so it cannot tell.
  lag_seconds =
      *lag_seconds > 0 ? std::optional(*lag_seconds + static_cast<double>(unmeasured.count()) / 1000) : std::nullopt;
}

void SourceStatus::clear_rates() {
  lag_seconds.reset();
  topic_rates.clear();
  if (copy) copy = CopyTotals{copy->rows, copy->rows_expected};
}

void SourceStatus::add_to_json(Json& entry) const {
  entry.set("wal_held_bytes", json_or_null(wal_held_bytes));
  if (is_slot_lost) entry.set("slot_lost", true);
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
  Json groups = Json::array();
  for (const CopyGroup& group : copies) groups.push(group_to_json(group));
  if (!copies.empty()) entry.set("copies", std::move(groups));
  if (unrouted_events > 0) entry.set("unrouted_events", unrouted_events);
  if (!routing_warnings.empty()) entry.set("routing_warnings", Json::array_of(routing_warnings));
  if (!unfit_tables.empty()) entry.set("unfit_tables", Json::array_of(unfit_tables));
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
  status.is_slot_lost = entry["slot_lost"].boolean();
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
  std::ranges::transform(entry["copies"].items(), std::back_inserter(status.copies), group_from_json);
  status.unrouted_events = entry["unrouted_events"].unsigned_integer();
  for (const Json& warning : entry["routing_warnings"].items()) status.routing_warnings.insert(warning.text());
  status.unfit_tables = entry["unfit_tables"].texts();
  status.has_captured = entry.has("row_store_bytes") || entry.has("copy");
  status.row_store_bytes = optional_number<uint64_t>(entry["row_store_bytes"]);
  if (const Json& copy = entry["copy"]; !copy.is_null()) {
    status.copy = {copy["rows"].unsigned_integer(), copy["rows_expected"].unsigned_integer(),
                   copy["rows_per_second"].integer(), optional_number<int64_t>(copy["seconds_left"])};
  }
  return status;
}

}  // namespace connectors
