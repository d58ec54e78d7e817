#include <gmock/gmock.h>

#include "app/checks/cluster_check.h"
#include "app/pipeline/pipeline_file.h"
#include "stream/rdkafka/user_settings.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using stream::Settings;
using support::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

base::Result<Pipeline> parse_kafka_block(const std::string& block) {
  return parse_pipeline("sources:\n  shop: {postgres: dbname=shop}\nkafka: {" + block + "}\n", "store.yaml",
                        [](const std::string&) { return std::optional<std::string>("hunter2"); });
}

std::vector<std::string> judge(const Settings& config, const std::map<std::string, Settings>& topics = {}) {
  std::vector<std::string> texts;
  for (const Finding& finding : check_cluster_settings({.brokers = 3, .config = config}, topics)) {
    texts.push_back((finding.severity == Finding::Severity::kWarning ? "warning: " : "") + finding.error.text());
  }
  return texts;
}

TEST(KafkaBlock, PassesClientSettingsOn) {
  EXPECT_EQ(
      support::must(parse_kafka_block("security.protocol: SASL_SSL, sasl.password: '${SECRET}', acks: all")).kafka,
      (Settings{{"security.protocol", "SASL_SSL"}, {"sasl.password", "hunter2"}, {"acks", "all"}}));
}

TEST(KafkaBlock, RefusesWhatWouldBreakAGuaranteeUnderAnyOfItsNames) {
  for (const char* entry : {"acks: 1", "request.required.acks: 0", "topic.acks: 1", "enable.idempotence: false",
                            "delivery.timeout.ms: 100", "retries: 0", "auto.offset.reset: latest", "group.id: mine",
                            "enable.auto.commit: true", "transactional.id: t", "bootstrap.servers: elsewhere"}) {
    EXPECT_THAT(error_of(parse_kafka_block(entry)), AllOf(HasSubstr("store.yaml:3"), HasSubstr("cannot be changed")))
        << entry;
  }
}

TEST(KafkaBlock, ExplainsAMistakeWithoutItsValue) {
  EXPECT_THAT(error_of(parse_kafka_block("security.protocol: '${SECRET}'")),
              AllOf(HasSubstr("does not take"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(error_of(parse_kafka_block("sasl.jaas.config: '${SECRET}'")),
              AllOf(HasSubstr("sasl.username"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(error_of(stream::rdkafka::parse_user_settings("# Ours\nclient.id=a\nhunter2=\n")),
              AllOf(HasSubstr("line 3"), Not(HasSubstr("hunter2"))));
}

TEST(ClusterCheck, WarnsOfEachWayToLoseAnAcknowledgedEvent) {
  Settings config = {{"message.max.bytes", "1048588"},
                     {"socket.request.max.bytes", "104857600"},
                     {"default.replication.factor", "3"},
                     {"min.insync.replicas", "2"},
                     {"unclean.leader.election.enable", "false"}};
  const auto limit = AllOf(HasSubstr("limit is 104856576 bytes"), HasSubstr("1048588"));
  EXPECT_THAT(judge(config, {{"shop.a", {{"replicas", "3"}}}}), ElementsAre(limit));
  EXPECT_THAT(
      judge(config, {{"shop.a", {{"replicas", "1"}}}, {"shop.b", {{"unclean.leader.election.enable", "true"}}}}),
      ElementsAre(limit, HasSubstr("warning: the replication factor of topic shop.a is 1"),
                  HasSubstr("warning: unclean.leader.election.enable is on for topic shop.b")));
  config["min.insync.replicas"] = "1";
  EXPECT_THAT(judge(config), ElementsAre(limit, HasSubstr("warning: min.insync.replicas is 1 for new topics")));
  EXPECT_THAT(judge({}), ElementsAre(testing::_, HasSubstr("warning: the brokers do not tell their settings")));
}

}  // namespace
}  // namespace app
