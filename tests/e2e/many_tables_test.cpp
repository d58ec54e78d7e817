#include <sys/resource.h>

#include "tests/e2e/rig.h"
#include "tests/support/tcp_proxy.h"

namespace e2e {
namespace {

class ManyTables : public Rig {
 protected:
  /// In `statement`, %1$s is each table's number.
  void for_tables(int first, int last, std::string_view statement) {
    source(fmt::format("do $$ begin for n in {}..{} loop execute format('{}', n); end loop; end $$", first, last,
                       statement));
  }
};

TEST_F(ManyTables, MorePartitionsThanDescriptorsAreCopiedAndResumedOnce) {
  for_tables(1, 420, "create table t%1$s (id int primary key); insert into t%1$s select generate_series(1, 20)");
  // A record that is applied twice shows in a table without a key.
  for_tables(1, 60,
             "create table k%1$s (n int); alter table k%1$s replica identity full; insert into k%1$s values (1)");
  launch();
  // It raises its own limit before it answers.
  ASSERT_TRUE(eventually([&] { return !node.status_of("shop").is_null(); }));
  const rlimit few{1024, 1024};
  ASSERT_EQ(::prlimit(node.pid(), RLIMIT_NOFILE, &few, nullptr), 0);
  node.await_state("replica", "streaming");
  for_tables(1, 60, "insert into k%s values (2)");
  sync();
  for_tables(1, 3, "insert into k%s values (3)");
  // In so large a catalog the source does not take a digest each second.
  source("create table late (id int primary key); insert into late values (1)");
  sync();
  source("alter table t1 alter id set default 7");
  EXPECT_TRUE(eventually([&] { return !target("select from pg_attrdef where adrelid = 't1'::regclass").empty(); }));
  EXPECT_EQ(target.value("select format from waltide.positions"), "2");
  EXPECT_THAT(node.log(), Not(HasSubstr("open files")));
  kill();
  for_tables(3, 5, "insert into k%s values (4)");
  launch();
  sync();
}

TEST_F(ManyTables, AStepOverFiftyTakesAFewRoundTrips) {
  for_tables(1, 50,
             "create table t%1$s (id int primary key, n int); insert into t%1$s select generate_series(1, 90), 0");
  const support::TcpProxy proxy(server->address(), base::Millis(5));
  Database direct(target.url());
  target = Database(proxy.in(target.url()));
  start();
  target = std::move(direct);
  sync();
  // The sink's periodic checks can fall into any one step.
  int64_t fewest = INT64_MAX;
  for (int step = 1; step <= 8; ++step) {
    const int64_t before = proxy.round_trips();
    for_tables(1, 50,
               fmt::format("update t%1$s set n = {0} where id <= %1$s; delete from t%1$s where id = 91 - {0}; "
                           "insert into t%1$s select generate_series(100 * {0}, 100 * {0} + %1$s)",
                           step));
    ASSERT_TRUE(eventually([&] { return target.value("select n from t50 where id = 1") == std::to_string(step); }));
    fewest = std::min(fewest, proxy.round_trips() - before);
  }
  EXPECT_LE(fewest, 10);
  sync();
  stop();
}

using LargeCatalogs = ManyTables;

TEST_F(LargeCatalogs, ASinkThatIsWidenedToMoreTablesThanItCanLockGetsThemAll) {
  for (int first = 1; first <= 9000; first += 500)
    for_tables(first, first + 499, "create table t%1$s (id int primary key); insert into t%1$s values (1)");
  const auto run_with = [&](std::string_view from) {
    node.launch({"run", node.write_pipeline(fmt::format(
                            "sources: {{shop: {{postgres: '{}'}}}}\nsinks: {{replica: {{from: {}, postgres: '{}'}}}}",
                            source.url(), from, target.url()))});
  };
  const auto await_heartbeat = [&] {
    const std::string beat = source.value("insert into heartbeat default values returning id");
    return eventually([&] { return target.value_or_error("select max(id) from heartbeat") == beat; },
                      base::Seconds(200));
  };
  run_with("shop.public.heartbeat");
  ASSERT_TRUE(eventually([&] { return node.log().contains("source shop: streaming"); }, base::Seconds(200)));
  ASSERT_TRUE(await_heartbeat());
  stop();
  run_with("shop");
  ASSERT_TRUE(await_heartbeat());
  EXPECT_TRUE(eventually([&] { return target.value_or_error("table t999") == "1"; }));
  for (int table = 1; table <= 9000; ++table) ASSERT_EQ(target.value(fmt::format("table t{}", table)), "1") << table;
}

TEST_F(LargeCatalogs, ARunningSourceKeepsItsTablesAndRefusesOnePastTheLimit) {
  source_keys = ", snapshot: never";
  for (int first = 2; first <= 20000; first += 500)
    for_tables(first, std::min(first + 499, 20000), "create table t%1$s (id int primary key)");
  node.launch(
      {"run", node.write_pipeline(fmt::format("sources: {{shop: {{postgres: '{}'{}}}}}", source.url(), source_keys))});
  ASSERT_TRUE(eventually([&] { return node.log().contains("source shop: streaming"); }, base::Seconds(200)));
  source("create table surplus (id int primary key)");
  base::Json surplus;
  ASSERT_TRUE(eventually([&] { return !(surplus = node.table_status("shop", "public.surplus")).is_null(); },
                         base::Seconds(100)));
  EXPECT_THAT(surplus.dump(), HasSubstr("more than 20000 tables"));
  source("insert into t20000 values (1)");
  EXPECT_TRUE(eventually([&] { return read_topic(node.brokers(), "shop.public.t20000").size() == 1; }));
}

TEST_F(LargeCatalogs, ASourceWithMoreTablesThanTheLimitIsRefusedBeforeASlotIsMade) {
  // With the heartbeat's, they are one too many.
  for (int first = 1; first <= 20000; first += 500)
    for_tables(first, first + 499, "create table t%1$s (n int); alter table t%1$s replica identity full");
  const base::Finished run = support::run_waltide(node.with_flags({"run", pipeline_file()}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.errors, HasSubstr("more than 20000 tables"));
  EXPECT_THAT(run.errors, HasSubstr("exclude_tables"));
  EXPECT_TRUE(source("select from pg_replication_slots").empty());
  source("drop table t1");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("20000 tables in PostgreSQL"));
}

}  // namespace
}  // namespace e2e
