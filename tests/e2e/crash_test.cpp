#include <atomic>
#include <random>
#include <set>
#include <thread>

#include "base/tasks/worker.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using Shutdown = base::ScratchPostgres::Shutdown;

class Crash : public Rig {
 protected:
  void create_bank() {
    ASSERT_EQ(must(base::run_command(support::pgbench(source.url(), {"--initialize", "--quiet"}))).status, 0);
    source("alter table pgbench_history replica identity full");
  }

  base::Process open_bank() {
    return must(base::Process::start(
        support::pgbench(source.url(), {"--no-vacuum", "--client=3", "--rate=700", "--time=280"})));
  }

  void close_bank(base::Process& bank) {
    bank.signal(SIGINT);
    ASSERT_TRUE(bank.wait(base::Seconds(30)));
    ASSERT_TRUE(
        eventually([&] { return source("select from pg_stat_activity where application_name = 'pgbench'").empty(); }));
  }

  int64_t transactions(Database& database) { return database("select count(*) from pgbench_history").number(0, 0); }

  /// Waits until `database` has over `more` transactions more than the source has now.
  bool await_transactions(Database& database, int64_t more) {
    const int64_t goal = transactions(source) + more;
    return eventually([&] { return transactions(database) > goal; }, base::Seconds(60));
  }

  /// Checks that ids are unique and that each partition is in order, and counts the events of one kind.
  int64_t count_in_order(const std::string& table, const std::string& op) {
    std::set<std::string> ids;
    std::map<int32_t, std::string> last;
    int64_t count = 0;
    for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public." + table)) {
      EXPECT_TRUE(ids.insert(event.value["id"].text()).second) << event.value.dump();
      EXPECT_LT(std::exchange(last[event.partition], event.position), event.position);
      count += event.op() == op ? 1 : 0;
    }
    return count;
  }
};

TEST_F(Crash, UnderPgbenchEachChangeIsLoggedOnceAndTheTargetShowsOnlyWholeTransactions) {
  create_bank();
  start();
  sync();
  // A table that has all its rows goes on copying until it has its key.
  node.await_state("replica", "streaming");
  base::Process bank = open_bank();
  std::atomic<int> reads = 0;
  std::jthread auditor([&](const std::stop_token& done) {
    for (Database reader(target.url()); base::sleep_for(done, base::Millis(100)); ++reads) {
      EXPECT_EQ(reader.value_or_error(R"(select count(distinct total) from (
        select sum(abalance) total from pgbench_accounts union all select sum(tbalance) from pgbench_tellers union all
        select sum(bbalance) from pgbench_branches union all select coalesce(sum(delta), 0) from pgbench_history) totals)"),
                "1");
    }
  });
  std::mt19937_64 random(support::test_seed());
  for (int round = 0; round < 10; ++round) {
    // Odd rounds are killed while they work, and even ones wherever their start has got to.
    ASSERT_TRUE(await_transactions(round % 2 == 1 ? target : source, static_cast<int64_t>(random() % 400)));
    kill();
    // With so low a threshold, it keeps changing between the stream and SQL.
    source_keys = round % 4 < 2 ? ", catch_up: 4kB" : "";
    ASSERT_TRUE(round < 9 || await_transactions(source, 1000));
    launch();
  }
  // The last start finds a backlog. Reading it is logged at the end, which under load comes after the last event.
  const auto has_read_through_sql = [&] { return node.log().contains("read its backlog through SQL"); };
  ASSERT_TRUE(eventually(
      [&] { return has_read_through_sql() || !source("select from pg_replication_slots where temporary").empty(); }));
  close_bank(bank);
  sync();
  auditor = {};
  EXPECT_GT(reads, 0);
  EXPECT_TRUE(eventually(has_read_through_sql));
  const int64_t expected = transactions(source);
  EXPECT_EQ(count_in_order("pgbench_history", "c"), expected);
  for (const char* table : {"pgbench_accounts", "pgbench_tellers", "pgbench_branches"}) {
    EXPECT_EQ(count_in_order(table, "u"), expected) << table;
  }
}

TEST_F(Crash, ACopyUnderLoadSurvivesKills) {
  create_bank();
  base::Process bank = open_bank();
  ASSERT_TRUE(eventually([&] { return transactions(source) > 200; }));
  for (const int64_t rows : {1, 20000, 60000}) {
    launch();
    ASSERT_TRUE(eventually(
        [&] {
          const base::Json status = node.status_of("shop");
          return status["state"].text() == "streaming" || status["events"].integer() >= rows;
        },
        base::Seconds(60)));
    kill();
  }
  start();
  close_bank(bank);
  sync();
}

