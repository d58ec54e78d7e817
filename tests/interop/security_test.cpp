#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/cluster_rig/secured.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

using support::must;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(JavaClient, ManagesUsersAndAclsAndLogsInEachWay) {
  const rig::Secured secured;
  rig::LocalCluster cluster(0);
  rig::Node& node = cluster.add(secured.node_flags());
  node.start();
  secured.await_ready(node);
  const std::string settings = secured.folder.path() / "client.properties";
  const auto log_in = [&](const std::string& mechanism, std::string_view user, std::string_view password) {
    must(base::write_file(
        settings,
        fmt::format(
            "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location={}\nsasl.mechanism={}\n"
            "sasl.jaas.config=org.apache.kafka.common.security.{}LoginModule required username=\"{}\" "
            "password=\"{}\";\n",
            secured.certificates.ca(), mechanism, mechanism == "PLAIN" ? "plain.Plain" : "scram.Scram", user,
            password)));
  };
  const auto run = [&](const std::string& tool, const std::string& line, std::string_view input = {}) {
    Words words = {"--bootstrap-server", node.brokers(), "--command-config", settings};
    for (const std::string_view word : base::split(line, ' ')) words.emplace_back(word);
    const base::Finished finished = run_kafka_tool(tool, words, input);
    return finished.output + finished.errors;
  };

  log_in("SCRAM-SHA-256", "waltide", rig::Secured::kSecret);
  run("TopicCommand", "--create --topic carts");
  run("ConfigCommand", "--alter --user app --add-config SCRAM-SHA-512=[iterations=8192,password=app-password]");
  EXPECT_THAT(secured.run(node, {"user", "list"}), HasSubstr("SCRAM-SHA-512"));
  run("AclCommand",
      "--add --allow-principal User:app --producer --consumer --topic cart --group cart --resource-pattern-type "
      "prefixed");
  EXPECT_THAT(run("AclCommand", "--list --topic carts --resource-pattern-type match"),
              AllOf(HasSubstr("operation=WRITE"), Not(HasSubstr("GROUP"))));

  log_in("SCRAM-SHA-512", "app", "app-password");
  run("ConsoleProducer", "--topic carts", "first\n");
  EXPECT_THAT(run("TopicCommand", "--delete --topic carts"), HasSubstr("lacks the right 'delete'"));
  log_in("PLAIN", "app", "app-password");
  EXPECT_THAT(run("consumer.ConsoleConsumer", "--topic carts --group carters --from-beginning --max-messages 1"),
              HasSubstr("first\n"));
  EXPECT_THAT(run("consumer.ConsoleConsumer", "--topic carts --group other --max-messages 1"),
              HasSubstr("GroupAuthorizationException"));
  log_in("SCRAM-SHA-512", "app", "another-password");
  EXPECT_THAT(run("TopicCommand", "--list"), HasSubstr("password is wrong"));

  log_in("SCRAM-SHA-512", "waltide", rig::Secured::kSecret);
  run("AclCommand", "--remove --force --topic cart --resource-pattern-type prefixed");
  EXPECT_THAT(secured.run(node, {"acl", "list"}), AllOf(HasSubstr("group cart*"), Not(HasSubstr("topic"))));
}

}  // namespace
}  // namespace interop
