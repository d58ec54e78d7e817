#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

/// Hook `all` takes every kind of event, and `inserts` only those.
class MissedRows : public Rig {
 protected:
  MissedRows() {
    source(R"(create table ev (id int primary key) partition by range (id);
              create table ev1 partition of ev for values from (0) to (100);
              create table ev2 partition of ev for values from (100) to (200);
              create table ev3 partition of ev for values from (200) to (300);
              insert into ev values (1), (2), (101);
              create table plain (id int primary key); insert into plain values (1), (2))");
    more_sinks = fmt::format(
        "  all: {{from: [shop.ev, shop.plain], webhook: '{0}'}}\n"
        "  inserts: {{from: [shop.ev, shop.plain], ops: insert, webhook: '{0}'}}\n",
        endpoint.url());
  }

  /// The hooks that have a gap once the replica is right again. It accepts their gaps.
  std::string gaps_after(const char* sql, bool while_stopped = false) { return gaps_after_each({sql}, while_stopped); }

  std::string gaps_after_each(const std::vector<std::string>& commands, bool while_stopped) {
    // The catalog scan that finds this table has seen all earlier rows.
    source(fmt::format("create table marker_{} (id int primary key)", ++markers_));
    sync();
    if (while_stopped) stop();
    for (const std::string& sql : commands) source(sql);
    if (while_stopped) start();
    source(fmt::format("create table marker_{} (id int primary key)", ++markers_));
    sync();
    node.await_state("shop", "streaming");
    // A hook has read of a gap by the time that it sends a later event, and has its status by the one after.
    for (int round = 0; round < 2; ++round) {
      const size_t sent = endpoint.request_count();
      source("insert into plain select coalesce(max(id), 0) + 1 from plain");
      sync();
      EXPECT_TRUE(eventually([&] { return endpoint.request_count() >= sent + 2; }));
      for (const char* hook : {"all", "inserts"}) drain(hook);
    }
    std::string hooks;
    for (const char* hook : {"all", "inserts"}) {
      if (node.status_of(hook)["gaps"].items().empty()) continue;
      hooks += fmt::format("{}{}", hooks.empty() ? "" : " ", hook);
      EXPECT_EQ(support::run_waltide({"resume", hook, "--accept-gap", "--server", node.server()}).status, 0);
    }
    return hooks;
  }

  support::Endpoint endpoint;

 private:
  int markers_ = 0;
};

TEST_F(MissedRows, WhatAPartitionBringsOrTakesIsAGapForTheHooksThatWouldHaveGotIt) {
  start();
  EXPECT_EQ(gaps_after("truncate ev1"), "all");
  EXPECT_EQ(gaps_after("create table ev4 (like ev); insert into ev4 values (301);"
                       "alter table ev attach partition ev4 for values from (300) to (400)"),
            "all inserts");
  EXPECT_EQ(gaps_after(
                "alter table ev2 set unlogged; commit; insert into ev values (102); commit; alter table ev2 set logged",
                true),
            "all inserts");
  EXPECT_EQ(gaps_after("drop table ev4"), "all");
}

TEST_F(MissedRows, OrdinaryUpkeepOfPartitionsIsNone) {
  start();
  EXPECT_EQ(gaps_after("vacuum full ev"), "");
  EXPECT_EQ(gaps_after("create table ev4 (like ev); alter table ev attach partition ev4 for values from (300) to (400);"
                       "insert into ev values (301); commit; insert into ev values (302)",
                       true),
            "");
  EXPECT_EQ(gaps_after("truncate ev; insert into ev values (3)"), "");
  const std::string before = node.log();
  EXPECT_EQ(
      gaps_after("create table ev5 partition of ev for values from (400) to (500); insert into ev values (401), (402)"),
      "");
  EXPECT_THAT(node.log().substr(before.size()), Not(HasSubstr(" again, because")));
}

