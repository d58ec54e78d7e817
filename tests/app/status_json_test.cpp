#include <gmock/gmock.h>

#include "app/api/metrics.h"
#include "app/runtime/report/cluster_status.h"
#include "app/runtime/report/node_report.h"
#include "sinks/database/status.h"
#include "sinks/hook/status.h"
#include "tests/support/expect.h"

// The JSON in this file has the form that release 0.1.0 writes and reads, with the members that were added since.
namespace app {
namespace {

using base::Json;
using testing::HasSubstr;

Json json_of(std::string_view text) { return support::must(Json::parse(text)); }

/// With the members of each object in order of their names.
std::string canonical(const Json& json) {
  if (json.items().empty()) return json.dump();
  std::map<std::string, std::string> members;
  for (size_t at = 0; at < json.items().size(); ++at)
    members[json.keys().empty() ? std::to_string(at) : json.keys()[at]] = canonical(json.items()[at]);
  std::string text = "{";
  for (const auto& [key, value] : members) text += fmt::format("{}: {}, ", key, value);
  return text + "}";
}

TEST(StatusJson, ANodesReportIsReadAndWrittenWithoutAChange) {
  const Json written = json_of(R"({"revision": 7, "incarnation": "ab12", "stores": ["shop"],
    "unfit": {"p.alerts": {"message": "variable URL is not set", "fix": ""}},
    "files": [{"pipeline": "q", "name": "a", "target": "slack", "from": [{"source": "s", "tables": "*"}], "topics": [],
               "workers": 2, "dead_letters": true, "earliest": false, "initial": true, "old_rows": true, "prefix": ""}],
    "parts": {
      "p.shop": {"state": "copying", "error": null, "message": null, "fix": null, "standby": false,
                 "wal_held_bytes": 4096, "lag_seconds": 0.25, "row_store_bytes": null, "topic_rates": [["shop.a", 1.5]],
                 "copy": {"rows": 1, "rows_expected": 9, "rows_per_second": 0, "seconds_left": null},
                 "tables": null, "events": 3, "rate": 1.5, "recent_errors": [], "placed": true, "instances": 1,
                 "obeyed": 8, "has_waited_long": false, "has_current_store": true},
      "p.copy": {"state": "starting", "error": null, "message": null, "fix": null, "standby": true, "connections": 0,
                 "tables": null, "events": 0, "rate": 0, "recent_errors": [], "placed": true, "instances": 1,
                 "obeyed": 8, "has_waited_long": true, "has_current_store": false},
      "p.hook": {"state": "retrying", "error": "refused. Fix: start it", "message": "refused", "fix": "start it",
                 "standby": false, "next_attempt": "2025-03-01T12:00:00Z",
                 "gaps": [{"id": "g", "tables": ["a"], "from": null, "to": "2025-03-01T11:00:00Z", "reason": "r", "text": "t",
                           "keys": [{"id": 1}]}], "notices": ["n"],
                 "recent_errors": [{"time_ms": 5, "message": "refused", "fix": null}],
                 "tables": null, "events": 0, "rate": 0, "placed": true, "instances": 2, "obeyed": 8,
                 "has_waited_long": false, "has_current_store": false}}})");
  NodeReport report = NodeReport::from_json(written);
  EXPECT_EQ(canonical(report.to_json()), canonical(written));
  EXPECT_EQ(report.tasks.at("p.shop").status.details_as<connectors::SourceStatus>()->row_store_bytes, std::nullopt);
  EXPECT_EQ(report.tasks.at("p.hook").status.details_as<sinks::hook::HookStatus>()->gaps.size(), 1);

  const Json tables = json_of(R"({"p.hook": [],
    "p.shop": [{"name": "public.a", "state": "copying", "error": null, "message": null, "fix": null, "topic": "shop.a",
                "rows_copied": 1, "rows_expected": 9}],
    "p.copy": [{"name": "public.a", "state": "copying", "error": null, "message": null, "fix": null}]})");
  for (const auto& [id, list] : NodeReport::tables_from_json(tables)) report.tasks.at(id).status.tables = list;
  EXPECT_EQ(canonical(report.tables_to_json()), canonical(tables));

  const Json farewell = json_of(R"({"incarnation": "ab12", "left": true})");
  EXPECT_EQ(NodeReport::from_json(farewell).to_json(), farewell);
}

TEST(StatusJson, AFigureThatIsNotKnownStaysUnknown) {
  const Json written =
      json_of(R"({"warnings": [], "health": {"level": "critical", "label": "1 needs attention", "problems": []},
    "sources": [{"name": "shop", "pipeline": "p", "state": "paused", "error": null, "message": null, "fix": null,
                 "standby": false, "wal_held_bytes": null, "lag_seconds": null, "events": 0, "rate": 0,
                 "recent_errors": [], "nodes": [1], "standbys": [2], "warnings": [],
                 "health": {"level": "critical", "label": "1 table failed",
                            "problems": [{"level": "critical", "kind": "table", "message": "no key", "fix": ""}]},
                 "tables": [{"name": "public.a", "state": "failed", "error": "no key", "message": "no key", "fix": null,
                             "topic": null, "rate": 0, "lag_events": null}]}],
    "sinks": [{"name": "copy", "pipeline": "p", "state": "streaming", "error": null, "message": null, "fix": null,
               "standby": false, "connections": 2, "tables": [], "events": 4, "rate": 0.5, "recent_errors": [],
               "nodes": [1, 2], "target": "postgres", "target_title": "PostgreSQL", "target_family": "database",
               "workers": 2, "warnings": [], "lag_events": null,
               "health": {"level": "unknown", "label": "lag unknown", "problems": []},
               "lag_seconds": null, "retention_used": null, "from": ["shop.a"]}]})");
  const ClusterStatus status = ClusterStatus::from_json(written);
  EXPECT_EQ(canonical(status.to_json()), canonical(written));
  const std::string metrics = metrics_text({.status = status});
  EXPECT_THAT(metrics, HasSubstr(R"(waltide_source_state{pipeline="p",source="shop",state="paused"} 1)"));
  EXPECT_THAT(metrics, HasSubstr(R"(waltide_source_healthy{pipeline="p",source="shop"} 0)"));
  for (const char* unknown : {"lag_events", "lag_seconds", "wal_held_bytes", "dead_letters"})
    EXPECT_THAT(metrics, testing::Not(HasSubstr(unknown)));
}

TEST(StatusJson, TheConnectionsOfAllInstancesAddUp) {
  using sinks::database::DatabaseStatus;
  const base::WorkerStatus instances[] = {
      {.details = std::make_shared<DatabaseStatus>(2)}, {}, {.details = std::make_shared<DatabaseStatus>(3)}};
  EXPECT_EQ(worst_of(instances).details_as<DatabaseStatus>()->connections, 5);
}

}  // namespace
}  // namespace app
