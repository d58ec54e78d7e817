#include "base/text/text.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using base::Finished;
using support::run_waltide;
using testing::AllOf;

/// The command failed with one message, and at most a line with its fix.
void expect_one_message(const Finished& done, int status, const testing::Matcher<std::string>& message) {
  EXPECT_EQ(done.status, status) << done.errors;
  EXPECT_THAT(done.errors, message);
  EXPECT_THAT(done.errors, testing::MatchesRegex("waltide: [^\n]*\n(  Fix: [^\n]*\n)?"));
}

std::string unused_address() { return must(base::reserve_loopback_address()).text(); }

TEST(Program, TheDemoRunsTheExamplesAndCleansUp) {
  const base::TempDir folder = must(base::TempDir::create("waltide-test"));
  std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
  const Finished done = run_waltide({"demo", "--seconds", "3"}, {"TMPDIR=" + folder.path().string()});
  EXPECT_EQ(done.status, 0) << done.errors;
  EXPECT_THAT(done.output,
              AllOf(HasSubstr("charges 32.50 for order 1 with 2 items, billed to Ann at 3 Mill Lane, York"),
                    HasSubstr("charges 83.25 for order 2 with 2 items, billed to Ben"), HasSubstr("packs order 1"),
                    HasSubstr("order 1 went from new to paid"), HasSubstr("Mug is down to 9 (was 12)"),
                    HasSubstr("matches the shop: 3 products"), HasSubstr("The console is at http://127.0.0.1:")));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Program, BadUsageAndBadFilesExitWithTwo) {
  support::Waltide node;
  expect_one_message(run_waltide({"run"}), 2, HasSubstr("FILE is required"));
  expect_one_message(run_waltide({"run", "missing.yaml"}), 2, HasSubstr("cannot read missing.yaml"));
  expect_one_message(run_waltide({"serve", "--listen", "9092"}), 2, HasSubstr("--listen: '9092' is not an address"));
  const std::string file = node.write_pipeline("sources:\n  shop:\n    postgres: dbname=shop\n    partitons: 3\n");
  expect_one_message(run_waltide(node.with_flags({"run", file})), 2,
                     AllOf(HasSubstr(file + ":4"), HasSubstr("did you mean 'partitions'?")));
  EXPECT_FALSE(std::filesystem::exists(node.data_dir()));
}

TEST(Program, AnUnreachableDatabaseGivesOneMessageWithoutItsPassword) {
  support::Waltide node;
  const std::string address = unused_address();
  const std::string url = fmt::format("postgresql://app:hunter2@{}/shop", address);
  const auto message =
      AllOf(HasSubstr("cannot connect to PostgreSQL at " + address + "/shop"), Not(HasSubstr("hunter2")));
  const std::string file = node.write_pipeline("sources: {shop: {postgres: '${URL}'}}");
  expect_one_message(run_waltide(node.with_flags({"run", file}), {"URL=" + url}), 1, message);
  expect_one_message(run_waltide(node.with_flags({"replicate", url, url})), 1, message);
  EXPECT_THAT(run_waltide({"check", file}, {"URL=" + url}).output, message);
  EXPECT_EQ(run_waltide({"check", "--offline", file}, {"URL=" + url}).status, 0);
}

TEST(Program, APortOrAFolderInUseGivesOneMessage) {
  support::Waltide node;
  support::Waltide other;
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  EXPECT_EQ(node.get("/healthz").first, 200);
  const std::string http = node.server().substr(std::string_view("http://").size());
  const auto serve = [](const std::string& folder, const std::string& listen, const std::string& api) {
    return run_waltide({"serve", "--data-dir", folder, "--listen", listen, "--http", api}, {"WALTIDE_LOG=warn"});
  };
  expect_one_message(serve(node.data_dir(), unused_address(), unused_address()), 1,
                     AllOf(HasSubstr(node.data_dir()), HasSubstr("in use")));
  expect_one_message(serve(other.data_dir(), node.brokers(), unused_address()), 1,
                     AllOf(HasSubstr(node.brokers()), HasSubstr("in use")));
  expect_one_message(serve(other.data_dir(), unused_address(), http), 1, AllOf(HasSubstr(http), HasSubstr("in use")));
  EXPECT_EQ(node.end(), 0);
  expect_one_message(run_waltide({"status", "--server", node.server()}), 1, HasSubstr("no Waltide answers"));
}

