#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/interop/apache_kafka.h"
#include "tests/interop/peers.h"
#include "tests/support/endpoint.h"

namespace interop {
namespace {

using base::Finished;
using support::eventually;
using support::must;
using support::run_waltide;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr base::Seconds kKafkaTimeout{180};

using TheirBroker = e2e::Rig;

TEST_F(TheirBroker, MayBeKilledWhileWorkersWrite) {
  ApacheKafka kafka;
  source("create table notes (id serial primary key)");
  node.launch({"run", pipeline_file(), "--brokers", kafka.brokers()});
  node.await_state("shop", "streaming", kKafkaTimeout);
  for (int round = 0; round < 2; ++round) {
    source("insert into notes select from generate_series(1, 10000)");
    kafka.kill();
    source("insert into notes select from generate_series(1, 10)");
    kafka.start();
    sync();
  }
  EXPECT_EQ(e2e::read_topic(kafka.brokers(), "shop.public.notes").size(), 20020);
}

TEST_F(TheirBroker, HasItsLimitsReportedByCheckAndKeptByRun) {
  const ApacheKafka kafka({{"socket.request.max.bytes", "4195328"}, {"unclean.leader.election.enable", "true"}});
  source("create table notes (id int primary key, body text)");
  const Finished check = run_waltide({"check", pipeline_file(), "--brokers", kafka.brokers()});
  EXPECT_EQ(check.status, 0);
  EXPECT_THAT(check.output, AllOf(HasSubstr("the message size limit is 4194304 bytes"), HasSubstr("by default 1048588"),
                                  HasSubstr("the replication factor of new topics is 1"),
                                  HasSubstr("unclean.leader.election.enable is on")));
  node.launch({"run", pipeline_file(), "--brokers", kafka.brokers()});
  node.await_state("shop", "streaming", kKafkaTimeout);
  source("insert into notes select 1, string_agg(md5(g::text), '') from generate_series(1, 100000) g");
  sync();
  source("insert into notes values (2, repeat('x', 5 << 20))");
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(),
              AllOf(HasSubstr(R"({"id":2})"), HasSubstr("limit of 4 MB")));
}

TEST_F(TheirBroker, LeavesAHookNoLagForTheMarkersOfTransactions) {
  const ApacheKafka kafka;
  ASSERT_EQ(run_waltide({"topic", "create", "carts", "--partitions", "1", "--brokers", kafka.brokers()}).status, 0);
  const Finished produced = must(base::run_command(
      {{"kcat", "-b", kafka.brokers(), "-P", "-t", "carts", "-X", "transactional.id=shop"}}, "{}\n{}\n"));
  ASSERT_EQ(produced.status, 0) << produced.errors;
  const support::Endpoint hook;
  node.launch({"run",
               node.write_pipeline(fmt::format(
                   "sinks:\n  hook: {{from: 'topic:carts', start: earliest, webhook: '{}'}}\n", hook.url())),
               "--brokers", kafka.brokers()});
  ASSERT_TRUE(eventually([&] { return hook.accepted().size() == 2; }, kKafkaTimeout));
  EXPECT_TRUE(eventually([&] { return node.status_of("hook")["lag_events"].dump() == "0"; }))
      << node.status_of("hook").dump();
}

TEST_F(TheirBroker, LetsAScramUserInOrTheErrorNamesTheLibrarysBug) {
  const std::string secure = must(base::reserve_loopback_address()).text();
  const ApacheKafka kafka({
      {"listeners", "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},SASL_PLAINTEXT://" + secure},
      {"advertised.listeners", "PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://" + secure},
      {"listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"},
      {"sasl.enabled.mechanisms", "SCRAM-SHA-256"},
      {"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config",
       "org.apache.kafka.common.security.scram.ScramLoginModule required;"},
  });
  const Finished added =
      run_kafka_tool("ConfigCommand", {"--bootstrap-server", kafka.brokers(), "--alter", "--user", "cdc",
                                       "--add-config", "SCRAM-SHA-256=[password=right-secret]"});
  ASSERT_EQ(added.status, 0) << added.errors;
  more_sinks =
      "kafka: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: SCRAM-SHA-256, sasl.username: cdc, "
      "sasl.password: right-secret}\n";
  const Finished check = run_waltide({"check", pipeline_file(), "--brokers", secure});
  EXPECT_TRUE(check.status == 0 || (check.output + check.errors).contains("bug in librdkafka"))
      << check.output << check.errors;
}

TEST_F(TheirBroker, IsReachedThroughSaslAndTls) {
  const support::Certificates certificates;
  const std::string keystore = node.write_pipeline(
      must(base::read_file(certificates.key())) + must(base::read_file(certificates.cert())), "keystore.pem");
  const std::string secure = must(base::reserve_loopback_address()).text();
  const ApacheKafka kafka({
      {"listeners", "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},SASL_SSL://" + secure},
      {"advertised.listeners", "PLAINTEXT://127.0.0.1:{port},SASL_SSL://" + secure},
      {"listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"},
      {"sasl.enabled.mechanisms", "PLAIN"},
      {"listener.name.sasl_ssl.plain.sasl.jaas.config",
       R"(org.apache.kafka.common.security.plain.PlainLoginModule required user_cdc="right-secret";)"},
      {"listener.name.sasl_ssl.ssl.client.auth", "required"},
      {"ssl.keystore.type", "PEM"},
      {"ssl.keystore.location", keystore},
      {"ssl.truststore.type", "PEM"},
      {"ssl.truststore.location", certificates.ca()},
  });
  const stream::Settings client = {{"security.protocol", "SASL_SSL"},
                                   {"sasl.mechanism", "PLAIN"},
                                   {"sasl.username", "cdc"},
                                   {"ssl.ca.location", certificates.ca()},
                                   {"ssl.key.location", certificates.key()},
                                   {"ssl.certificate.location", certificates.cert()}};
  const support::Endpoint hook;
  more_sinks = fmt::format("  hook: {{from: shop.heartbeat, webhook: '{}'}}\nkafka:\n  sasl.password: ${{SECRET}}\n",
                           hook.url());
  std::string properties = "sasl.password=right-secret\n";
  for (const auto& [name, value] : client) {
    more_sinks += fmt::format("  {}: {}\n", name, value);
    properties += fmt::format("{}={}\n", name, value);
  }

  // A JVM's first handshakes are slow.
  const auto passes_check = [&] {
    return run_waltide({"check", pipeline_file(), "--brokers", secure}, {"SECRET=right-secret"}).status == 0;
  };
  ASSERT_TRUE(eventually(passes_check, kKafkaTimeout));
  const Finished refused = run_waltide({"check", pipeline_file(), "--brokers", secure}, {"SECRET=wrong-secret"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.output + refused.errors,
              AllOf(HasSubstr("SASL authentication error"), Not(HasSubstr("wrong-secret"))));

  node.launch({"run", pipeline_file(), "--brokers", secure}, {"SECRET=right-secret", "WALTIDE_LOG=debug"});
  node.await_state("shop", "streaming", kKafkaTimeout);
  sync();
  for (const char* sink : {"replica", "hook"}) drain(sink);
  EXPECT_EQ(hook.accepted().size(), 1);
  const std::vector<std::vector<std::string>> steering = {
      {"pause", "hook"}, {"resume", "hook"}, {"replay", "hook", "--since", "1h"}, {"resync", "shop"}};
  for (std::vector<std::string> command : steering) {
    command.insert(command.end(), {"--server", node.server()});
    const Finished done = run_waltide(command);
    EXPECT_EQ(done.status, 0) << command.front() << ": " << done.errors;
  }
  const Finished tail = run_waltide({"tail", "shop", "--from-start", "--count", "1", "--brokers", secure},
                                    {"WALTIDE_KAFKA_CONFIG=" + node.write_pipeline(properties, "client.properties")});
  EXPECT_THAT(tail.output, HasSubstr(R"("table":"heartbeat")")) << tail.errors;
  EXPECT_THAT(node.log() + node.get("/v1/status").second, Not(HasSubstr("right-secret")));
}

}  // namespace
}  // namespace interop
