#include <gmock/gmock.h>

#include <fstream>

#include "base/files/whole_file.h"
#include "broker/protocol/admin_messages.h"
#include "broker/protocol/record_messages.h"
#include "tests/broker/batches.h"
#include "tests/broker/wire_client.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/support/clients.h"

namespace rig {
namespace {

using base::Json;
using testing::HasSubstr;

/// The batches of a partition's segments, end to end.
std::string records_on(const Node& node, const std::string& partition) {
  constexpr size_t kHeaderBytes = 16;
  std::set<std::filesystem::path> segments;
  std::error_code changing;
  for (std::filesystem::recursive_directory_iterator entry(node.data_dir() + "/logs", changing), end;
       !changing && entry != end; entry.increment(changing)) {
    const std::filesystem::path& path = entry->path();
    if (path.extension() == ".log" && path.parent_path().filename().string().starts_with(partition + "@"))
      segments.insert(path);
  }
  std::string bytes;
  for (const auto& path : segments) {
    const std::string file = base::read_file(path).value_or("");
    bytes += file.substr(std::min(kHeaderBytes, file.size()));
  }
  return bytes;
}

class ThreeNodes : public testing::Test {
 protected:
  ThreeNodes() {
    cluster.start();
    cluster.create_topic({"traffic", 6});
  }

  void expect_equal_replicas() {
    for (int index = 0; index < 6; ++index) {
      const std::string name = fmt::format("traffic-{}", index);
      EXPECT_TRUE(eventually([&] {
        const std::string first = records_on(cluster[1], name);
        return !first.empty() && records_on(cluster[2], name) == first && records_on(cluster[3], name) == first;
      })) << name;
    }
  }