TEST(Program, TopicsAreCreatedListedAndTailed) {
  support::Waltide node;
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  const std::vector<std::string> at = {"WALTIDE_BROKERS=" + node.brokers()};
  EXPECT_EQ(
      run_waltide({"topic", "create", "carts", "--partitions", "4", "--config", "cleanup.policy=delete"}, at).status,
      0);
  expect_one_message(run_waltide({"topic", "create", "carts"}, at), 1, HasSubstr("already exists"));
  expect_one_message(run_waltide({"topic", "create", "x", "--config", "colour=red"}, at), 1, HasSubstr("colour"));
  EXPECT_EQ(run_waltide({"topic", "list", "--json"}, at).output,
            "[{\"name\":\"carts\",\"partitions\":4,\"replicas\":1}]\n");
  ASSERT_EQ(must(base::run_command({{"kcat", "-P", "-b", node.brokers(), "-t", "carts"}}, "hello\n")).status, 0);
  EXPECT_EQ(run_waltide({"tail", "carts", "--from-start", "--count", "1"}, at).output, "hello\n");
  expect_one_message(run_waltide({"tail", "cart"}, at), 1, HasSubstr("did you mean 'carts'?"));
}

class Commands : public Rig {
 protected:
  void SetUp() override {
    source("create table products (id int primary key, stock int); insert into products values (1, 12), (2, 3)");
  }

  std::string leftovers() {
    return source.value("select (select count(*) from pg_replication_slots) || ' ' || count(*) from pg_publication");
  }
  void await_idle_slots() {
    ASSERT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
  }
};

TEST_F(Commands, StatusAndTailShowTheRunningPipeline) {
  start();
  source("update products set stock = 9 where id = 1");
  sync();
  drain("replica");
  const Finished status = run_waltide({"status", "--server", node.server()});
  EXPECT_THAT(status.output,
              AllOf(testing::ContainsRegex("source shop +streaming"),
                    testing::ContainsRegex(fmt::format("sink replica +streaming +ok +{} +[0-9.]+/s +4 +caught up",
                                                       node.has_own_broker() ? "1" : "-"))));
  const base::Json json = must(base::Json::parse(run_waltide({"status", "--json", "--server", node.server()}).output));
  EXPECT_THAT(json["sinks"].items().at(0).keys(),
              testing::IsSupersetOf({"name", "state", "lag_events", "lag_seconds", "error"}));

  const Finished low = run_waltide({"tail", "shop.public.products", "--brokers", node.brokers(), "--since", "1h",
                                    "--where", "stock < 10", "--count", "2"});
  EXPECT_THAT(base::split(base::trim(low.output), '\n'),
              testing::UnorderedElementsAre(HasSubstr(R"("after":{"id":2,"stock":3})"),
                                            HasSubstr(R"("after":{"id":1,"stock":9})")));
  EXPECT_THAT(run_waltide({"tail", "shop", "--brokers", node.brokers(), "--from-start", "--count", "4"}).output,
              HasSubstr(R"("table":"heartbeat")"));
}

