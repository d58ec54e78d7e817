#include "base/text/text.h"
#include "tests/cluster/shop_cluster.h"

namespace rig {
namespace {

using base::Json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Pipelines : public ShopCluster {
 protected:
  static std::string succeed(const base::Finished& done) {
    EXPECT_EQ(done.status, 0) << done.errors;
    return done.output;
  }
};

TEST_F(Pipelines, AnyNodeAnswersAndSteersAndOnlyFitWorkersWork) {
  LocalCluster cluster(1);
  const Words join = {"--join", cluster[1].cluster_address.text()};
  const auto with_roles = [&](const char* roles) { return Words{join[0], join[1], "--roles", roles}; };
  cluster[1].flags = {"--roles", "broker,controller"};
  for (int more = 0; more < 3; ++more) cluster.add(with_roles("worker"));
  // Nodes 1 and 4 lack the variables.
  for (const int id : {2, 3}) start(cluster[id]);
  cluster.start();

  const base::Finished unset = apply(cluster[1], kPipeline);
  EXPECT_EQ(unset.status, 2);
  EXPECT_THAT(unset.errors,
              AllOf(HasSubstr("store.yaml:4"), HasSubstr("SHOP_URL is not set"), HasSubstr("each worker")));
  EXPECT_THAT(succeed(apply(cluster[2], kPipeline)), HasSubstr("Applied."));
  for (const Node& node : cluster.nodes) await_streaming(node);
  ASSERT_TRUE(eventually([&] { return cluster[1].status_of("payment")["nodes"].dump() == "[2,3]"; }));
  EXPECT_THAT(cluster[1].status_of("shop")["warnings"].dump(), HasSubstr("node 4 cannot run it"));
  EXPECT_EQ(cluster[4].status_of("shop")["tables"].items().at(0)["topic"].text(), "shop.public.customers");
  order_and_await();

  succeed(command(cluster[1], {"pause", "payment"}));
  EXPECT_EQ(cluster[1].status_of("payment")["state"].text(), "paused");
  const size_t delivered = payment.request_count();
  shop("insert into public.orders (customer_id, total) values (1, 4.5)");
  for (const int id : {2, 3}) EXPECT_EQ(cluster[id].end(), 0);
  ASSERT_TRUE(eventually([&] { return cluster[1].get("/v1/health").first == 503; }));
  EXPECT_THAT(cluster[1].get("/v1/health").second, HasSubstr("node 4 cannot run it: store.yaml:4"));

  start(cluster[3]);
  cluster[1].await_state("shop", "streaming");
  ASSERT_TRUE(eventually([&] { return cluster[3].status_of("payment")["lag_events"].integer() == 1; }));
  EXPECT_EQ(cluster[3].status_of("payment")["state"].text(), "paused");
  EXPECT_EQ(payment.request_count(), delivered);
  succeed(command(cluster[4], {"resume", "store.payment"}));
  ASSERT_TRUE(eventually([&] { return cluster[4].status_of("payment")["lag_events"] == Json(0); }));
  EXPECT_THAT(succeed(command(cluster[1], {"replay", "payment", "--since", "start"})), HasSubstr("up to 2 events"));
  EXPECT_TRUE(eventually([&] { return payment.request_count() >= delivered + 3; }));

  // Neither topic holds what the variables stand for.
  for (const char* topic : {"_waltide.control", "_waltide.workers"}) {
    const std::string records =
        succeed(must(base::run_command({{"kcat", "-C", "-e", "-q", "-b", cluster[1].brokers(), "-t", topic}})));
    EXPECT_THAT(records,
                AllOf(HasSubstr("payment"), Not(HasSubstr(shop.url().substr(22, 24))), Not(HasSubstr(payment.url()))));
  }
}

TEST_F(Pipelines, OneThatBeganUnderRunGrowsIntoAClusterWithNoRestartAndNoCopy) {
  LocalCluster cluster(0);
  Node& first = cluster.add({});
  for (int more = 0; more < 2; ++more) cluster.add({"--join", first.cluster_address.text()});
  first.launch({"run", first.write_pipeline(kPipeline), "--cluster-listen", first.cluster_listen.text()}, variables);
  await_streaming(first);
  start_all(cluster);
  succeed(first.command({"rebalance", "--replicas", "3"}));
  await_streaming(cluster[3]);
  order_and_await();
  EXPECT_EQ(cluster[2].status_of("payment")["nodes"].dump(), "[1]");

  // Leaving a sink out would stop it.
  const std::string without_payment = kPipeline.substr(0, kPipeline.find("  payment:"));
  EXPECT_THAT(apply(cluster[2], without_payment).errors, HasSubstr("would remove payment"));
  succeed(apply(cluster[2], kPipeline));
  ASSERT_TRUE(eventually([&] { return cluster[2].status_of("payment")["nodes"].dump() == "[1,2,3]"; }));
  EXPECT_EQ(cluster[2].status_of("shop")["nodes"].dump(), "[1]");
  EXPECT_THAT(first.log(), AllOf(Not(HasSubstr("source shop: leaving")), Not(HasSubstr("restarting"))));
  order_and_await();

  cluster.await_rest();
  EXPECT_EQ(first.end(), 0);
  EXPECT_THAT(first.log(), Not(HasSubstr("waltide drop")));
  await_streaming(cluster[2], 1);
  order_and_await();
  EXPECT_EQ(support::difference(shop, replica), "");
  const std::string products = succeed(
      must(base::run_command({{"kcat", "-C", "-e", "-q", "-b", cluster[2].brokers(), "-t", "shop.public.products"}})));
  EXPECT_THAT(base::split(base::trim(products), '\n'),
              AllOf(testing::SizeIs(3), testing::Each(HasSubstr(R"("op":"r")"))));
}

}  // namespace
}  // namespace rig