TEST_F(Crash, AKillInsideOneLargeTransactionLosesAndRepeatsNothing) {
  source("create table readings (id int primary key, note text)");
  start();
  // COPY gives many rows the same LSN.
  source("copy readings (id) from program 'seq 1 120000'");
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(eventually([&] {
      return node.status_of("shop")["events"].integer() > 0 ||
             target.value_or_error("select count(*) from readings") == "120000";
    }));
    kill();
    EXPECT_THAT(target.value_or_error("select count(*) from readings"),
                testing::AnyOf("0", "120000", HasSubstr("does not exist")));
    launch();
  }
  sync();
  EXPECT_EQ(count_in_order("readings", "c"), 120000);
}

TEST_F(Crash, ATransactionThatBeganFirstAndCommitsLastIsNotTakenForARepeat) {
  source("create table notes (id int primary key)");
  start();
  Database slow(source.url());
  slow("begin; insert into notes values (1); savepoint s; insert into notes values (2); rollback to s");
  source("insert into notes values (3)");
  sync();
  kill();
  start();
  slow("commit");
  sync();
  stop();
  source("insert into notes values (4)");
  launch();
  sync();
  EXPECT_EQ(count_in_order("notes", "c"), 3);
}

TEST_F(Crash, TheSourceMayShutDownOrCrash) {
  separate_target();
  source("create table notes (id serial primary key)");
  start();
  for (const Shutdown how : {Shutdown::kFast, Shutdown::kCrash}) {
    source("insert into notes select from generate_series(1, 500)");
    must(server->stop(how));
    EXPECT_THAT(node.await_state("shop", "retrying")["error"].text(), Not(testing::IsEmpty()));
    must(server->resume());
    sync();
  }
  EXPECT_EQ(count_in_order("notes", "c"), 1000);
}

TEST_F(Crash, ATargetThatCrashesGetsEachRowOnceAndHoldsNothingBack) {
  separate_target();
  source("create table visits (page text); alter table visits replica identity full");
  start();
  source("insert into visits select 'home' from generate_series(1, 5000)");
  sync();
  drain("replica");
  must(target_server->stop(Shutdown::kCrash));
  source("insert into visits select 'home' from generate_series(1, 70)");
  const std::string written = source.value("select pg_current_wal_lsn()");
  node.await_state("replica", "retrying");
  EXPECT_TRUE(eventually([&] {
    return source.value("select confirmed_flush_lsn >= '" + written + "' from pg_replication_slots") == "t";
  }));
  const base::Json status = node.status_of("replica");
  EXPECT_EQ(status["lag_events"].integer(), 70);
  EXPECT_NE(status["lag_seconds"].text(), "0");
  EXPECT_EQ(node.get("/readyz").first, 200);
  EXPECT_EQ(node.get("/v1/health").first, 503);
  must(target_server->resume());
  sync();
}

TEST_F(Crash, AFrozenWorkerIsReplacedAndDoesNoHarmWhenItWakes) {
  create_bank();
  node.launch({"serve"});
  support::Waltide first;
  support::Waltide second;
  const std::vector<std::string> run = {"run", pipeline_file(), "--brokers", node.brokers()};
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  first.launch(run);
  first.await_state("shop", "streaming");
  sync();
  second.launch(run);
  ASSERT_TRUE(eventually([&] {
    return second.status_of("shop")["standby"].boolean() && second.status_of("replica")["standby"].boolean();
  }));

  base::Process bank = open_bank();
  ASSERT_TRUE(eventually([&] { return transactions(target) > 200; }));
  first.signal(SIGSTOP);
  second.await_state("shop", "streaming");
  second.await_state("replica", "streaming");
  first.signal(SIGCONT);
  ASSERT_TRUE(eventually([&] { return first.status_of("shop")["standby"].boolean(); }, base::Seconds(60)))
      << first.log();
  close_bank(bank);
  sync();
  std::set<std::string> inserts;
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.pgbench_history"))
    inserts.insert(event.value["id"].text());
  EXPECT_EQ(std::ssize(inserts), transactions(source));
}

TEST_F(Crash, WorkersOutliveTheirBroker) {
  source("create table notes (id serial primary key)");
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  support::Waltide worker;
  worker.launch({"run", pipeline_file(), "--brokers", node.brokers()});
  worker.await_state("shop", "streaming");
  for (int round = 0; round < 2; ++round) {
    source("insert into notes select from generate_series(1, 10000)");
    kill();
    source("insert into notes select from generate_series(1, 10)");
    node.launch({"serve"});
    sync();
  }
  EXPECT_EQ(count_in_order("notes", "c"), 20020);
  kill();
  EXPECT_EQ(worker.end(), 0);
}

}  // namespace
}  // namespace e2e
