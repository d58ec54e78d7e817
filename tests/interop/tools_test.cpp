#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "stream/group_lag.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/peers.h"
#include "tests/support/clients.h"

namespace interop {
namespace {

using support::must;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Kafka's own command-line tools, on three nodes.
class KafkaTools : public testing::Test {
 protected:
  KafkaTools() {
    cluster.start();
    cluster.await_rest();
  }

  /// Gives all that it has printed.
  std::string run(const std::string& tool, const std::string& line, std::string_view input = {}, int status = 0) const {
    Words words = {"--bootstrap-server", cluster.brokers().brokers};
    for (const std::string_view word : base::split(line, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    const base::Finished finished = run_kafka_tool(tool, words, input);
    EXPECT_EQ(finished.status, status) << tool << " " << line << "\n" << finished.output << finished.errors;
    return finished.output + finished.errors;
  }

  std::string file(const std::string& content) const {
    must(base::write_file(folder.path() / "input.json", content));
    return folder.path() / "input.json";
  }

  void write(const std::string& topic, int count, const std::string& value = "v") const {
    const auto producer = must(support::rdkafka_client(cluster.brokers(), {{"compression.type", "none"}}).produce());
    while (count-- > 0) must(producer->send_and_wait(producer->topic(topic), {.value = value}, base::Seconds(60)));
  }

  rig::LocalCluster cluster{3};
  base::TempDir folder = must(base::TempDir::create("waltide-tools"));
};

TEST_F(KafkaTools, ManageTopicsAndSettings) {
  run("TopicCommand", "--create --topic carts --partitions 2 --replication-factor 3 --config retention.ms=60000");
  EXPECT_THAT(run("TopicCommand", "--create --topic carts", "", 1), HasSubstr("already exists"));
  run("TopicCommand", "--alter --topic carts --partitions 3");
  EXPECT_THAT(run("TopicCommand", "--describe --topic carts"),
              AllOf(HasSubstr("PartitionCount: 3\tReplicationFactor: 3\tConfigs: retention.ms=60000"),
                    ContainsRegex("Partition: 2\tLeader: [123]\tReplicas: .,.,.\tIsr: .,.,.")));
  run("ConfigCommand",
      "--alter --topic carts --add-config cleanup.policy=[compact,delete] --delete-config retention.ms");
  EXPECT_THAT(run("ConfigCommand", "--describe --topic carts"),
              AllOf(HasSubstr("cleanup.policy=compact,delete"), Not(HasSubstr("retention.ms"))));
  EXPECT_THAT(run("ConfigCommand", "--describe --broker 2 --all"), HasSubstr("node.id=2 "));
  run("TopicCommand", "--delete --topic carts");
  EXPECT_EQ(run("TopicCommand", "--list"), "__consumer_offsets\n");
}

TEST_F(KafkaTools, WriteReadAndManageAGroup) {
  cluster.create_topic({"carts"});
  run("ConsoleProducer", "--topic carts --reader-property parse.key=true", "a\t1\nb\t2\nc\t3\n");
  EXPECT_THAT(
      run("consumer.ConsoleConsumer",
          "--topic carts --group reports --from-beginning --max-messages 2 --formatter-property print.key=true"),
      HasSubstr("a\t1\nb\t2\n"));
  const std::string tool = "consumer.group.ConsumerGroupCommand";
  EXPECT_EQ(run(tool, "--list"), "reports\n");
  EXPECT_THAT(run(tool, "--describe --group reports"), ContainsRegex("reports +carts +0 +2 +3 +1 "));
  run(tool, "--reset-offsets --group reports --topic carts --shift-by -1 --execute");
  const auto groups = support::rdkafka_client(cluster.brokers()).with_timeout(base::Seconds(60));
  EXPECT_EQ(must(stream::read_group_lag(groups, "reports")).value().lag(), 2);
  run(tool, "--delete-offsets --group reports --topic carts");
  EXPECT_THAT(must(stream::read_group_lag(groups, "reports")).value().partitions, testing::IsEmpty());
  run(tool, "--delete --group reports");
  EXPECT_EQ(must(stream::read_group_lag(groups, "reports")), std::nullopt);

  run("DeleteRecordsCommand",
      "--offset-json-file " + file(R"({"version":1,"partitions":[{"topic":"carts","partition":0,"offset":1}]})"));
  EXPECT_EQ(run("GetOffsetShell", "--topic carts --time earliest"), "carts:0:1\n");
}

TEST_F(KafkaTools, MeasureThroughput) {
  cluster.create_topic({"load", 3});
  EXPECT_THAT(run("ProducerPerformance", "--topic load --num-records 20000 --record-size 200 --throughput -1"),
              HasSubstr("20000 records sent"));
  EXPECT_THAT(run("ConsumerPerformance", "--topic load --num-records 20000 --timeout 120000"), HasSubstr(", 20000, "));
}

TEST_F(KafkaTools, MoveReplicasUnderAThrottleAndCancel) {
  run("TopicCommand", "--create --topic carts --replica-assignment 1:2");
  write("carts", 40, std::string(500'000, 'x'));
  const std::string tool = "reassign.ReassignPartitionsCommand";
  EXPECT_THAT(run(tool, "--generate --broker-list 2,3 --topics-to-move-json-file " +
                            file(R"({"version":1,"topics":[{"topic":"carts"}]})")),
              ContainsRegex(R"("replicas":\[(2,3|3,2)\])"));
  const std::string plan = " --reassignment-json-file " +
                           file(R"({"version":1,"partitions":[{"topic":"carts","partition":0,"replicas":[3,2]}]})");

  run(tool, "--execute --throttle 1000" + plan);
  EXPECT_THAT(run(tool, "--list"), HasSubstr("carts-0: replicas: 3,2,1. adding: 3. removing: 1."));
  EXPECT_EQ(cluster[1].view()["throttle"].integer(), 1000);
  run(tool, "--cancel" + plan);
  cluster.await_rest();
  EXPECT_THAT(run("TopicCommand", "--describe --topic carts"), HasSubstr("Leader: 1\tReplicas: 1,2\t"));

  run(tool, "--execute --throttle 100000000" + plan);
  cluster.await_rest();
  EXPECT_THAT(run(tool, "--verify" + plan), HasSubstr("carts-0 is completed"));
  EXPECT_EQ(cluster[1].view()["throttle"].integer(), 50 << 20);
  EXPECT_THAT(run("LeaderElectionCommand", "--election-type preferred --topic carts --partition 0"),
              HasSubstr("already elected"));
  EXPECT_THAT(run("LogDirsCommand", "--describe --broker-list 3 --topic-list carts"),
              ContainsRegex(R"("partition":"carts-0","size":200[0-9]{5},)"));
  EXPECT_EQ(run("GetOffsetShell", "--topic carts"), "carts:0:40\n");
}

TEST_F(KafkaTools, DescribeTheCluster) {
  EXPECT_THAT(run("MetadataQuorumCommand", "describe --status"),
              AllOf(ContainsRegex("LeaderId: +[123]\n"), ContainsRegex("CurrentVoters: .*1.*2.*3")));
  EXPECT_THAT(run("BrokerApiVersionsCommand", ""), HasSubstr("Fetch(1): 4 to 12 [usable: 12]"));
}

TEST_F(KafkaTools, AnswerWhatWebUisAskAtTheirStart) {
  cluster.create_topic({"carts", 2});
  write("carts", 3);
  must(support::rdkafka_client(cluster.brokers())
           .with_timeout(base::Seconds(60))
           .set_group_offsets("reports", {{{"carts", 0}, 2}}));
  const base::Finished shown = must(base::run_command({own_java_command("WebUi", {cluster.brokers().brokers})}));
  EXPECT_EQ(shown.output,
            "brokers [1, 2, 3] may [CREATE, ALTER, DESCRIBE, CLUSTER_ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS, "
            "IDEMPOTENT_WRITE]\n"
            "version 2.8 deletes true\n"
            "features {group.version=FinalizedVersionRange[min_version_level:1, max_version_level:1], "
            "transaction.version=FinalizedVersionRange[min_version_level:2, max_version_level:2]}\n"
            "voters 3\n"
            "replicas with records 3\n"
            "topic __consumer_offsets internal true policy compact\n"
            "topic carts internal false policy delete\n"
            "offsets 0\n"
            "offsets 3\n"
            "group reports Empty committed 2\n"
            "acls SecurityDisabledException\n"
            "quotas answered {}\n")
      << shown.errors;
}

}  // namespace
}  // namespace interop
