#include <atomic>
#include <thread>

#include "base/tasks/worker.h"
#include "stream/control_records.h"
#include "tests/e2e/stores.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using testing::AllOf;

class Recopy : public OnEachStore {
 protected:
  Recopy() {
    source(
        "create table users (id int primary key, email varchar(20)); insert into users select n, 'u' || n from "
        "generate_series(1, 3000) n");
  }

  void await_log(const std::string& text) {
    ASSERT_TRUE(eventually([&] { return node.log().contains(text); })) << text;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Recopy,
                         testing::Values(Flavour{Engine::kPostgres}, Flavour{Engine::kMysql, true},
                                         Flavour{Engine::kSqlite}),
                         flavour_name);

TEST_P(Recopy, KeepsRowsReadableThroughAKillAndThenSweeps) {
  source_keys = ", copy: {rate_limit: 1500}";
  start();
  sync();
  // Each stale row holds an address that another row has at the source.
  on_target(
      "create unique index mine on users (email); delete from users where id = 1;"
      "insert into users values (9001, 'u1'), (9002, 'stray'); update users set email = 'x' where id = 2999;"
      "update users set email = 'u2999' where id = 3000");
  std::atomic<int64_t> fewest = 3001;
  std::jthread reader([&, own = store->session()](const std::stop_token& done) {
    while (base::sleep_for(done, base::Millis(10))) {
      const int64_t rows = std::stoll(must(own->run("select count(*) from users")).at(0).at(0));
      fewest = std::min(fewest.load(), rows);
    }
  });
  const schemas::TableName users{"public", "users"};
  must(stream::request_resync(support::rdkafka_client({node.brokers()}), "shop", {&users, 1}, "the test wants it"));
  ASSERT_TRUE(eventually([&] { return ask("select email from users where id = 1") == "u1"; }));
  kill();
  source("insert into users values (3001, 'late'); update users set id = 0 where id = 2500");
  start();
  sync();
  reader = {};
  EXPECT_GE(fewest, 2999);
  EXPECT_EQ(ask(by_engine("select tablename from pg_tables where tablename ~ 'seen'", "show tables like '%seen%'",
                          "select name from sqlite_schema where name like '%seen%'")),
            "");
}

TEST_P(Recopy, ATargetThatWasEmptiedOrDroppedIsFilledAgain) {
  target_additions = {"visits.other"};
  source(
      "create table visits (n int); alter table visits replica identity full; insert into visits select "
      "generate_series(1, 50)");
  start();
  sync();
  // A new row must not hide that the old ones are gone.
  on_target("delete from visits");
  source("insert into visits values (51)");
  sync();
  await_log("copy table public.visits again, because it was emptied in the target");
  // A purge takes all the rows that the sink looks for, and leaves ones of several partitions.
  source("delete from users where id not between 2990 and 2995");
  const auto has_borrowed = [&] {
    return ask(fmt::format("select witnesses from {} where topic = 'shop.public.users'",
                           by_engine("waltide.tables", "waltide_tables", "waltide_tables")))
        .contains(R"("key":"")");
  };
  ASSERT_TRUE(eventually(has_borrowed));
  source("delete from users where id < 2995");
  sync();
  ASSERT_TRUE(eventually(has_borrowed));
  EXPECT_THAT(node.log(), Not(HasSubstr("copy table public.users again")));
  on_target("delete from users");
  sync();
  await_log("copy table public.users again, because it was emptied in the target");
  source("insert into users select n, 'u' || n from generate_series(1, 50) n");
  on_target("drop table users");
  sync();
  await_log("copy table public.users again, because it is gone from the target");
  stop();
  on_target("delete from users; alter table visits add other int; alter table visits drop n");
  start();
  sync();
}

class SelfRepair : public StoreRig {
 protected:
  explicit SelfRepair(Flavour chosen = {}) : StoreRig(chosen) {
    source(
        "create table users (id int primary key, email text); insert into users select n, 'u' || n from "
        "generate_series(1, 200) n");
  }

  /// Does what retention would.
  void expire_log() {
    const auto admin = support::rdkafka_client({node.brokers()});
    for (int32_t partition = 0; partition < 3; ++partition) {
      const stream::TopicPartition place{"shop.public.users", partition};
      must(admin.delete_records_before(place, must(admin.offset_at(place, stream::kLatest))));
    }
  }
};

TEST_F(SelfRepair, ASinkThatRetentionOvertookHasItsTableCopiedAgain) {
  start();
  sync();
  stop();
  node.launch({"run", pipeline_file(), "--only", "shop"});
  source("delete from users where id < 100");
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() >= 99; }));
  ASSERT_TRUE(eventually([&] { return read_topic(node.brokers(), "shop.public.users").size() == 299; }));
  expire_log();
  stop();
  start();
  sync();
  EXPECT_THAT(node.log(), HasSubstr("because retention has deleted events"));
}