TEST_F(MissedRows, NorIsItWithRowsThatAreNewOrChangeAtOnce) {
  start();
  EXPECT_EQ(gaps_after_each({"insert into ev values (201)", "vacuum full ev"}, true), "");
  EXPECT_EQ(gaps_after("create table ev4 partition of ev for values from (300) to (400);"
                       "insert into ev values (301), (302), (3); commit; update ev set id = 303 where id = 301",
                       true),
            "");
  EXPECT_EQ(gaps_after("alter table ev add price int default 5; commit; alter table ev alter price type bigint", true),
            "");
  EXPECT_EQ(gaps_after("alter table ev add luck float default random()"), "");
}

TEST_F(MissedRows, OtherDdlHidesNone) {
  source("create publication waltide_store_shop for all tables with (publish_via_partition_root)");
  start();
  EXPECT_EQ(gaps_after("truncate ev1; create index on ev (id); alter table ev add note text"), "all");
  EXPECT_EQ(
      gaps_after("alter table plain set unlogged; commit; delete from plain where id = 1; commit;"
                 "alter table plain set logged; commit; create index on plain (id); alter table plain add note text",
                 true),
      "all inserts");
}

TEST_F(MissedRows, APartitionThatIsMadeFilledAndTruncatedAtOnceIsCopied) {
  start();
  EXPECT_EQ(gaps_after("create table ev4 partition of ev for values from (300) to (400);"
                       "insert into ev select generate_series(300, 350); truncate ev4; insert into ev values (300)"),
            "all");
}

TEST_F(MissedRows, SoIsOneThatIsMadeFilledDetachedAndAttachedUnseen) {
  start();
  EXPECT_EQ(gaps_after_each({"create table ev4 partition of ev for values from (300) to (400)",
                             "insert into ev values (301), (302)", "alter table ev detach partition ev4",
                             "delete from ev4 where id = 301",
                             "alter table ev attach partition ev4 for values from (300) to (400)"},
                            true),
            "all inserts");
}

TEST_F(MissedRows, SoIsOneThatLosesRowsBeforeItsTableIsFirstSeen) {
  source("create publication waltide_store_shop for all tables with (publish_via_partition_root)");
  start();
  sync();
  stop();
  for (const std::string table : {"emptied", "detached", "sound"}) {
    source(
        fmt::format("create table {0} (id int primary key) partition by range (id);"
                    "create table {0}_1 partition of {0} default",
                    table));
    source(fmt::format("insert into {} values (1), (2)", table));
  }
  source("truncate emptied_1");
  source("alter table detached detach partition detached_1; delete from detached_1 where id = 1");
  source("alter table detached attach partition detached_1 default");
  start();
  sync();
  EXPECT_THAT(node.log(), Not(HasSubstr("copying table public.sound again")));
}

TEST_F(MissedRows, SoIsATableThatWasUnloggedForAWhileUnderAPublicationOfAllTables) {
  source("create publication waltide_store_shop for all tables with (publish_via_partition_root)");
  start();
  EXPECT_EQ(gaps_after("alter table plain set unlogged; commit; delete from plain where id = 1; commit; alter table "
                       "plain set logged",
                       true),
            "all inserts");
  const std::string before = node.log();
  EXPECT_EQ(gaps_after("vacuum full plain", true), "");
  EXPECT_EQ(gaps_after("truncate plain; insert into plain values (7)", true), "");
  EXPECT_EQ(gaps_after("truncate plain"), "");
  EXPECT_THAT(node.log().substr(before.size()), Not(HasSubstr(" again, because")));
}

TEST_F(MissedRows, AHookOnAParentGetsTheRowsOfItsChildren) {
  source("create table early (primary key (id)) inherits (plain)");
  source_keys = ", tables: [heartbeat, ev, plain]";
  more_sinks = fmt::format("  hook: {{from: shop.plain, webhook: '{}'}}\n", endpoint.url());
  start();
  source("insert into early values (10); create table late (primary key (id)) inherits (early)");
  sync();
  source("insert into late values (11)");
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 2; }));
  EXPECT_THAT(endpoint.accepted(),
              testing::UnorderedElementsAre(HasSubstr(R"("table":"early")"), HasSubstr(R"("table":"late")")));
}

}  // namespace
}  // namespace e2e
