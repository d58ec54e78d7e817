#include <thread>

#include "base/tasks/worker.h"
#include "tests/cluster/shop_cluster.h"
#include "tests/support/crossings.h"

namespace rig {
namespace {

using base::Json;

/// Alerts on a table whose old rows only the row store has.
class Standby : public ShopCluster {
 protected:
  void SetUp() override {
    shop(R"(create table public.stock (id int primary key, stock int, version int default 0);
      insert into public.stock select n, n % 20 from generate_series(1, 2000) n)");
    crossings.emplace(shop, "public.stock");
  }

  void deploy(const std::string& source_keys = {}) {
    start_all(cluster);
    const base::Finished applied = apply(cluster[1], fmt::format(R"(
sources:
  shop: {{postgres: "${{SHOP_URL}}", tables: [public.stock]{}}}
sinks:
  low: {{from: shop.public.stock, becomes: stock < 10, resolved: true, webhook: "${{SHIPPING_URL}}"}}
)",
                                                                 source_keys));
    ASSERT_EQ(applied.status, 0) << applied.errors;
    await_rest();
  }

  /// Until all nodes are back, and those without the source have current row stores.
  void await_rest() {
    ASSERT_TRUE(eventually([&] { return std::ranges::all_of(cluster.nodes, &Node::is_ready); }, kWaitTimeout));
    cluster.await("every replica to be in sync",
                  [](const Json& view) { return view["partitions"]["under_replicated"].integer() == 0; });
    for (const Node& node : cluster.nodes) {
      await_streaming(node);
      ASSERT_TRUE(eventually([&] { return node.status_of("shop")["standbys"].items().size() == 2; }, kWaitTimeout));
    }
  }

  void trade(const std::stop_token& stop) const {
    support::Database till(shop.url());
    while (base::sleep_for(stop, base::Millis(10))) {
      till(
          "update public.stock set stock = (random() * 20)::int, version = version + 1 where id in (select (random() * "
          "2000)::int from generate_series(1, 3))");
    }
  }

  Node& holder() { return cluster[static_cast<int>(cluster[1].status_of("shop")["nodes"].items().at(0).integer())]; }

  /// Ends the node, and starts it again once alerts have gone on without it.
  void restart(Node& node, int signal) {
    ASSERT_TRUE(eventually([&] { return shipping.request_count() > 0; }));
    const size_t before = shipping.request_count();
    node.end(signal);
    await_streaming(cluster[node.id % 3 + 1], node.id);
    const size_t moved = shipping.request_count();
    ASSERT_TRUE(eventually([&] { return shipping.request_count() > moved + 50; }, kWaitTimeout));
    const std::vector<support::Endpoint::Request> requests = shipping.requests();
    base::Instant::duration pause{};
    for (size_t at = before; at < requests.size(); ++at)
      pause = std::max(pause, requests[at].arrived - requests[at - 1].arrived);
    fmt::print("{} of node {}: alerts paused for {} ms\n", signal == SIGKILL ? "Kill" : "Stop", node.id,
               std::chrono::duration_cast<base::Millis>(pause).count());
    start(node);
    await_rest();
  }

  void expect_exact_alerts() {
    std::string difference;
    EXPECT_TRUE(eventually([&] { return (difference = crossings->difference(shipping)).empty(); })) << difference;
    EXPECT_GT(crossings->count(), 50);
    EXPECT_EQ(cluster[1].status_of("low")["gaps"].dump(), "[]");
  }

  LocalCluster cluster{3};
  std::optional<support::Crossings> crossings;
};

TEST_F(Standby, AlertsAreExactThroughTenKillsAndARollingRestart) {
  ASSERT_NO_FATAL_FAILURE(deploy());
  {
    const std::jthread load([this](const std::stop_token& stop) { trade(stop); });
    for (int kill = 0; kill < 10; ++kill) ASSERT_NO_FATAL_FAILURE(restart(holder(), SIGKILL));
    for (Node& node : cluster.nodes) ASSERT_NO_FATAL_FAILURE(restart(node, SIGTERM));
  }
  expect_exact_alerts();
}

TEST_F(Standby, ItAsksForTheRowsThatTheLogDoesNotHave) {
  ASSERT_NO_FATAL_FAILURE(deploy(", snapshot: never"));
  {
    const std::jthread load([this](const std::stop_token& stop) { trade(stop); });
    ASSERT_NO_FATAL_FAILURE(restart(holder(), SIGKILL));
  }
  expect_exact_alerts();
}

TEST_F(Standby, ItKeepsItsRowsFromAvro) {
  ASSERT_NO_FATAL_FAILURE(deploy(", encoding: avro"));
  {
    const std::jthread load([this](const std::stop_token& stop) { trade(stop); });
    ASSERT_NO_FATAL_FAILURE(restart(holder(), SIGKILL));
  }
  expect_exact_alerts();
}

}  // namespace
}  // namespace rig
