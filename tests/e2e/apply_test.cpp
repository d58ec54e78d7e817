#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using base::Finished;
using base::Json;
using testing::AllOf;

class Changing : public Rig {
 protected:
  void SetUp() override {
    source("create table orders (id int primary key, total int)");
    variables = {"SHOP=" + source.url(), "REPLICA=" + target.url(), "FIRST=" + first.url(), "SECOND=" + second.url()};
  }

  std::string file_with(const std::string& sinks, const std::string& name = "store.yaml") {
    return node.write_pipeline(
        "sources: {shop: {postgres: '${SHOP}'}}\nsinks:\n  replica: {from: shop, postgres: '${REPLICA}'}\n" + sinks,
        name);
  }

  void serve() {
    node.launch({"serve"}, variables);
    ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  }

  Finished apply(const std::string& file, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"apply", file, "--server", node.server()});
    return support::run_waltide(flags);
  }

  /// The source and the replica get new ones whenever they restart.
  std::string backends() {
    return source.value(
        "select (select active_pid from pg_replication_slots) || ' ' || min(pid) from pg_locks "
        "where locktype = 'advisory' and database = (select oid from pg_database where datname = 'replica')");
  }

  void reload(const std::string& logged) {
    const size_t before = node.log().size();
    node.signal(SIGHUP);
    ASSERT_TRUE(eventually([&] { return node.log().substr(before).contains(logged); })) << logged;
  }

  const std::string to_first = "  hook: {from: shop.public.orders, webhook: '${FIRST}'}\n";
  const std::string to_second = "  hook: {from: shop.public.orders, webhook: '${SECOND}'}\n";
  support::Endpoint first;
  support::Endpoint second;
  std::vector<std::string> variables;
};

TEST_F(Changing, ApplyStoresChangesAndRemovesOnlyWhatItSays) {
  serve();
  EXPECT_THAT(apply(file_with(to_first), {"--dry-run"}).output,
              AllOf(HasSubstr("add    source shop"), HasSubstr("add    sink hook"), HasSubstr("Nothing was changed")));
  EXPECT_THAT(support::run_waltide({"topic", "list", "--all", "--brokers", node.brokers()}).output,
              Not(HasSubstr("_waltide")));
  EXPECT_TRUE(source("select from pg_replication_slots").empty());

  ASSERT_THAT(apply(file_with(to_first)).output, HasSubstr("Applied."));
  node.await_state("shop", "streaming");
  source("insert into orders values (1)");
  sync();
  drain("hook");
  EXPECT_THAT(apply(file_with("  hook: {webhook: '${FIRST}', from: shop.public.orders}  # The same.\n")).output,
              HasSubstr("up to date"));

  const std::string before = backends();
  const Json changed = must(Json::parse(apply(file_with(to_second), {"--json"}).output));
  EXPECT_EQ(changed["changes"].dump(), R"([{"action":"change","kind":"sink","name":"hook","keys":["webhook"]}])");
  source("insert into orders values (2)");
  ASSERT_TRUE(eventually([&] { return second.request_count() == 1; }));
  EXPECT_EQ(first.request_count(), 1);
  sync();
  EXPECT_EQ(backends(), before);

  const Finished unconfirmed = apply(file_with(""));
  EXPECT_EQ(unconfirmed.status, 1);
  EXPECT_THAT(unconfirmed.errors, AllOf(HasSubstr("would remove hook"), HasSubstr("--yes")));
  kill();
  serve();
  node.await_state("hook", "streaming");
  EXPECT_THAT(apply(file_with(""), {"--yes"}).output, HasSubstr("remove sink hook"));
  EXPECT_TRUE(node.status_of("hook").is_null());

  EXPECT_EQ(apply("store", {"--remove"}).status, 1);
  EXPECT_THAT(apply("store", {"--remove", "--yes"}).output, HasSubstr("waltide drop"));
  EXPECT_TRUE(node.status_of("shop").is_null());
  EXPECT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
  EXPECT_THAT(apply("store", {"--remove", "--yes"}).errors, HasSubstr("no pipeline store"));
  // Its topics outlast it.
  EXPECT_THAT(apply(file_with("", "other.yaml")).errors,
              HasSubstr("belong to the pipeline that reads slot waltide_store_shop"));
}

