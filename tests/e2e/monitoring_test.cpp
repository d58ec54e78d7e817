#include <regex>
#include <thread>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/support/checkout.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using base::Json;
using testing::AllOf;

class Monitoring : public Rig {
 protected:
  void SetUp() override {
    source("create table orders (id int primary key); insert into orders values (0)");
    more_sinks =
        fmt::format("  payment: {{from: shop.public.orders, max_backoff: 100ms, webhook: '{}'}}\n", payment.url());
    start();
  }

  /// The value of a series, or -1.
  double metric(const std::string& series) {
    const std::string text = node.get("/metrics").second;
    const size_t at = text.find("\nwaltide_" + series + " ");
    return at == std::string::npos ? -1 : std::stod(text.substr(text.find(' ', at)));
  }

  const std::string of_payment = R"({pipeline="store",sink="payment"})";
  const std::string of_replica = R"({pipeline="store",sink="replica"})";
  const std::string of_shop = R"({pipeline="store",source="shop"})";
  support::Endpoint payment;
};

TEST_F(Monitoring, MetricsPassPromtoolAndCountWhatHappened) {
  sync();
  payment.answer(200, base::Millis(300));
  source("insert into orders select generate_series(1, 5)");
  // Copied rows have no commit to be late after.
  EXPECT_TRUE(eventually([&] { return metric("sink_delivery_delay_seconds_count" + of_replica) == 6; }));
  ASSERT_TRUE(eventually([&] { return metric("sink_delivery_delay_seconds_count" + of_payment) == 5; }));
  EXPECT_EQ(metric(R"(sink_delivery_delay_seconds_bucket{pipeline="store",sink="payment",le="0.25"})"), 0);
  EXPECT_EQ(metric(R"(sink_delivery_delay_seconds_bucket{pipeline="store",sink="payment",le="300"})"), 5);
  EXPECT_GE(metric("sink_delivery_delay_seconds_sum" + of_payment), 1.5);
  EXPECT_TRUE(eventually([&] { return metric("source_events_total" + of_shop) == 7; }));
  EXPECT_EQ(metric("sink_events_total" + of_replica), 7);
  EXPECT_EQ(metric(R"(source_state{pipeline="store",source="shop",state="streaming"})"), 1);
  EXPECT_EQ(metric("controller_is_leader"), 1);
  EXPECT_EQ(metric("cluster_under_replicated_partitions"), 0);
  for (const char* name : {"broker_leaders", "broker_connections", "broker_requests_total",
                           "broker_received_bytes_total", "broker_sent_bytes_total", "disk_free_bytes"}) {
    EXPECT_GT(metric(name), 0) << name;
  }

  ASSERT_TRUE(eventually([&] { return metric("source_wal_held_bytes" + of_shop) >= 0; }));
  const std::string text = node.get("/metrics").second;
  const base::Finished checked = must(base::run_command({{"promtool", "check", "metrics"}}, text));
  EXPECT_EQ(checked.status, 0) << checked.errors;
  const std::string rules = must(base::read_file(support::source_path("examples/monitoring/alerts.yml")));
  const std::string manual = must(base::read_file(support::source_path("docs/operate/monitoring.md")));
  const std::regex name("waltide_[a-z_]+");
  for (std::sregex_iterator used(rules.begin(), rules.end(), name), end; used != end; ++used) {
    EXPECT_THAT(text, HasSubstr("# TYPE " + used->str() + " "));
  }
  for (const std::string_view line : base::split(text, '\n')) {
    if (!line.starts_with("# TYPE waltide_")) continue;
    EXPECT_THAT(manual, HasSubstr(fmt::format("`{}`", base::split(line, ' ')[2].substr(std::size("waltide")))));
  }
}

