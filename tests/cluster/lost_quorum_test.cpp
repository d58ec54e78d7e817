#include "tests/cluster/shop_cluster.h"

namespace rig {
namespace {

using LostQuorum = ShopCluster;

TEST_F(LostQuorum, TheNodeThatIsLeftSaysSoAndNotThatItsBrokerIsDown) {
  LocalCluster cluster(3);
  start_all(cluster);
  ASSERT_EQ(apply(cluster[1], kPipeline).status, 0);
  await_streaming(cluster[1]);
  Node& survivor = cluster[static_cast<int>(cluster[1].status_of("shop")["nodes"].items().at(0).integer())];
  for (Node& node : cluster.nodes) {
    if (&node != &survivor) node.end(SIGKILL);
  }
  shop("insert into public.orders (customer_id, total) values (1, 4.5)");
  std::string said;
  EXPECT_TRUE(eventually([&] { return (said = survivor.status_of("shop").dump()).contains("has no quorum"); })) << said;
  EXPECT_THAT(said, testing::HasSubstr("waltide cluster status --server 127.0.0.1:"));
  EXPECT_THAT(survivor.log(), testing::Not(testing::HasSubstr("are running")));
}

}  // namespace
}  // namespace rig
