#include <gmock/gmock.h>

#include "app/api/health_routes.h"
#include "app/api/metrics.h"
#include "app/cli/pipeline/status_text.h"
#include "app/runtime/status/end_to_end_lag.h"
#include "app/runtime/status/health_rules.h"
#include "sinks/hook/status.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using base::WorkerState;
using connectors::SourceStatus;
using sinks::hook::HookStatus;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// A source and a hook that have both caught up.
class HealthRules : public testing::Test {
 protected:
  HealthRules() {
    source.pipeline = sink.pipeline = "store";
    source.name = "shop";
    source.worker.tables = {{.name = "public.orders", .state = WorkerState::kStreaming, .topic = "shop.orders"},
                            {.name = "public.notes", .state = WorkerState::kStreaming, .topic = "shop.notes"}};
    set_source_lag(0);
    sink.name = "payment";
    sink.target = "webhook";
    sink.sources = {"shop"};
    sink.topics = {"shop.orders"};
    source.worker.state = sink.worker.state = WorkerState::kStreaming;
    set_backlog(0, 0);
  }

  void set_source_lag(std::optional<double> seconds) {
    source.worker.update_details<SourceStatus>([&](SourceStatus& details) { details.lag_seconds = seconds; });
  }

  void set_backlog(int64_t events, double seconds) {
    sink.lag_events = events;
    sink.lag_seconds = seconds;
  }

  void add_gap() {
    sink.worker.update_details<HookStatus>(
        [](HookStatus& hook) { hook.gaps = {{.text = "events of orders", .id = "g"}}; });
  }

  /// Also checks that the probe, the metrics and the command agree with the judgement.
  ClusterStatus judged(std::vector<Problem> of_cluster = {}) const {
    ClusterStatus status{{source}, {sink}};
    add_source_lags(status);
    judge_health(status, std::move(of_cluster));
    const HealthLevel level = status.health.level;
    const HttpServer::Reply probe = health_reply(status);
    EXPECT_EQ(probe.status, level == HealthLevel::kCritical ? 503 : 200);
    EXPECT_THAT(probe.body, testing::StartsWith(level < HealthLevel::kUnknown ? "ok" : std::string(level_name(level))));
    EXPECT_THAT(metrics_text({.status = status}),
                HasSubstr(fmt::format("\nwaltide_health{{level=\"{}\"}} 1", level_name(level))));
    EXPECT_THAT(status_overview(ClusterStatus::from_json(status.to_json()), false),
                testing::EndsWith(fmt::format("Health: {} ({})", status.health.label, level_name(level))));
    return status;
  }

  /// The sink's level and label.
  [[nodiscard]] std::string verdict() const {
    const Health health = judged().sinks[0].health;
    return fmt::format("{}: {}", level_name(health.level), health.label);
  }

  [[nodiscard]] std::vector<std::string> kinds() const {
    const std::vector<Problem> problems = judged().sinks[0].health.problems;
    std::vector<std::string> all(problems.size());
    std::ranges::transform(problems, all.begin(), &Problem::kind);
    return all;
  }

  SourceEntry source;
  SinkEntry sink;
};

TEST_F(HealthRules, AllIsWellOnlyWhenNothingIsWrong) {
  EXPECT_EQ(verdict(), "ok: streaming");
  EXPECT_EQ(judged().health.label, "Healthy");
  sink.dead_letters = 2;
  EXPECT_EQ(verdict(), "warning: 2 dead letters");
  EXPECT_EQ(judged().health.label, "1 needs attention");
}

TEST_F(HealthRules, ASinkIsMarkedWhenFarBehindOrLosingGround) {
  set_backlog(3000, 20);
  EXPECT_EQ(verdict(), "ok: streaming");
  sink.is_losing_ground = true;
  EXPECT_EQ(verdict(), "warning: 20 s behind");
  set_backlog(3000, 360);
  sink.worker.delays = {base::transient("its limit holds it").fix("raise it").error()};
  EXPECT_EQ(verdict(), "critical: 6 min behind");
  EXPECT_EQ(health_reply(judged()).body,
            "critical: sink payment: it is 6 min behind, and losing ground: its limit holds it. Fix: raise it\n");
  sink.is_losing_ground = false;
  EXPECT_EQ(verdict(), "warning: 6 min behind");
  sink.is_paused = true;
  EXPECT_EQ(verdict(), "idle: paused");
}

