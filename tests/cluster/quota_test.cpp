#include <gmock/gmock.h>

#include "tests/cluster_rig/secured.h"

namespace rig {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(QuotaCommands, SetAQuotaThatEveryNodeEnforcesAndReports) {
  const Secured secured;
  LocalCluster cluster(3);
  for (Node& node : cluster.nodes) {
    for (const std::string& flag : secured.node_flags()) node.flags.push_back(flag);
    node.flags.insert(node.flags.end(), {"--auto-create-topics", "true"});
    node.start();
  }
  for (const Node& node : cluster.nodes) secured.await_ready(node);
  const std::string password = secured.run(cluster[1], {"user", "create", "app", "--role", "admin"});
  secured.run(cluster[1], {"quota", "set", "*", "--produce", "1kB/s", "--fetch", "20MB"});
  secured.run(cluster[2], {"quota", "set", "app", "--fetch", "unlimited"});
  EXPECT_THAT(secured.run(cluster[3], {"quota", "list"}),
              ContainsRegex("USER +PRODUCE +FETCH\n\\* +1024 B/s +20 MB/s\napp +- +unlimited"));
  EXPECT_THAT(secured.run(cluster[1], {"audit", "subject:app", "action:quotas/set"}), HasSubstr("unlimited"));

  const std::pair<Words, const char*> mistakes[] = {{{"quota", "set", "ap", "--fetch", "1MB"}, "there is no user ap"},
                                                    {{"quota", "set", "app", "--fetch", "0"}, "is no rate"},
                                                    {{"quota", "set", "app"}, "nothing to set"},
                                                    {{"quota", "set", "waltide", "--fetch", "1MB"}, "never throttled"},
                                                    {{"quota", "remove", "ap"}, "there is no quota for ap"}};
  for (const auto& [words, error] : mistakes) EXPECT_THAT(secured.command(cluster[1], words).errors, HasSubstr(error));

  const base::Finished produced = must(
      base::run_command({{"kcat", "-P", "-t", "carts", "-b", cluster[1].brokers(), "-X", "security.protocol=sasl_ssl",
                          "-X", "ssl.ca.location=" + secured.certificates.ca(), "-X", "sasl.mechanisms=SCRAM-SHA-256",
                          "-X", "sasl.username=app", "-X", "sasl.password=" + password}},
                        std::string(5000, 'x')));
  ASSERT_EQ(produced.status, 0) << produced.errors;
  std::string metrics;
  std::string logs;
  for (const Node& node : cluster.nodes) {
    metrics += secured.curl(node, "/metrics", {"-u", "app:" + password}).second;
    logs += node.log();
  }
  EXPECT_THAT(metrics, ContainsRegex("waltide_broker_throttled_requests_total.quota=\"produce\". [1-9]"));
  EXPECT_THAT(logs, HasSubstr("User app is throttled"));
  EXPECT_THAT(logs, testing::Not(HasSubstr("User waltide is throttled")));

  secured.run(cluster[2], {"quota", "remove", "*", "--produce"});
  secured.run(cluster[3], {"user", "delete", "app"});
  EXPECT_EQ(secured.run(cluster[1], {"quota", "list", "--json"}),
            R"({"quotas":[{"user":"*","produce":null,"fetch":20971520}]})");
}

}  // namespace
}  // namespace rig