TEST_F(Changing, ApplyRefusesWhatCannotWorkAndKeepsWhatRuns) {
  serve();
  ASSERT_EQ(apply(file_with(to_first)).status, 0);
  const auto expect_refusal = [&](const std::string& file, int status, const std::string& text) {
    const Finished refused = apply(file);
    EXPECT_EQ(refused.status, status) << refused.errors;
    EXPECT_THAT(refused.errors, HasSubstr(text));
  };
  expect_refusal(file_with("", "other.yaml"), 1, "pipeline store already has a source shop");
  expect_refusal(file_with("  hook: {from: shop, webhok: x}\n"), 2, "store.yaml:4");
  expect_refusal(file_with("  hook: {from: shop.public.orders, where: totl > 1, webhook: '${FIRST}'}\n"), 1, "totl");
  expect_refusal(file_with("  hook: {from: shop.public.order, webhook: '${FIRST}'}\n"), 1,
                 "captures no table public.order");
  expect_refusal("missing.yaml", 2, "cannot read missing.yaml");

  const std::string beside = node.write_pipeline(
      fmt::format(
          "sources: {{till: {{postgres: '{}'}}}}\nsinks: {{hook: {{from: till.orders, webhook: '${{SECOND}}'}}}}",
          source.url()),
      "beside.yaml");
  expect_refusal(beside, 2, "the secret in sources.till.postgres");
  expect_refusal(
      node.write_pipeline("sources: {other: {postgres: '${SHOP}', format: debezium, debezium: {topic.prefix: shop}}}",
                          "other.yaml"),
      1, "the topics of source store.shop start with shop too");
  EXPECT_THAT(apply(beside, {"--store-secrets"}).output, HasSubstr("Applied."));
  for (const char* name : {"shop", "till"}) node.await_state(name, "streaming");
  source("insert into orders values (1)");
  EXPECT_TRUE(eventually([&] { return first.request_count() == 1 && second.request_count() == 1; }));
  EXPECT_THAT(support::run_waltide({"status", "--server", node.server()}).output, HasSubstr("sink beside.hook"));
  EXPECT_THAT(support::run_waltide({"pause", "hook", "--server", node.server()}).errors,
              HasSubstr("beside.hook or store.hook"));
}

TEST_F(Changing, AMissingVariableStopsOnlyItsSinkAndADeletedWorkersTopicComesBack) {
  serve();
  ASSERT_EQ(apply(file_with(to_second)).status, 0);
  stop();
  variables.pop_back();
  serve();
  EXPECT_THAT(node.await_state("hook", "failed")["error"].text(), HasSubstr("variable SECOND is not set"));
  sync();

  ASSERT_EQ(
      support::run_waltide({"topic", "delete", "_waltide.workers", "--force", "--yes", "--brokers", node.brokers()})
          .status,
      0);
  kill();
  serve();
  sync();
  node.await_state("hook", "failed");
  EXPECT_THAT(node.get("/v1/health").second, HasSubstr("SECOND"));
}

TEST_F(Changing, ASourceWhosePlaceAStrangerHoldsIsNotHealthy) {
  serve();
  const std::string file = node.write_pipeline("sources: {shop: {postgres: '${SHOP}'}}");
  support::Waltide stranger;
  stranger.launch({"run", file, "--brokers", node.brokers()}, variables);
  stranger.await_state("shop", "streaming");
  ASSERT_EQ(apply(file, {"--offline"}).status, 0);
  const Json waiting = node.await_state("shop", "retrying");
  EXPECT_THAT(waiting["error"].text(), HasSubstr("only stands by"));
  EXPECT_FALSE(waiting["wal_held_bytes"].is_null());
  EXPECT_EQ(node.get("/v1/health").first, 503);
  stranger.end();
  node.await_state("shop", "streaming");
}

TEST_F(Changing, AnotherClustersSlotNeedsTakeOver) {
  support::Waltide lost;
  lost.launch({"run", file_with("")}, variables);
  lost.await_state("replica", "streaming");
  ASSERT_EQ(lost.end(), 0);
  serve();
  const std::string file = node.write_pipeline("sources: {shop: {postgres: '${SHOP}'}}");
  EXPECT_THAT(apply(file).errors, HasSubstr("--take-over"));
  EXPECT_EQ(apply(file, {"--take-over"}).status, 0);
  node.await_state("shop", "streaming");
}

TEST_F(Changing, SighupRestartsOnlyWhatChangedAndABadFileChangesNothing) {
  node.launch({"run", file_with("")}, variables);
  node.await_state("shop", "streaming");
  sync();
  const std::string before = backends();
  file_with(to_first);
  reload("add sink hook");
  source("insert into orders values (1)");
  ASSERT_TRUE(eventually([&] { return first.request_count() == 1; }));

  file_with("  hook: {from: shop.public.orders, webhok: '${SECOND}'}\n");
  reload("did you mean 'webhook'?");
  file_with("  hook: {from: shop.public.orders, where: totl > 1, webhook: '${SECOND}'}\n");
  reload("totl");
  file_with(to_second + "name: renamed\n");
  reload("name has changed");
  EXPECT_THAT(support::run_waltide({"status", "--server", node.server()}).output,
              HasSubstr("its file was not reloaded"));
  source("insert into orders values (2)");
  ASSERT_TRUE(eventually([&] { return first.request_count() == 2; }));
  drain("hook");

  reload("reloaded " + file_with(to_second) + ": change sink hook (webhook)");
  source("insert into orders values (3)");
  ASSERT_TRUE(eventually([&] { return second.request_count() == 1; }));
  EXPECT_EQ(first.request_count(), 2);
  EXPECT_THAT(node.get("/v1/status").second, Not(HasSubstr("reloaded")));

  file_with("");
  reload("sink hook: removed");
  sync();
  EXPECT_EQ(backends(), before);
  stop();
}

}  // namespace
}  // namespace e2e