TEST_F(Commands, ReplicateCopiesFollowsAndSaysHowToCleanUp) {
  source("create table secrets (id int primary key)");
  node.launch({"replicate", source.url(), target.url(), "--tables", "products,public.heart*"});
  node.await_state("shop", "streaming");
  source("drop table secrets; update products set stock = 0");
  sync();
  EXPECT_THAT(target.value_or_error("select from secrets"), HasSubstr("does not exist"));
  stop();
  EXPECT_THAT(node.log(),
              AllOf(HasSubstr("waltide drop 'user=postgres dbname=shop"), Not(HasSubstr(source.url().substr(22, 24)))));

  must(server->create_database("second"));
  expect_one_message(run_waltide(node.with_flags({"replicate", source.url(), server->url("second")})), 1,
                     HasSubstr("belong to the pipeline that reads slot"));

  await_idle_slots();
  expect_one_message(run_waltide({"drop", source.url()}), 1, HasSubstr("--yes"));
  EXPECT_EQ(leftovers(), "1 1");
  EXPECT_EQ(run_waltide({"drop", source.url(), "--yes"}).status, 0);
  EXPECT_EQ(leftovers(), "0 0");
}

TEST_F(Commands, AnotherClustersSlotNeedsTakeOver) {
  start();
  support::Waltide staging;
  const Finished refused = run_waltide(staging.with_flags({"run", pipeline_file()}), {"WALTIDE_LOG=warn"});
  expect_one_message(
      refused, 1, AllOf(HasSubstr("belong to another Waltide"), HasSubstr(node.data_dir()), HasSubstr("--take-over")));
  EXPECT_THAT(run_waltide({"drop", pipeline_file(), "--yes"}).output, HasSubstr("a running Waltide is using it"));
  sync();
  stop();
  await_idle_slots();
  EXPECT_EQ(run_waltide({"drop", pipeline_file(), "--yes", "--data-dir", staging.data_dir()}).status, 1);
  EXPECT_EQ(leftovers(), "1 1");

  replica_keys = ", existing: replace";
  staging.launch({"run", pipeline_file(), "--take-over"});
  staging.await_state("shop", "streaming");
  sync();
  launch();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("belong to another Waltide"));
}

TEST_F(Commands, CheckNamesEachUnmetPreconditionWithItsFix) {
  source(
      "create role app login password 'pw'; create table loose (n int); alter table loose owner to app;"
      "grant select on heartbeat to app; alter table heartbeat enable row level security; create unlogged table "
      "scratch (id int primary key)");
  source_url = "postgresql://app:pw" + source.url().substr(source.url().find('@'));
  source_keys = ", tables: [products, loose, heartbeat, scratch, prodcts]";
  const Finished checked = run_waltide({"check", pipeline_file()});
  EXPECT_EQ(checked.status, 1);
  for (const char* fix : {"ALTER ROLE app REPLICATION;", "GRANT CREATE ON DATABASE shop TO app;",
                          "GRANT SELECT ON public.products TO app;", "ALTER TABLE public.loose REPLICA IDENTITY FULL;",
                          "ALTER ROLE app BYPASSRLS;", "ALTER TABLE public.scratch SET LOGGED;",
                          "the nearest is public.products", "max_slot_wal_keep_size"}) {
    EXPECT_THAT(checked.output, HasSubstr(fix));
  }
  EXPECT_EQ(leftovers(), "0 0");
}

TEST(Program, AServerWithoutLogicalDecodingIsRefusedWithItsFix) {
  const auto server = must(base::ScratchPostgres::start({"wal_level=replica"}));
  support::Waltide node;
  const std::string file = node.write_pipeline("sources: {shop: {postgres: '" + server->url() + "'}}");
  expect_one_message(run_waltide(node.with_flags({"run", file})), 1,
                     HasSubstr("ALTER SYSTEM SET wal_level = logical;"));
}

TEST_F(Commands, AnAdministratorsPublicationIsUsedAndLeftAsItIs) {
  source("create publication everything for all tables");
  source_keys = ", publication: everything, slot: own_name";
  start();
  source("update products set stock = 1; create table later (id int primary key); insert into later values (1)");
  sync();
  stop();
  await_idle_slots();
  EXPECT_EQ(run_waltide({"drop", pipeline_file(), "--yes"}).status, 0);
  EXPECT_EQ(leftovers(), "0 1");
}

}  // namespace
}  // namespace e2e
