#include <filesystem>

#include "stream/control_records.h"
#include "tests/e2e/rig.h"
#include "tests/support/clients.h"
#include "tests/support/server_copies.h"

namespace e2e {
namespace {

using Shutdown = base::ScratchPostgres::Shutdown;

class LostHistory : public Rig {
 protected:
  void SetUp() override {
    source("create table notes (id int primary key, body text); insert into notes values (1, 'a'), (2, 'b')");
    source("create table bag (n int); alter table bag replica identity full; insert into bag values (1), (1)");
  }

  /// Stops the pipeline, and changes rows in each way.
  void open_gap() {
    start();
    sync();
    stop();
    ASSERT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
    source(
        "delete from notes where id = 1; update notes set body = 'c'; insert into notes values (3); update bag set n = "
        "2");
  }

  std::vector<stream::Gap> gaps() {
    const auto admin = support::rdkafka_client({node.brokers()});
    return stream::find_gaps(must(stream::ControlLog::open(admin)), "shop");
  }

  void expect_repair(const std::string& reason) {
    sync();
    node.await_state("shop", "streaming");
    EXPECT_THAT(node.log(), HasSubstr("copying every table again, because " + reason));
    const std::vector<stream::Gap> found = gaps();
    ASSERT_EQ(found.size(), 1);
    EXPECT_THAT(found[0].tables, testing::Contains(schemas::TableName{"public", "notes"}));
    EXPECT_TRUE(began_ms_ <= found[0].from_ms && found[0].from_ms < found[0].to_ms);

    source("update notes set body = 'last' where id = 2");
    sync();
    std::map<int32_t, std::string> positions;
    for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.notes")) {
      EXPECT_LT(std::exchange(positions[event.partition], event.position), event.position);
      if (event.value["after"]["body"].text() != "last") continue;
      EXPECT_EQ(event.value["before"]["body"].text(), "c");
    }
  }

  /// Makes `to` the source's only running server. The pipeline knows both.
  void promote(base::ScratchPostgres& standby) {
    must(server->stop(Shutdown::kCrash));
    source = Database(standby.url("shop"));
    source("select pg_promote()");
  }

  std::unique_ptr<base::ScratchPostgres> add_standby() {
    separate_target();
    const bool syncs = has_failover_slots();
    auto standby = support::start_standby(
        *server, syncs ? std::vector<std::string>{"hot_standby_feedback=on", "sync_replication_slots=on"}
                       : std::vector<std::string>());
    const std::string first = server->address().text();
    source_url.replace(source_url.find(first), first.size(), standby->address().text() + "," + first);
    return standby;
  }

  bool has_failover_slots() { return source("show server_version_num").number(0, 0) >= 170000; }

  void await_replay(const base::ScratchPostgres& standby) {
    Database follower(standby.url("shop"));
    const std::string end = source.value("select pg_current_wal_lsn()");
    ASSERT_TRUE(eventually([&] { return follower.value("select pg_last_wal_replay_lsn() >= '" + end + "'") == "t"; }));
  }