TEST_F(Monitoring, StatusAndHistoryFollowASinkThroughItsTrouble) {
  payment.answer(503);
  source("insert into orders values (1), (2)");
  const Json failing = node.await_state("payment", "retrying");
  EXPECT_EQ(failing["target"].text(), "webhook");
  EXPECT_EQ(failing["nodes"].dump(), node.has_own_broker() ? "[1]" : "[]");
  EXPECT_EQ(failing["from"].dump(), R"(["shop.public.orders"])");
  EXPECT_THAT(failing["message"].text(), HasSubstr("503"));
  EXPECT_EQ(metric("sink_healthy" + of_payment), 0);
  const auto has_point = [&](const std::string& name, const std::function<bool(const Json&)>& fits) {
    const Json history = must(Json::parse(node.get("/v1/history?name=" + name).second));
    return std::ranges::any_of(history["points"].items(), fits);
  };
  EXPECT_TRUE(eventually([&] {
    return has_point("store.payment", [](const Json& point) { return point["lag_events"].integer() == 2; });
  }));
  EXPECT_TRUE(eventually(
      [&] { return has_point("shop", [](const Json& point) { return std::stod(point["rate"].text()) > 0; }); }));
  const Json orders = node.status_of("shop")["tables"].items().at(1);
  EXPECT_EQ(orders["name"].text(), "public.orders");
  EXPECT_EQ(orders["lag_events"].integer(), 2);
  EXPECT_EQ(node.get("/v1/history?name=paymnt").first, 400);

  payment.answer(200);
  const Json recovered = node.await_state("payment", "streaming");
  EXPECT_TRUE(recovered["error"].is_null());
  EXPECT_THAT(recovered["recent_errors"].items().at(0)["message"].text(), HasSubstr("503"));
  EXPECT_THAT(support::run_waltide({"status", "--server", node.server()}).output,
              AllOf(HasSubstr("sink payment: last error, at 2"), HasSubstr("of WAL held")));
}

TEST_F(Monitoring, APausedSourceStillTellsHowMuchWalItsSlotHolds) {
  ASSERT_EQ(support::run_waltide({"pause", "shop", "--server", node.server()}).status, 0);
  source("select pg_logical_emit_message(true, 'filler', repeat('x', 5000000))");
  EXPECT_TRUE(eventually([&] { return metric("source_wal_held_bytes" + of_shop) > 5e6; }));
}

TEST_F(Monitoring, ASourceTellsWhichTableIsBusyAndThatItHasCaughtUp) {
  ASSERT_EQ(support::run_waltide({"pause", "shop", "--server", node.server()}).status, 0);
  source("insert into orders select generate_series(1, 50)");
  const std::jthread resumer([&] { support::run_waltide({"resume", "shop", "--server", node.server()}); });
  double busiest = 0;
  const auto number = [](const Json& json) { return base::parse_number<double>(json.text()).value_or(0); };
  EXPECT_TRUE(eventually([&] {
    const Json shop = node.status_of("shop");
    for (const Json& table : shop["tables"].items()) busiest = std::max(busiest, number(table["rate"]));
    return busiest > 0 && shop["lag_seconds"] == Json(0);
  })) << busiest;
}

TEST(AlertRules, FireWhenTheyShould) {
  const auto expect_pass = [](const char* verb, const char* what, const std::string& file) {
    const base::Finished done =
        must(base::run_command({{"promtool", verb, what, support::source_path("examples/monitoring/" + file)}}));
    EXPECT_EQ(done.status, 0) << done.output << done.errors;
  };
  expect_pass("check", "config", "prometheus.yml");
  expect_pass("test", "rules", "alerts_test.yml");
}

TEST_F(Monitoring, ASinkThatItsTargetKeepsWaitingFailsHealth) {
  sync();
  Database locker(target.url());
  locker("begin; lock table orders");
  source("insert into orders values (1)");
  EXPECT_THAT(node.await_state("replica", "retrying")["error"].text(), HasSubstr("waiting for its target"));
  EXPECT_EQ(node.get("/v1/health").first, 503);
  locker("commit");
  sync();
  node.await_state("replica", "streaming");
  EXPECT_EQ(node.get("/v1/health").first, 200);
}

TEST_F(Monitoring, ARequestWithAMisspeltKeyDoesNothing) {
  const auto post = [&](const std::string& path, const std::string& body) {
    return must(base::run_command({{"curl", "--silent", "--json", body, node.server() + path}})).output;
  };
  EXPECT_THAT(post("/v1/resync", R"({"name": "shop", "table": ["orders"]})"), HasSubstr("did you mean 'tables'?"));
  EXPECT_THAT(post("/v1/dead/drop", R"({"name": "payment", "id": "a"})"), HasSubstr("did you mean 'ids'?"));
  EXPECT_THAT(post("/v1/apply", R"({"text": "", "dry_run": "true"})"), HasSubstr("'dry_run' must be true or false"));
  EXPECT_THAT(post("/v1/cluster/accept-loss", R"({"node": 1, "topics": "a"})"), HasSubstr("did you mean 'topic'?"));
}

}  // namespace
}  // namespace e2e