TEST_F(SelfRepair, ANewFilterAppliesToTheRowsThatAreThere) {
  start();
  sync();
  for (const auto& [filter, rows] : {std::pair("id <= 10", "10"), std::pair("id > 150", "50")}) {
    stop();
    replica_keys = fmt::format(", where: {{users: {}}}", filter);
    start();
    EXPECT_TRUE(eventually([&] { return ask("select count(*) from users") == rows; })) << filter;
  }
}

TEST_F(SelfRepair, ARowThatComesToMatchWithoutItsLargeValueIsFetched) {
  source(
      "alter table users add bio text; alter table users alter bio set storage external; update users set bio = "
      "repeat('x', 5000) where id = 1");
  source_keys = ", before: keys";
  replica_keys = R"(, where: {users: "email = 'vip'"})";
  start();
  settle();
  source("update users set email = 'vip' where id = 1");
  EXPECT_TRUE(eventually([&] { return ask("select id, length(bio) from users") == "1,5000"; }));
}

TEST_F(SelfRepair, ASinkThatIsStuckOnARowSkipsToABackfillOrAResync) {
  start();
  sync();
  on_target("alter table users add check (email <> 'bad')");
  const auto get_stuck = [&](int id) {
    source(fmt::format("update users set email = 'bad' where id = {}", id));
    EXPECT_THAT(failure(), AllOf(HasSubstr(fmt::format("row (id={}, email=bad", id)),
                                 HasSubstr("waltide backfill store.replica --table public.users")));
    // The change of shape keeps the correction out of the step that fails.
    source(fmt::format("alter table users add note{0} text; update users set email = 'good' where id = {0}", id));
  };
  get_stuck(1);
  const base::Finished asked =
      support::run_waltide({"backfill", "replica", "--table", "public.users", "--server", node.server()});
  ASSERT_EQ(asked.status, 0) << asked.output;
  sync();
  node.await_state("replica", "streaming");
  get_stuck(2);
  const schemas::TableName users{"public", "users"};
  must(stream::request_resync(support::rdkafka_client({node.brokers()}), "shop", {&users, 1}, "the test wants it"));
  sync();
}

TEST_F(SelfRepair, VerifyHasATableCopiedIfItsRowsCannotBeRepairedOneByOne) {
  start();
  sync();
  on_target(
      "create unique index mine on users (email); update users set email = '' where id = 1;"
      "update users set email = 'u1' where id = 2; update users set email = 'u2' where id = 1;"
      "insert into users select n, n from generate_series(1000, 1010) n");
  const base::Finished repaired = command("verify", {"--repair"});
  EXPECT_EQ(repaired.status, 0) << repaired.errors;
  EXPECT_THAT(repaired.output, HasSubstr("13 differences, copied again"));
  EXPECT_EQ(difference(), "");
}

TEST_F(SelfRepair, VerifyAllowsForMasks) {
  source_keys = ", mask_columns: {users.email: {text: hidden}, users.id: {hash: 0123456789abcdef0123456789abcdef}}";
  start();
  settle();
  EXPECT_EQ(command("verify").status, 0);
  on_target(
      "update users set email = 'u' where id = (select min(id) from users); insert into users values ('no hash', "
      "'hidden')");
  EXPECT_THAT(command("verify", {"--repair"}).output, HasSubstr("2 differences, 2 repaired"));
  EXPECT_EQ(ask("select count(*), max(email) from users"), "200,hidden");
}

class RestoredFile : public SelfRepair {
 protected:
  RestoredFile() : SelfRepair({Engine::kSqlite}) {}
};

TEST_F(RestoredFile, IsBroughtUpToDateFromTheLogOrByACopy) {
  start();
  sync();
  const std::string backup = store->url() + ".backup";
  on_target(fmt::format("vacuum into '{}'", backup));
  for (const bool expired : {false, true}) {
    source("update users set email = email || '!'; delete from users where id = (select min(id) from users)");
    sync();
    if (expired) expire_log();
    node.signal(SIGSTOP);
    for (const char* suffix : {"", "-wal", "-shm"}) std::filesystem::remove(store->url() + suffix);
    std::filesystem::copy(backup, store->url());
    node.signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return difference().empty(); })) << difference();
    EXPECT_EQ(node.log().contains("asking source"), expired);
  }
}

}  // namespace
}  // namespace e2e