 private:
  const int64_t began_ms_ = base::unix_ms();
};

TEST_F(LostHistory, ADroppedSlotIsMadeAgainAndTheTablesCopied) {
  open_gap();
  source("select pg_drop_replication_slot('waltide_store_shop')");
  launch();
  expect_repair("replication slot waltide_store_shop no longer exists");
}

TEST_F(LostHistory, SoIsOneThatSomeoneRecreated) {
  open_gap();
  source("select pg_drop_replication_slot('waltide_store_shop')");
  source("select pg_create_logical_replication_slot('waltide_store_shop', 'pgoutput')");
  launch();
  expect_repair("replication slot waltide_store_shop is at");
}

TEST_F(LostHistory, SoIsOneThatTheServerInvalidated) {
  open_gap();
  source("alter system set max_slot_wal_keep_size = 0");
  source("select pg_reload_conf()");
  ASSERT_TRUE(eventually([&] {
    source("insert into heartbeat default values; select pg_switch_wal()");
    source("checkpoint");
    return source.value("select wal_status from pg_replication_slots") == "lost";
  }));
  source("alter system reset max_slot_wal_keep_size");
  source("select pg_reload_conf()");
  launch();
  expect_repair("PostgreSQL has invalidated");
}

TEST_F(LostHistory, APublicationThatIsDroppedWhileItStreamsIsMadeAgain) {
  start();
  sync();
  source("drop publication waltide_store_shop; delete from notes where id = 1; update notes set body = 'c'");
  ASSERT_TRUE(eventually([&] { return node.log().contains("copying every table again"); }));
  expect_repair("publication waltide_store_shop no longer exists");
}

TEST_F(LostHistory, AnAdministratorsPublicationThatWasMissingForAWhileIsNoticed) {
  source("create publication waltide_store_shop for all tables");
  open_gap();
  source("drop publication waltide_store_shop");
  source("insert into notes values (4)");
  source("create publication waltide_store_shop for all tables");
  launch();
  ASSERT_TRUE(eventually([&] { return node.log().contains("because the publication did not exist"); }));
  sync();
}

TEST_F(LostHistory, ATableThatWasOutOfThePublicationIsCopiedAndOnlyItHasAGap) {
  start();
  source("alter publication waltide_store_shop drop table notes; delete from notes where id = 1");
  sync();
  source(
      "alter publication waltide_store_shop set (publish = 'insert'); commit; update bag set n = 5; commit;"
      "alter publication waltide_store_shop set (publish = 'insert, update, delete, truncate')");
  sync();
  ASSERT_GE(gaps().size(), 2);
  EXPECT_THAT(gaps().front().tables, testing::ElementsAre(schemas::TableName{"public", "notes"}));
}

TEST_F(LostHistory, AServerThatWasRestoredAndHasOvertakenTheLogIsRefusedUntilItIsTakenOver) {
  separate_target();
  start();
  sync();
  stop();
  must(server->stop(Shutdown::kFast));
  const std::string data = server->data_folder();
  ASSERT_EQ(must(base::run_command({{"cp", "-a", data, data + ".old"}})).status, 0);
  must(server->resume());
  start();
  source("insert into notes values (9, 'never happened')");
  sync();
  stop();
  must(server->stop(Shutdown::kFast));
  std::filesystem::remove_all(data);
  std::filesystem::rename(data + ".old", data);
  must(server->resume());
  source(
      "update notes set body = 'c'; insert into bag select generate_series(1, 5000); select setval('heartbeat_id_seq', "
      "100)");
  launch();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("--take-over"));
  EXPECT_EQ(target.value("select body from notes where id = 9"), "never happened");
  stop();
  node.launch({"run", pipeline_file(), "--take-over"});
  expect_repair("the server's WAL is not");
}

TEST_F(LostHistory, AnotherServerIsRefusedUntilItIsTakenOver) {
  target_additions = {"bag"};
  start();
  sync();
  stop();
  const auto other = must(base::ScratchPostgres::start({"fsync=off"}));
  source = Database(source_url = other->url());
  source(R"(create table heartbeat (id bigserial primary key); select setval('heartbeat_id_seq', 100);
    create table notes (id int primary key, body text); insert into notes values (2, 'c'))");
  launch();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("--take-over"));
  EXPECT_TRUE(source("select from pg_publication").empty());
  stop();
  node.launch({"run", pipeline_file(), "--take-over"});
  expect_repair("the source is now another server");
}

TEST_F(LostHistory, APromotedStandbyIsFollowedAndWithAFailoverSlotNothingIsCopied) {
  const auto standby = add_standby();
  const bool keeps_slot = has_failover_slots();
  start();
  source("update notes set body = 'c'");
  sync();
  Database follower(standby->url("shop"));
  // The standby keeps a slot only once that needs nothing that it has discarded.
  ASSERT_TRUE(!keeps_slot ||
              eventually(
                  [&] {
                    source("select pg_log_standby_snapshot()");
                    return follower.value_or_error("select synced and not temporary from pg_replication_slots") == "t";
                  },
                  base::Seconds(90)));
  // An idle source still moves its slot, so it is stopped before the standby catches up.
  ASSERT_EQ(support::run_waltide({"pause", "shop", "--server", node.server()}).status, 0);
  await_replay(*standby);
  promote(*standby);
  source("delete from notes where id = 1");
  ASSERT_EQ(support::run_waltide({"resume", "shop", "--server", node.server()}).status, 0);
  if (!keeps_slot) return expect_repair("replication slot waltide_store_shop no longer exists");
  sync();
  EXPECT_THAT(gaps(), testing::IsEmpty());
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.notes").back().stamp.position.generation, 1);
}

TEST_F(LostHistory, AStandbyThatWasBehindTakesTheReplicaBackWithIt) {
  const auto standby = add_standby();
  start();
  source("update notes set body = 'c'");
  await_replay(*standby);
  must(standby->stop(Shutdown::kFast));
  source("insert into notes values (9, 'never happened')");
  sync();
  must(server->stop(Shutdown::kCrash));
  must(standby->resume());
  promote(*standby);
  source("select setval('heartbeat_id_seq', 100)");
  expect_repair("the server's timeline diverged");
}

}  // namespace
}  // namespace e2e
