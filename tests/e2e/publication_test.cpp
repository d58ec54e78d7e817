#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

/// What an administrator does to the publication and to rights, which must stop no more than it has to.
class Publication : public Rig {
 protected:
  Publication() {
    source("create table notes (id int primary key, body text, image bytea); insert into notes values (0, 'a', 'b')");
    more_sinks = fmt::format("  hook: {{from: shop.notes, webhook: '{}'}}\n", endpoint.url());
  }

  void expect_event_and_no_trouble(int id) {
    source(fmt::format("insert into notes values ({})", id));
    EXPECT_TRUE(eventually([&] { return std::ssize(endpoint.accepted()) == id; }));
    sync();
    EXPECT_EQ(node.get("/v1/health").second, "ok\n");
    EXPECT_THAT(node.log(), Not(HasSubstr("again, because")));
  }

  support::Endpoint endpoint;
};

TEST_F(Publication, OneThatIsNewerThanItsSlotIsGotPast) {
  source("select pg_create_logical_replication_slot('waltide_store_shop', 'pgoutput')");
  source("insert into notes values (1)");
  source("create publication waltide_store_shop for table notes, heartbeat");
  launch();
  source("insert into notes values (2)");
  sync();
}

TEST_F(Publication, ATableThatCanNoLongerBeReadGoesOnStreamingUntilItNeedsACopy) {
  source(R"(create role cdc login replication password 'cdc'; grant create on database shop to cdc;
            alter table notes owner to cdc; alter table heartbeat owner to cdc)");
  source_url = fmt::format("postgresql://cdc:cdc@{}/shop", server->address().text());
  start();
  source("alter table notes enable row level security, force row level security");
  ASSERT_TRUE(eventually([&] { return node.log().contains("row-level security hides"); }));
  expect_event_and_no_trouble(1);
  source("alter table notes no force row level security; revoke select on notes from cdc");
  ASSERT_TRUE(eventually([&] { return node.log().contains("may not read"); }));
  expect_event_and_no_trouble(2);
  source("alter table notes add n int default 1");
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").second.contains("GRANT SELECT"); }));
  source("grant select on notes to cdc");
  sync();
  EXPECT_TRUE(node.status_of("hook")["gaps"].items().empty());
}

TEST_F(Publication, NeitherAnotherTableNorANewOwnerDisturbsIt) {
  source(R"(create table events (id int primary key) partition by hash (id); create role dba;
            create table events_0 partition of events for values with (modulus 1, remainder 0);
            create publication waltide_store_shop for table notes, heartbeat, events)");
  source_keys = ", exclude_tables: [events]";
  target("create table events (id int); insert into events values (1); create table other (id int)");
  source("insert into events values (1)");
  start();
  source("update events set id = 1; alter publication waltide_store_shop owner to dba; create table other (id int)");
  source("alter table other replica identity full; alter publication waltide_store_shop add table other");
  expect_event_and_no_trouble(1);
  source("alter publication waltide_store_shop set (publish_via_partition_root = true)");
  expect_event_and_no_trouble(2);
  EXPECT_EQ(target.value("select count(*) from pg_class where relname = 'events_0'"), "0");
}

TEST_F(Publication, APartitionedTableThatItSendsByPartitionsFailsAlone) {
  source(R"(create table events (id int primary key) partition by hash (id);
            create table events_0 partition of events for values with (modulus 1, remainder 0);
            create publication waltide_store_shop for all tables)");
  start();
  source("insert into events values (1); insert into notes values (1)");
  EXPECT_TRUE(eventually([&] { return endpoint.accepted().size() == 1; }));
  EXPECT_THAT(node.get("/v1/health").second, HasSubstr("publish_via_partition_root"));
  source("alter publication waltide_store_shop set (publish_via_partition_root = true)");
  sync();
}

TEST_F(Publication, AColumnListMayLeaveOutWhatIsExcluded) {
  if (source("show server_version_num").number(0, 0) < 150000) GTEST_SKIP() << "column lists came with PostgreSQL 15";
  source("create publication waltide_store_shop for table notes (id, body), heartbeat");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("leaves out public.notes.image"));
  source_keys = ", exclude_columns: [notes.image]";
  start();
  source("update notes set body = 'c', image = 'd'");
  EXPECT_TRUE(eventually([&] { return target.value_or_error("select notes::text from notes") == "(0,c)"; }));
  EXPECT_THAT(endpoint.accepted(), testing::Each(HasSubstr(R"("before":{"id":0,"body":"a"})")));
  EXPECT_THAT(node.log(), Not(HasSubstr("again, because")));
}

TEST_F(Publication, ItIsDroppedFromASourceThatHasBeenMadeReadOnly) {
  start();
  stop();
  source("alter database shop set default_transaction_read_only = on");
  ASSERT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
  const base::Finished dropped =
      node.has_own_broker() ? support::run_waltide({"drop", pipeline_file(), "--data-dir", node.data_dir(), "--yes"})
                            : support::run_waltide({"drop", pipeline_file(), "--brokers", node.brokers(), "--yes"});
  EXPECT_EQ(dropped.status, 0) << dropped.errors;
  EXPECT_TRUE(source("select from pg_publication union all select from pg_replication_slots").empty());
}

}  // namespace
}  // namespace e2e
