#include "broker/protocol/cluster_messages.h"
#include "tests/broker/wire_client.h"
#include "tests/cluster/shop_cluster.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

class RollingUpgrade : public rig::ShopCluster {
 protected:
  void restart(rig::Node& node, const std::string& program) {
    ASSERT_EQ(node.end(), 0);
    node.program = program;
    start_all(cluster);
    cluster.await_rest();
  }

  static broker::ErrorCode find_transaction_coordinator(const rig::Node& node) {
    using broker::FindCoordinatorRequest;
    return broker::WireClient(rig::must(base::Address::parse(node.brokers())))
        .call(FindCoordinatorRequest{"x", FindCoordinatorRequest::KeyType::kTransaction}, 3)
        .error;
  }

  [[nodiscard]] std::string kcat(Words arguments, std::string_view input = {}) const {
    arguments.insert(arguments.begin(), {"kcat", "-b", cluster.brokers().brokers, "-t", "books"});
    const base::Finished finished = rig::must(base::run_command({arguments}, input));
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return finished.output;
  }

  const std::string previous = peer_folder("previous") / "waltide";
  rig::LocalCluster cluster{3};
};

TEST_F(RollingUpgrade, LosesNothingAndTurnsTransactionsOnAtItsEnd) {
  for (rig::Node& node : cluster.nodes) node.program = previous;
  start_all(cluster);
  cluster.await_rest();
  const base::Finished applied = rig::must(
      base::run_command({{previous, "apply", cluster[1].write_pipeline(kPipeline), "--server", cluster[1].server()}}));
  ASSERT_EQ(applied.status, 0) << applied.errors;
  cluster.create_topic({"books", 1});
  cluster.create_topic({"traffic", 6});
  rig::Traffic traffic(cluster.brokers(), {});
  // An order from before the source's slot would be a copied row, which hooks do not get.
  await_streaming(cluster[1]);
  order_and_await();

  // Until the last node is upgraded, the others must say and store nothing that it cannot read.
  for (const int id : {1, 2}) {
    restart(cluster[id], support::waltide_program());
    traffic.await_progress();
    EXPECT_EQ(find_transaction_coordinator(cluster[id]), broker::ErrorCode::kCoordinatorNotAvailable);
    shop("insert into public.orders (customer_id, total) values (1, 9)");
  }
  restart(cluster[3], previous);
  traffic.await_progress();
  restart(cluster[3], support::waltide_program());
  traffic.await_progress();
  traffic.finish();
  EXPECT_EQ(traffic.failed_writes(), 0);

  await_streaming(cluster[3]);
  order_and_await();
  const std::string count = "select count(*) from public.orders";
  EXPECT_EQ(replica.value(count), shop.value(count));
  EXPECT_EQ(kcat({"-P", "-X", "transactional.id=x"}, "kept\n"), "");
  EXPECT_TRUE(rig::eventually([&] { return kcat({"-C", "-e"}) == "kept\n"; }));

  ASSERT_EQ(cluster[3].end(), 0);
  cluster[3].program = previous;
  start(cluster[3]);
  EXPECT_TRUE(rig::eventually([&] { return cluster[3].log().contains("newer Waltide"); })) << cluster[3].log();
}

}  // namespace
}  // namespace interop