TEST_F(HealthRules, TheWaitOfABatchIsNoFault) {
  set_backlog(5, 100);
  sink.is_losing_ground = true;
  sink.worker.update_details<HookStatus>([](HookStatus& hook) { hook.batch_wait_seconds = 120; });
  EXPECT_EQ(verdict(), "ok: streaming");
}

TEST_F(HealthRules, ASinkIsAsFarBehindAsItsSource) {
  set_source_lag(90);
  source.worker.delays = {base::transient("it reads a large transaction").error()};
  EXPECT_EQ(judged().sinks[0].lag_seconds, 90);
  EXPECT_THAT(status_detail(judged().sinks[0]), AllOf(HasSubstr("source shop: it reads"), Not(HasSubstr("caught up"))));
  EXPECT_EQ(verdict(), "warning: 90 s behind");
}

TEST_F(HealthRules, ASinkWhoseSourceDoesNotRunHasNoLagFigure) {
  source.is_paused = true;
  EXPECT_EQ(verdict(), "idle: waiting for shop");
  EXPECT_EQ(judged().sinks[0].lag_seconds, std::nullopt);
  EXPECT_EQ(source.state_name(source.worker.tables[0]), "paused");

  source.is_paused = false;
  source.worker.state = WorkerState::kRetrying;
  source.worker.error = base::transient("no connection").error();
  EXPECT_EQ(verdict(), "warning: waiting for shop");
  EXPECT_EQ(source.state_name(source.worker.tables[0]), "retrying");
  set_backlog(4, 7);
  EXPECT_EQ(judged().sinks[0].lag_seconds, 7);
}

TEST_F(HealthRules, ASinkCopiesOnlyWhileRowsCanCome) {
  sink.worker.state = source.worker.state = WorkerState::kCopying;
  EXPECT_EQ(verdict(), "busy: copying");
  source.worker.state = WorkerState::kPreparing;
  EXPECT_EQ(verdict(), "busy: preparing");
  EXPECT_THAT(status_detail(judged().sinks[0]), Not(HasSubstr("caught up")));
  source.is_paused = true;
  EXPECT_EQ(verdict(), "idle: waiting for shop");
  EXPECT_EQ(judged().health.label, "1 paused");
  set_backlog(500, 2);
  EXPECT_EQ(verdict(), "busy: copying");
}

TEST_F(HealthRules, AHookThatAGapHasStoppedSaysSoOnce) {
  add_gap();
  set_backlog(9, 400);
  sink.worker.state = WorkerState::kFailed;
  sink.worker.update_details<HookStatus>([](HookStatus& hook) { hook.is_stopped_by_gap = true; });
  EXPECT_THAT(kinds(), ElementsAre("gap"));
  EXPECT_THAT(health_reply(judged()).body, HasSubstr("it sends nothing until"));
}

TEST_F(HealthRules, OnlyAFailedTableThatItReadsHoldsASinkUp) {
  source.worker.tables[1].error = base::fail("no key").error();
  EXPECT_EQ(verdict(), "ok: streaming");
  EXPECT_EQ(judged().sources[0].health.label, "1 table failed");
  source.worker.tables[0].error = base::fail("no right").error();
  EXPECT_EQ(verdict(), "warning: waiting for shop");
}

TEST_F(HealthRules, WhatCannotBeMeasuredIsUnknown) {
  set_source_lag(std::nullopt);
  EXPECT_EQ(verdict(), "unknown: lag unknown");
  set_source_lag(0);
  sink.sources = {"elsewhere"};
  EXPECT_EQ(verdict(), "unknown: lag unknown");
  sink.sources = {};
  EXPECT_EQ(verdict(), "ok: streaming");
  sink.lag_events.reset();
  sink.lag_seconds.reset();
  sink.why_unmeasured = "partition 2 has no leader";
  EXPECT_THAT(health_reply(judged()).body, HasSubstr("its lag is not known: partition 2 has no leader"));
}

