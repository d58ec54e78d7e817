#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"
#include "tests/support/transactional_producer.h"

namespace e2e {
namespace {

class HookOffsets : public Rig {
 protected:
  base::Finished command(std::vector<std::string> arguments, std::string_view input = {}) {
    const bool is_for_brokers = arguments[0] == "topic" || arguments[0] == "group";
    arguments.insert(arguments.begin(), support::waltide_program());
    arguments.insert(arguments.end(),
                     {is_for_brokers ? "--brokers" : "--server", is_for_brokers ? node.brokers() : node.server()});
    return must(base::run_command({std::move(arguments)}, input));
  }

  /// Does what a broker does to the offsets of a group that has been empty for a week.
  void expire_offsets() {
    ASSERT_EQ(command({"pause", "hook"}).status, 0);
    ASSERT_TRUE(eventually([&] { return command({"group", "delete", "waltide.store.hook", "--force"}).status == 0; }));
  }

  support::Endpoint endpoint;
};

TEST_F(HookOffsets, AHookWhoseGroupIsForgottenGoesOnWhereItStopped) {
  source("create table notes (id int primary key)");
  more_sinks = fmt::format("  hook: {{from: shop.notes, webhook: '{}'}}\n", endpoint.url());
  start();
  for (int round = 1; round <= 2; ++round) {
    source(fmt::format("insert into notes select generate_series({0}1, {0}9)", round));
    ASSERT_TRUE(eventually([&] { return std::ssize(endpoint.accepted()) == 9 * round; }));
    drain("hook");
  }
  expire_offsets();
  source("insert into notes values (100)");
  ASSERT_EQ(command({"resume", "hook"}).status, 0);
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() > 18; }));
  drain("hook");
  EXPECT_EQ(endpoint.accepted().size(), 19);
}

TEST_F(HookOffsets, OnAPlainTopicOnlyCommittedTransactionsCountAndMarkersAreNoLag) {
  more_sinks = fmt::format("  hook: {{from: 'topic:carts', start: earliest, webhook: '{}'}}\n", endpoint.url());
  start();
  ASSERT_EQ(command({"topic", "create", "carts", "--partitions", "1"}).status, 0);
  support::TransactionalProducer producer(node.brokers(), "shop");
  producer.begin("carts", {R"({"cart":"lost"})"});
  producer.abort();
  producer.begin("carts", {R"({"cart":"kept"})"});
  producer.commit();
  ASSERT_TRUE(
      eventually([&] { return !endpoint.accepted().empty() && node.status_of("hook")["lag_events"].dump() == "0"; }));
  EXPECT_THAT(endpoint.accepted(), testing::ElementsAre(HasSubstr("kept")));
  EXPECT_THAT(support::run_waltide({"preview", pipeline_file(), "hook", "--brokers", node.brokers()}).output,
              testing::AllOf(HasSubstr("kept"), testing::Not(HasSubstr("lost"))));
  EXPECT_THAT(
      support::run_waltide({"tail", "carts", "--brokers", node.brokers(), "--from-start", "--count", "1"}).output,
      HasSubstr("kept"));
}

TEST_F(HookOffsets, APlainTopicThatIsMadeAnewIsReadFromItsStartUnderNewIds) {
  more_sinks = fmt::format("  hook: {{from: 'topic:carts', start: earliest, webhook: '{}'}}\n", endpoint.url());
  start();
  const auto fill = [&](std::string_view records) {
    ASSERT_EQ(command({"topic", "create", "carts", "--partitions", "1"}).status, 0);
    ASSERT_EQ(command({"topic", "produce", "carts"}, records).status, 0);
  };
  fill("{}\n{}\n");
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 2; }));
  drain("hook");
  expire_offsets();
  const base::Finished unasked = command({"topic", "delete", "carts", "--force"});
  EXPECT_EQ(unasked.status, 1);
  EXPECT_THAT(unasked.errors, HasSubstr("--yes"));
  ASSERT_EQ(command({"topic", "delete", "carts", "--force", "--yes"}).status, 0);
  fill("{}\n{}\n{}\n");
  ASSERT_EQ(command({"resume", "hook"}).status, 0);
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 5; }));
  std::set<std::string> ids;
  for (const auto& request : endpoint.requests()) ids.insert(request.header("webhook-id"));
  EXPECT_EQ(ids.size(), 5);
}

TEST_F(HookOffsets, PlainRecordsFromBeforeTheUpgradeKeepTheirIds) {
  start();
  ASSERT_EQ(command({"topic", "create", "carts", "--partitions", "1"}).status, 0);
  ASSERT_EQ(command({"topic", "produce", "carts"}, "{}\n").status, 0);
  // The start of a hook, as release 0.1.0 wrote it.
  constexpr std::string_view kStart =
      R"({"format":1,"note":{"from":[{"topic":"carts"}],"previous":-1,"ms":0,"topics":[],"after":{}}})";
  const base::Finished noted =
      command({"topic", "produce", "_waltide.control", "--force", "--key", "bookmark/store.hook/0"}, kStart);
  ASSERT_EQ(noted.status, 0) << noted.errors;
  stop();
  more_sinks = fmt::format("  hook: {{from: 'topic:carts', webhook: '{}'}}\n", endpoint.url());
  start();
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 1; }));
  ASSERT_EQ(command({"topic", "produce", "carts"}, "{}\n").status, 0);
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 2; }));
  EXPECT_EQ(endpoint.requests()[0].header("webhook-id"), "carts-0-0");
  EXPECT_THAT(endpoint.requests()[1].header("webhook-id"), testing::StartsWith("carts-0-1-"));
}

TEST_F(HookOffsets, ADebeziumTopicThatHoldsAvroIsNotWrittenTo) {
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return command({"topic", "create", "old.public.heartbeat"}).status == 0; }));
  using namespace std::string_view_literals;
  ASSERT_EQ(command({"topic", "produce", "old.public.heartbeat"}, "\0\0\0\0\1row\n"sv).status, 0);
  stop();
  node.launch({"run", node.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}', format: debezium, debezium: "
                                                      "{{topic.prefix: old, continue_topics: true}}}}\n",
                                                      source.url()))});
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("not JSON"));
}

}  // namespace
}  // namespace e2e
