#include <random>
#include <thread>

#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using Copy = Rig;

/// Replays a topic as any consumer would, and fails wherever an event does not follow from the ones before it.
std::map<std::string, std::string> rebuild(const std::vector<LoggedEvent>& events) {
  std::map<std::string, std::string> rows;
  for (const LoggedEvent& event : events) {
    const auto known = rows.find(event.key);
    const base::Json& earlier = event.value[event.op() == "r" ? "after" : "before"];
    if (known != rows.end()) {
      EXPECT_EQ(known->second, earlier.dump()) << event.value.dump();
    }
    event.op() == "d" ? void(rows.erase(event.key)) : void(rows[event.key] = event.value["after"].dump());
  }
  return rows;
}

TEST_F(Copy, RowsThatChangeWhileTheyAreCopiedFollowOneHistory) {
  source(R"(create table counters (id int primary key, n int); alter table counters replica identity full;
    insert into counters select n, 0 from generate_series(1, 50000) n;
    create table documents (id int primary key, n int, body text); alter table documents alter body set storage external;
    insert into documents select n * 1000, 0, repeat(md5(n::text), 100) from generate_series(1, 6000) n;
    create table bag (n int); alter table bag replica identity full; insert into bag select n % 50 from generate_series(1, 3000) n)");
  const uint64_t seed = support::test_seed();
  std::jthread writer([&](const std::stop_token& done) {
    Database session(source.url());
    for (std::mt19937_64 random(seed); !done.stop_requested();) {
      // Documents move to keys on either side of the copy, and leave their bodies out of the stream as they do.
      session(fmt::format(
          R"(update counters set n = n + 1 where id between {0} and {0} + 3; delete from counters where id = {1};
        insert into counters values ({2}, 0) on conflict do nothing; update documents set n = n + 1 where id = {3} * 1000;
        update documents set id = {4} where id = {5} * 1000 and not exists (select from documents where id = {4});
        update bag set n = {6} where ctid = (select ctid from bag where n = {7} limit 1))",
          random() % 50000, random() % 50000, random() % 60000, random() % 6000, random() % 6000000, random() % 6000,
          random() % 50, random() % 50));
    }
  });
  start();
  writer = {};
  sync();
  EXPECT_EQ(std::to_string(rebuild(read_topic(node.brokers(), "shop.public.counters")).size()),
            source.value("select count(*) from counters"));
}

TEST_F(Copy, ACommitThatIsStreamedBeforeItIsVisibleIsNotOverwritten) {
  source("create table prices (id int primary key, cents int); insert into prices values (1, 100)");
  source("alter database shop set synchronous_commit = local");
  source("alter database replica set synchronous_commit = local");
  source("alter system set synchronous_standby_names = 'absent'");
  source("set synchronous_commit = local; select pg_reload_conf()");
  start();
  sync();
  stop();
  source("alter table prices add token float8 default random()");

  // This commit is in the WAL, and stays invisible while it waits for a standby that never comes.
  std::jthread stuck([&] { Database(source.url())("set synchronous_commit = on; update prices set cents = 200"); });
  const std::string waiting = "from pg_stat_activity where wait_event = 'SyncRep'";
  EXPECT_TRUE(eventually([&] { return !source("select " + waiting).empty(); }));
  launch();
  EXPECT_TRUE(eventually([&] { return target.value_or_error("select cents from prices") == "200"; }));
  source("insert into heartbeat default values");
  EXPECT_TRUE(eventually([&] { return target.value_or_error("select count(*) from heartbeat") == "2"; }));
  EXPECT_EQ(source.value("select cents from prices"), "100");
  EXPECT_EQ(node.await_state("shop", "preparing")["error"], base::Json());
  source("select pg_cancel_backend(pid) " + waiting);
  stuck = {};
  node.await_state("shop", "streaming");
  sync();
}

TEST_F(Copy, RowsWrittenBeforeATableIsPublishedArriveWhenTheyCommit) {
  start();
  stop();
  source("create table late (id int primary key)");
  Database slow(source.url());
  slow("begin; insert into late values (1)");
  launch();
  ASSERT_TRUE(
      eventually([&] { return !source("select from pg_publication_tables where tablename = 'late'").empty(); }));
  source("insert into late values (2)");
  ASSERT_TRUE(eventually([&] { return target.value_or_error("select max(id) from late") == "2"; }));
  slow("commit");
  sync();
}

TEST_F(Copy, ALockedTableWaitsWithoutHoldingUpTheOthers) {
  start();
  stop();
  source(
      "create table a_locked (id int primary key); insert into a_locked values (1); create table free (id int primary "
      "key); insert into free values (2)");
  Database migration(source.url());
  migration("begin; lock a_locked");
  launch();
  EXPECT_TRUE(eventually([&] { return target.value_or_error("select id from free") == "2"; }));
  migration("commit");
  sync();
}

TEST_F(Copy, SnapshotNeverSendsOnlyChanges) {
  source("create table notes (id int primary key, body text); insert into notes values (1, 'old'), (2, 'old')");
  source_keys = ", snapshot: never";
  start();
  source("update notes set body = 'new' where id = 2");
  ASSERT_TRUE(
      eventually([&] { return target.value_or_error("select string_agg(id || body, ',') from notes") == "2new"; }));
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.notes").size(), 1);
}

}  // namespace
}  // namespace e2e
