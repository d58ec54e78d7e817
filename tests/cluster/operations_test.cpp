#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/support/clients.h"

namespace rig {
namespace {

using base::Json;
using testing::AllOf;
using testing::HasSubstr;

void expect_failure(const base::Finished& run, int status, const std::string& text) {
  EXPECT_EQ(run.status, status) << run.errors;
  EXPECT_THAT(run.errors, HasSubstr(text));
}

base::Finished serve_to_its_end(const Node& node, Words flags) {
  flags.insert(flags.begin(), {"serve", "--cluster-listen", node.cluster_listen.text()});
  return support::run_waltide(node.with_flags(flags));
}

TEST(Growth, OneNodeBecomesThreeUnderLoad) {
  LocalCluster cluster(0);
  Node& first = cluster.add({});
  Node& second = cluster.add({"--join", first.cluster_address.text()});
  // Any node will do to join through.
  cluster.add({"--join", second.cluster_address.text()});
  first.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return first.is_ready(); }));
  cluster.create_topic({"traffic", 6, -1, {{"min.insync.replicas", "1"}}});
  Traffic traffic(cluster.brokers(), {.record_bytes = 1000, .producer = {{"compression.type", "none"}}});
  ASSERT_TRUE(eventually([&] { return traffic.acknowledged() > 1000; }));
  ASSERT_EQ(first.end(), 0);
  first.start();
  second.start();
  EXPECT_THAT(cluster
                  .await("two voters",
                         [](const Json& view) {
                           return view["voters"].items().size() == 2 && entry_of(view, 2)["roles"].items().size() == 2;
                         })["warnings"]
                  .dump(),
              AllOf(HasSubstr("2 voters are an even number"), HasSubstr("Fewer than 2 replicas")));
  cluster.start();
  EXPECT_EQ(first.command({"add-voter", "3"}).status, 0);

  const base::Finished raised = cluster[3].command({"rebalance", "--replicas", "3", "--throttle", "600kB"});
  EXPECT_EQ(raised.status, 0) << raised.errors;
  EXPECT_THAT(raised.errors,
              testing::ContainsRegex("partitions moving, [1-9][0-9.]* [kKM]B to copy at up to 600 kB/s"));
  const auto admin = support::rdkafka_client(cluster.brokers());
  for (const auto& [name, topic] : must(admin.topics())) EXPECT_EQ(topic.replicas, 3) << name;
  const Json view = cluster.await_rest();
  EXPECT_EQ(view["warnings"].dump(), "[]");
  EXPECT_THAT(entry_of(view, 1)["leaders"].integer(), testing::AnyOf(7, 8));

  first.end(SIGKILL);
  traffic.finish();
  EXPECT_EQ(traffic.failed_writes(), 0);
  expect_failure(support::run_waltide(first.with_flags({"serve"})), 1, "belongs to a node of a cluster");
}

TEST(Operations, ANodeIsReplacedUnderLoad) {
  LocalCluster cluster(3);
  cluster.start();
  cluster.create_topic({"traffic", 6});
  Traffic traffic(cluster.brokers(), {});
  traffic.await_progress();
  expect_failure(cluster[1].command({"decommission", "3"}), 1, "has 3 replicas, and 2 brokers would be left");
  cluster.add({"--join", cluster[1].cluster_address.text()});
  cluster.start();
  ASSERT_EQ(cluster[4].command({"add-voter", "4"}).status, 0);
  ASSERT_EQ(cluster[4].command({"rebalance"}).status, 0);
  for (const Json view = cluster.await_rest(); const Json& node : view["nodes"].items()) {
    EXPECT_THAT(node["replicas"].integer(), testing::AnyOf(17, 18));
    EXPECT_THAT(node["leaders"].integer(), testing::AnyOf(5, 6));
  }

  const int leader = cluster.leader();
  const std::string name = std::to_string(leader);
  EXPECT_EQ(cluster[4].command({"remove-voter", name}).status, 0);
  EXPECT_EQ(entry_of(cluster[4].view(), leader)["quorum"].text(), "observer");
  EXPECT_THAT(cluster[4].command({"add-voter", name}).output, HasSubstr("4 voters are an even number"));

  const base::Finished gone = cluster[leader].command({"decommission", name});
  EXPECT_THAT(gone.output, HasSubstr("is decommissioned")) << gone.errors;
  EXPECT_EQ(cluster[leader].end(0), 0);
  const Json view = cluster.await_rest();
  EXPECT_EQ(view["voters"].items().size(), 3);
  EXPECT_EQ(entry_of(view, leader)["replicas"].integer(), 0);
  traffic.finish();
  EXPECT_EQ(traffic.failed_writes(), 0);
  expect_failure(serve_to_its_end(cluster[leader], {"--node-id", name, "--voters", cluster.voters()}), 1,
                 "has been decommissioned");
}