  LocalCluster cluster{3};
};

TEST_F(ThreeNodes, SpreadEveryTopicOverAllAndServeItThroughAny) {
  const Json view =
      cluster.await("the offsets topic", [](const Json& now) { return now["partitions"]["total"].integer() == 22; });
  EXPECT_EQ(view["voters"].dump(), "[1,2,3]");
  EXPECT_EQ(view["warnings"].dump(), "[]");
  for (const Node& node : cluster.nodes) {
    EXPECT_EQ(entry_of(view, node.id)["replicas"].integer(), 22);
    EXPECT_THAT(entry_of(view, node.id)["leaders"].integer(), testing::AnyOf(7, 8));
    const std::string name = fmt::format("through{}", node.id);
    EXPECT_EQ(support::run_waltide({"topic", "create", name, "--brokers", node.brokers()}).status, 0);
    const auto admin = support::rdkafka_client({cluster[node.id % 3 + 1].brokers()});
    EXPECT_EQ(must(admin.topics()).at(name).replicas, 3);
  }
  EXPECT_THAT(cluster[2].command({"status"}).output, testing::ContainsRegex("3 +broker,controller +live"));
}

TEST_F(ThreeNodes, GoOnWithoutTheirLeaderWhichGetsItsShareBack) {
  Traffic traffic(cluster.brokers(), {});
  traffic.await_progress();
  const int leader = cluster.leader();
  cluster[leader].end(SIGKILL);
  traffic.await_progress();
  EXPECT_NE(cluster.leader(), leader);
  cluster.create_topic({"meanwhile", 3});
  cluster.start();
  EXPECT_GE(entry_of(cluster.await_rest(), leader)["leaders"].integer(), 7);
  traffic.finish();
  expect_equal_replicas();
}

TEST_F(ThreeNodes, FailNoWriteInARollingRestart) {
  Traffic traffic(cluster.brokers(), {});
  for (Node& node : cluster.nodes) {
    traffic.await_progress();
    EXPECT_EQ(node.end(), 0);
    // A node that had not handed over would be live still, and then fenced.
    const Json view = cluster.await("the hand-over",
                                    [&](const Json& now) { return entry_of(now, node.id)["state"].text() != "live"; });
    EXPECT_EQ(entry_of(view, node.id)["state"].text(), "stopped");
    EXPECT_EQ(view["partitions"]["offline"].integer(), 0);
    cluster.start();
  }
  traffic.finish();
  EXPECT_EQ(traffic.failed_writes(), 0);
}

TEST_F(ThreeNodes, RefuseChangesWithoutAMajority) {
  cluster[2].end(SIGKILL);
  cluster[3].end(SIGKILL);
  ASSERT_TRUE(eventually([&] { return cluster[1].view()["leader"].is_null(); }));
  const base::Finished refused = support::run_waltide({"topic", "create", "late", "--brokers", cluster[1].brokers()});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("no majority of its 3 voters can be reached. Nothing was changed."));
  EXPECT_THAT(cluster[1].command({"status"}).output, HasSubstr("no controller leader"));
  cluster.start();
  EXPECT_FALSE(must(support::rdkafka_client(cluster.brokers()).topics()).contains("late"));
}

TEST_F(ThreeNodes, RefillAWipedNodeAndOnlyThenLetItVote) {
  Traffic traffic(cluster.brokers(), {});
  traffic.await_progress();
  cluster[2].end(SIGKILL);
  std::filesystem::remove_all(cluster[2].data_dir());
  cluster.start();
  cluster.await_rest();
  ASSERT_TRUE(eventually([&] { return (cluster[1].log() + cluster[3].log()).contains("Controller 2 has caught up"); }));
  EXPECT_THAT(cluster[1].log() + cluster[3].log(), HasSubstr("Controller 2 has a new disk"));
  cluster[1].end(SIGKILL);
  traffic.await_progress();
  cluster.start();
  traffic.finish();
  expect_equal_replicas();
}

TEST_F(ThreeNodes, RefillADamagedSegmentAndAMissingLog) {
  Traffic traffic(cluster.brokers(), {});
  ASSERT_TRUE(eventually([&] { return traffic.acknowledged() > 600; }));
  traffic.await_progress();
  ASSERT_EQ(cluster[3].end(), 0);
  for (const auto& entry : std::filesystem::directory_iterator(cluster[3].data_dir() + "/logs")) {
    const std::string name = entry.path().filename();
    if (name.starts_with("traffic-0@")) std::filesystem::remove_all(entry.path());
    if (name.starts_with("traffic-1@")) must(base::write_file(entry.path() / "checkpoint", "\x01 nonsense"));
    // Start-up does not read this far back.
    if (name.starts_with("traffic-2@")) std::fstream(entry.path() / "00000000000000000000-0.log").seekp(100) << "rot";
  }
  cluster.start();
  traffic.finish();
  expect_equal_replicas();
  EXPECT_THAT(cluster[3].log(), testing::AllOf(HasSubstr("is missing from"), HasSubstr("checkpoint is damaged"),
                                               HasSubstr("no sound batch at byte 16")));
}

TEST(OneNode, ThatFoundedItsClusterLeadsItAgainAfterARestart) {
  LocalCluster cluster(1);
  cluster.start();
  cluster.create_topic({"t", 1, 1});
  ASSERT_EQ(cluster[1].end(), 0);
  cluster.start();
  EXPECT_TRUE(must(support::rdkafka_client(cluster.brokers()).topics()).contains("t"));
}

TEST(OneNode, ReportsDamageThatNobodyHasRead) {
  LocalCluster cluster(1);
  cluster.start();
  cluster.await_rest();
  ASSERT_EQ(
      support::run_waltide({"topic", "create", "t", "--partitions", "1", "--brokers", cluster[1].brokers()}).status, 0);
  ASSERT_EQ(
      must(base::run_command({{"kcat", "-b", cluster[1].brokers(), "-P", "-t", "t"}}, std::string(200, 'x'))).status,
      0);
  ASSERT_EQ(cluster[1].end(), 0);
  for (const auto& entry : std::filesystem::directory_iterator(cluster[1].data_dir() + "/logs")) {
    if (entry.path().filename().string().starts_with("t-0@"))
      std::fstream(entry.path() / "00000000000000000000-0.log").seekp(100) << "rot";
  }
  cluster.start();
  EXPECT_TRUE(eventually([&] { return cluster[1].log().contains("no sound batch at byte 16"); }));
}

TEST(DedicatedNodes, ShowNothingPastTheWatermarkAndWaitForASafeLeader) {
  using namespace broker;
  LocalCluster cluster(1);
  cluster[1].flags.insert(cluster[1].flags.end(), {"--roles", "controller"});
  for (int added = 0; added < 3; ++added) cluster.add({"--roles", "broker", "--voters", cluster.voters()});
  cluster.start();
  EXPECT_EQ(cluster.await_rest()["voters"].dump(), "[1]");
  const auto connect = [&](int id) { return WireClient(must(base::Address::parse(cluster[id].brokers()))); };
  const auto produce = [&](int id, const std::string& value, int16_t acks) {
    const std::string batch = batch_of({value});
    return connect(id)
        .call(ProduceRequest{.acks = acks, .topics = {{"t", {{0, {batch}}}}}})
        .topics.at(0)
        .partitions.at(0)
        .error;
  };
  const auto read = [&](int id) {
    WireClient client = connect(id);
    return lines_of(client.call(FetchRequest{.topics = {{"t", {{.max_bytes = 1 << 20}}}}})
                        .topics.at(0)
                        .partitions.at(0)
                        .records.bytes);
  };
  const auto await_state = [&](int id, const std::string& state) {
    return cluster.await(state, [&](const Json& view) { return entry_of(view, id)["state"].text() == state; });
  };
  ASSERT_EQ(connect(3)
                .call(CreateTopicsRequest{{{.name = "t", .assignments = {{0, {NodeId(2), NodeId(3), NodeId(4)}}}}}})
                .topics.at(0)
                .error,
            ErrorCode::kNone);
  cluster[4].end(SIGKILL);
  await_state(4, "fenced");
  EXPECT_EQ(produce(2, "kept", -1), ErrorCode::kNone);
  cluster[3].end(SIGKILL);
  await_state(3, "fenced");
  EXPECT_TRUE(eventually([&] { return entry_of(cluster[2].view(), 3)["state"].text() == "fenced"; }));
  EXPECT_EQ(produce(2, "refused", -1), ErrorCode::kNotEnoughReplicas);
  EXPECT_EQ(produce(2, "unseen", 1), ErrorCode::kNone);
  EXPECT_EQ(read(2), Lines{"0:kept"});

  cluster[2].end(SIGKILL);
  await_state(2, "fenced");
  cluster[4].start();
  EXPECT_GT(await_state(4, "live")["partitions"]["offline"].integer(), 0);
  EXPECT_TRUE(eventually([&] { return cluster[4].is_ready(); }));
  EXPECT_EQ(produce(4, "too soon", 1), ErrorCode::kNotLeaderOrFollower);
  cluster[3].start();
  EXPECT_TRUE(eventually([&] { return cluster[3].is_ready() && produce(3, "next", -1) == ErrorCode::kNone; }));
  cluster.start();
  cluster.await_rest();
  EXPECT_TRUE(eventually([&] { return read(2) == Lines{"0:kept", "1:next"}; }));
}

}  // namespace
}  // namespace rig