TEST_F(HealthRules, AGapOutlastsAPauseAndStandsBesideAnotherError) {
  add_gap();
  sink.worker.error = base::fail("there is a gap").error();
  EXPECT_EQ(verdict(), "critical: has a gap");
  EXPECT_THAT(kinds(), ElementsAre("gap"));
  sink.worker.state = WorkerState::kRetrying;
  sink.worker.error = base::transient("the endpoint answered 500").error();
  EXPECT_THAT(kinds(), ElementsAre("retrying", "gap"));
  EXPECT_EQ(judged().sinks[0].health.problems[0].fix, "");
  sink.is_paused = true;
  EXPECT_EQ(verdict(), "critical: has a gap");
}

TEST_F(HealthRules, ANodeWithoutAControllerLeaderClaimsNothingOfTheCluster) {
  const auto problems = [](const char* text) { return cluster_problems(support::must(base::Json::parse(text))); };
  EXPECT_THAT(problems(R"({"leader": 1, "partitions": {"offline": 0}, "nodes": [{"state": "live"}]})"), ElementsAre());
  EXPECT_EQ(judged(problems(R"({"leader": 1, "partitions": {"under_replicated": 3}})")).health.label,
            "Cluster degraded");
  const Health health = judged(problems(R"({"leader": null, "partitions": {"under_replicated": 3}})")).health;
  EXPECT_EQ(health.level, HealthLevel::kCritical);
  EXPECT_EQ(health.problems.size(), 1);
}

TEST(LagTrend, OnlyALagThatKeepsGrowingLosesGround) {
  const auto loses_ground = [](int seconds, const auto& lag_at) {
    std::vector<LagSample> earlier;
    for (int at = 0; at < seconds; at += 2) earlier.push_back({at * int64_t{1000}, lag_at(at)});
    return is_losing_ground(earlier, {seconds * int64_t{1000}, lag_at(seconds)});
  };
  EXPECT_TRUE(loses_ground(16, [](int at) { return at; }));
  EXPECT_TRUE(loses_ground(800, [](int at) { return at / 2; }));
  EXPECT_FALSE(loses_ground(2, [](int at) { return at + 100; }));
  EXPECT_FALSE(loses_ground(800, [](int at) { return 400 + (at % 7) * 3; }));
  EXPECT_FALSE(loses_ground(420, [](int at) { return at < 400 ? at : 400 - 5 * (at - 400); }));
}

TEST(LagTrend, NeitherAReplayNorAPauseNorABurstThatDrainsIsLostGround) {
  const auto loses_ground = [](int seconds, const auto& sample_at) {
    std::vector<LagSample> samples;
    for (int at = 0; at <= seconds; at += 2) {
      samples.push_back(sample_at(at));
      samples.back().time_ms = at * int64_t{1000};
    }
    return is_losing_ground({samples.begin(), samples.end() - 1}, samples.back());
  };
  const auto replayed = [](int at) { return LagSample{.seconds = at < 400 ? 0 : at}; };
  EXPECT_FALSE(loses_ground(420, replayed));
  EXPECT_TRUE(loses_ground(600, replayed));
  const auto resumed = [](int at) { return LagSample{.seconds = at, .is_paused = at < 400}; };
  EXPECT_FALSE(loses_ground(420, resumed));
  EXPECT_TRUE(loses_ground(600, resumed));
  EXPECT_FALSE(loses_ground(20, [](int at) { return LagSample{.seconds = at, .events = 300 - 10 * at}; }));
  EXPECT_TRUE(loses_ground(20, [](int at) { return LagSample{.seconds = at, .events = 3000 - at}; }));
}

}  // namespace
}  // namespace app