TEST(Operations, AWipedOnlyReplicaWaitsUntilItsLossIsAccepted) {
  LocalCluster cluster(1);
  cluster[1].flags.insert(cluster[1].flags.end(), {"--roles", "controller"});
  Node& broker = cluster.add({"--roles", "broker", "--voters", cluster.voters()});
  cluster.start();
  cluster.create_topic({"lonely"});
  broker.end(SIGKILL);
  std::filesystem::remove_all(broker.data_dir());
  cluster.start();
  EXPECT_THAT(broker.command({"status"}).output, AllOf(HasSubstr("1 offline"), HasSubstr("accept-loss")));
  expect_failure(broker.command({"accept-loss", "2"}), 2, "--yes");
  EXPECT_THAT(broker.command({"accept-loss", "2", "--yes"}).output, HasSubstr("0 offline"));
  expect_failure(broker.command({"remove-voter", "1"}), 1, "the only voter");
}

TEST(Membership, AFolderOfAnotherClusterAndANamesakeAreRefused) {
  LocalCluster cluster(1);
  cluster.start();
  const std::string address = cluster[1].cluster_address.text();
  Node stranger;
  stranger.launch({"serve", "--node-id", "2"});
  ASSERT_TRUE(eventually([&] { return stranger.is_ready(); }));
  stranger.end();
  expect_failure(serve_to_its_end(stranger, {"--node-id", "2", "--join", address}), 1, "to another cluster");
  expect_failure(serve_to_its_end(Node(), {"--node-id", "1", "--join", address}), 1, "node id 1 is in use");
  EXPECT_TRUE(cluster[1].is_ready());
  EXPECT_EQ(cluster[1].view()["nodes"].items().size(), 1);
}

TEST(NodeFlags, AreCheckedAgainstEachOther) {
  const Node node;
  const std::string own = node.cluster_listen.text();
  const auto serve = [&](Words flags) {
    flags.insert(flags.begin(), "serve");
    return support::run_waltide(node.with_flags(flags));
  };
  expect_failure(serve({"--voters", own}), 2, "has no node id");
  expect_failure(serve({"--voters", "1@" + own + ",2@" + own}), 2, "repeats an id or an address");
  expect_failure(serve({"--voters", "1@" + own, "--roles", "broker"}), 2, "does not make a controller");
  expect_failure(serve({"--roles", "broker"}), 2, "add --voters or --join");
  expect_failure(serve({"--roles", "boss"}), 2, "'boss' is no role");
  expect_failure(serve({"--join", own}), 2, "add --cluster-listen");
  expect_failure(serve({"--join", own, "--cluster-listen", own}), 2, "names this node itself");
  expect_failure(serve({"--node-id", "-1"}), 2, "is no node id");
}

TEST(NodeFlags, ComeFromTheCommandLineThenTheEnvironmentThenTheFile) {
  Node node;
  const std::string file =
      node.write_pipeline(fmt::format("node_id: 5\nrack: from-file\ndata-dir: {}-unused\nvoters: [7@{}]\n",
                                      node.data_dir(), node.cluster_listen.text()),
                          "node.yaml");
  node.launch({"serve", "--config", file}, {"WALTIDE_NODE_ID=7"});
  ASSERT_TRUE(eventually([&] { return node.is_ready(); }));
  EXPECT_EQ(entry_of(node.view(), 7)["rack"].text(), "from-file");
  EXPECT_EQ(entry_of(node.view(), 7)["cluster_address"].text(), node.cluster_listen.text());
  EXPECT_TRUE(std::filesystem::exists(node.data_dir()));
  expect_failure(support::run_waltide({"serve", "--config", node.write_pipeline("rack: a\nvoter: b\n", "typo.yaml")}),
                 2, "voters");
}

/// `prelude` is shell text that comes first, with the folder of the scripts in $0 and one to write to in $1.
void expect_example_to_start(const std::string& prelude) {
  const char* root = std::getenv("WALTIDE_SOURCE");
  ASSERT_NE(root, nullptr) << "ctest sets WALTIDE_SOURCE to the checkout";
  const base::TempDir folder = must(base::TempDir::create("example"));
  const std::filesystem::path program =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "waltide";
  Words environment = {"WALTIDE=" + program.string()};
  for (const char* name : {"KAFKA", "CLUSTER", "HTTP"}) {
    for (int id = 1; id <= 3; ++id)
      environment.push_back(fmt::format("{}_PORT_{}={}", name, id, must(base::reserve_loopback_address()).port));
  }
  const std::filesystem::path output = folder.path() / "output";
  base::Process script = must(base::Process::start({{"bash", "-ec", prelude + R"(exec "$0/start" "$1/data")",
                                                     std::string(root) + "/examples/cluster", folder.path()},
                                                    environment,
                                                    {},
                                                    output,
                                                    output}));
  const auto printed = [&] { return base::read_file(output).value_or(""); };
  ASSERT_TRUE(eventually([&] { return printed().contains("Ctrl-C"); }, base::Seconds(60))) << printed();
  EXPECT_THAT(printed(), testing::ContainsRegex("3 +broker,controller +live +[a-z]+ +c "));
  script.signal(SIGTERM);
  EXPECT_EQ(script.wait(base::Seconds(30)), 0);
  EXPECT_EQ(printed().contains("--server https://"), !prelude.empty());
}

TEST(Example, StartsThreeNodesWithOneCommand) { expect_example_to_start(""); }

TEST(Example, SecuresThemWithTwoMore) { expect_example_to_start(R"("$0/secure" "$1/keys"; source "$1/keys/env"; )"); }

}  // namespace
}  // namespace rig
