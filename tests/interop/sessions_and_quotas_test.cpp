#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

using support::eventually;
using support::must;
using testing::HasSubstr;

std::string run_tool_on(const rig::Node& node, const std::string& tool, const std::string& line) {
  Words words = {"--bootstrap-server", node.brokers()};
  for (const std::string_view word : base::split(line, ' ')) words.emplace_back(word);
  const base::Finished finished = run_kafka_tool(tool, words);
  EXPECT_EQ(finished.status, 0) << line << "\n" << finished.output << finished.errors;
  return finished.output + finished.errors;
}

double broker_metric(const rig::Node& node, const std::string& name) {
  const std::string metrics = node.get("/metrics").second;
  const std::string start = fmt::format("\nwaltide_broker_{} ", name);
  return std::stod(metrics.substr(metrics.find(start) + start.size()));
}

TEST(JavaClient, SetsQuotasAndIsHeldToThem) {
  rig::LocalCluster cluster(0);
  rig::Node& node = cluster.add({"--default-partitions", "4"});
  cluster.start();
  run_tool_on(node, "TopicCommand", "--create --topic carts");
  EXPECT_THAT(run_tool_on(node, "TopicCommand", "--describe --topic carts"), HasSubstr("PartitionCount: 4"));
  run_tool_on(
      node, "ConfigCommand",
      "--alter --entity-type users --entity-default --add-config producer_byte_rate=200000,consumer_byte_rate=200000");
  EXPECT_THAT(run_tool_on(node, "ConfigCommand", "--describe --entity-type users"),
              HasSubstr("producer_byte_rate=200000"));
  EXPECT_THAT(support::run_waltide({"quota", "list", "--json", "--server", node.server()}).output,
              HasSubstr(R"({"user":"*","produce":200000,"fetch":200000})"));

  // Of the 3 MB, the burst and the last request cost no time.
  const auto expect_throttled = [&](const std::string& tool, const std::string& line, const std::string& shown) {
    const base::Instant start = base::now();
    const std::string output = run_tool_on(node, tool, line + " --topic carts --num-records 3000 --print-metrics");
    EXPECT_GT(base::now() - start, base::Seconds(12)) << output;
    EXPECT_THAT(output, HasSubstr(shown));
    EXPECT_THAT(output, testing::ContainsRegex("throttle-time-max[^\n]*: [1-9]"));
  };
  expect_throttled("ProducerPerformance", "--record-size 1000 --throughput -1", "3000 records sent");
  expect_throttled("ConsumerPerformance", "--group readers --timeout 60000", ", 3000, ");

  run_tool_on(node, "ConfigCommand",
              "--alter --entity-type users --entity-default --delete-config producer_byte_rate,consumer_byte_rate");
  EXPECT_EQ(support::run_waltide({"quota", "list", "--json", "--server", node.server()}).output, "{\"quotas\":[]}\n");
}

TEST(JavaClient, MissesNothingInItsFetchSessionsWhenLeadersChange) {
  constexpr int kPartitions = 600;
  rig::LocalCluster cluster(3);
  cluster.start();
  cluster.create_topic({"carts", kPartitions});
  cluster.await_rest();
  const base::TempDir folder = must(base::TempDir::create("waltide-sessions"));
  const base::Process consumer =
      must(base::Process::start({.arguments = java_command("org.apache.kafka.tools.consumer.ConsoleConsumer",
                                                           {"--bootstrap-server", cluster.brokers().brokers, "--topic",
                                                            "carts", "--from-beginning"}),
                                 .output = folder.path() / "read"}));
  const auto producer = must(support::rdkafka_client(cluster.brokers()).produce());
  std::multiset<std::string> written;
  const auto write_and_await = [&](const std::string& round) {
    for (int count = 0; count < 50; ++count) {
      const std::string& value = *written.insert(fmt::format("{}-{}", round, count));
      must(producer->send_and_wait(producer->topic("carts"), {.key = value, .value = value}, base::Seconds(60)));
    }
    std::multiset<std::string> read;
    std::ignore = eventually(
        [&] {
          const std::string output = must(base::read_file(folder.path() / "read"));
          read.clear();
          for (const std::string_view line : base::split(base::trim(output), '\n')) read.emplace(line);
          return read.size() >= written.size();
        },
        base::Seconds(180));
    EXPECT_EQ(read, written) << round;
  };
  write_and_await("first");
  for (const rig::Node& node : cluster.nodes)
    EXPECT_TRUE(eventually([&] { return broker_metric(node, "fetch_sessions") == 1; }));

  cluster[2].end(SIGKILL);
  write_and_await("killed");
  cluster.start();
  cluster.await_rest();
  write_and_await("restored");
}

}  // namespace
}  // namespace interop
