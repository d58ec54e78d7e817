#include "tests/e2e/rig.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

class SchemaChange : public Rig {
 protected:
  void SetUp() override {
    source(
        "create table items (id int primary key, name text, price numeric); insert into items values (1, 'cup', 1.25), "
        "(2, 'pot', 3)");
  }

  /// Runs each statement in turn while the pipeline streams, and checks the target after each.
  void follow(std::initializer_list<const char*> statements) {
    if (!node.launched()) start();
    sync();
    for (const char* statement : statements) {
      SCOPED_TRACE(statement);
      source(statement);
      sync();
    }
  }

  size_t count_of(const std::string& op) {
    const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.items");
    return std::ranges::count(events, op, &LoggedEvent::op);
  }

  std::string table_entry(const std::string& name) {
    const base::Json table = node.table_status("shop", name);
    return table.is_null() ? "" : table["state"].text() + " " + table["error"].text();
  }
};

TEST_F(SchemaChange, ATruncateEmptiesEveryPartitionInItsPlace) {
  follow({"insert into items select generate_series(3, 200); truncate items; insert into items values (5, 'new')",
          "truncate items"});
  EXPECT_EQ(count_of("t"), 2 * 3);
}

TEST_F(SchemaChange, WhatChangesNoRowCausesNoCopy) {
  // The target gets the new table only after the source has looked at the catalog again.
  follow({"alter table items add colour text", "vacuum full items", "create index on items (name)",
          "alter table items drop price", "alter table items replica identity full",
          "create table later (id int primary key)"});
  EXPECT_EQ(count_of("r"), 2);
}

TEST_F(SchemaChange, ANewPartitionOrAPlainColumnDoesNotCopyThePartitionsThatWereThere) {
  source(
      "create table sales (id int primary key) partition by list (id); create table sales_1 partition of sales for "
      "values in (1); insert into sales values (1)");
  follow({"create table sales_2 partition of sales for values in (2); insert into sales values (2)",
          "alter table sales add n int"});
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.sales").size(), 2);
  follow(
      {"create table sales_3 (like sales including all); insert into sales_3 values (3); alter table sales attach "
       "partition sales_3 for values in (3)",
       "create table sales_4 partition of sales for values in (4); insert into sales values (4); commit; truncate "
       "sales_4",
       "alter table sales add m int default 5"});
}

TEST_F(SchemaChange, AnAttachedPartitionIsCopiedThoughAnAlterOfItWasRolledBack) {
  source("create table sales (id int primary key, n int) partition by list (id)");
  follow({});
  stop();
  source(R"(create table sales_1 (id int not null, n int); insert into sales_1 values (1, 1);
    alter table sales attach partition sales_1 for values in (1))");
  source("begin; alter table sales_1 alter n set statistics 5; rollback");
  source("vacuum (full, freeze) pg_attribute");
  follow({});
}

TEST_F(SchemaChange, WritingCatalogRowsAnewCausesNoCopy) {
  source(R"(create type mood as enum ('calm'); alter table items add mood mood;
    create table sales (id int primary key) partition by list (id); create table sales_1 partition of sales default;
    insert into sales values (1))");
  follow(
      {"vacuum (full, freeze) pg_attribute, pg_class, pg_depend, pg_enum, pg_inherits, pg_publication, "
       "pg_publication_rel",
       "alter table items alter id set statistics 5; grant select (id) on items to public; cluster items using "
       "items_pkey",
       "create table later (id int primary key)"});
  EXPECT_EQ(count_of("r"), 2);
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.sales").size(), 1);
}

TEST_F(SchemaChange, ColumnsThatComeWithValuesAreFilledIn) {
  follow({"alter table items add stock int not null default 7; insert into items values (3, 'lid', 1, 8)",
          "alter table items add token float8 default random()", "alter table items rename name to title",
          "alter table items drop title; alter table items add title text"});
}

TEST_F(SchemaChange, RewritesAndNewKeysAreCopiedAgain) {
  follow({"alter table items alter price type numeric using price * 2",
          "alter table items alter price type int using price * 100; insert into items values (3, 'lid', 5)",
          "alter table items drop constraint items_pkey, add primary key (name), alter id drop not null; update items "
          "set id = null"});
}

TEST_F(SchemaChange, AKeyThatWasDroppedWhileRowsSharedItIsNoticed) {
  source("alter table items replica identity full");
  follow(
      {"alter table items drop constraint items_pkey; update items set id = id + 1; alter table items add primary key "
       "(id)"});
}

TEST_F(SchemaChange, AKeylessTableGoesOnAfterAPartitionGetsItsIdentityLate) {
  source(R"(create table log (n int) partition by list (n); create table log_1 partition of log for values in (1, 2);
    alter table log replica identity full; alter table log_1 replica identity full; insert into log values (1), (2))");
  follow(
      {"create table log_3 partition of log for values in (3); insert into log values (3); alter table log_3 replica "
       "identity full",
       "delete from log where n = 1", "delete from log where n = 2"});
}

TEST_F(SchemaChange, ChangesThatAreReadLateKeepTheShapeOfTheirTime) {
  follow({});
  stop();
  source("insert into items values (3, 'lid', 1)");
  source("alter table items rename name to title; alter table items drop price");
  source("insert into items values (4, 'mat')");
  source("alter table items add weight int");
  launch();
  sync();
  std::map<std::string, std::string> inserted;
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.items")) {
    if (event.op() == "c") inserted[event.key] = event.value["after"].dump();
  }
  EXPECT_EQ(inserted[R"({"id":3})"], R"({"id":3,"name":"lid","price":"1"})");
  EXPECT_EQ(inserted[R"({"id":4})"], R"({"id":4,"title":"mat"})");
}

TEST_F(SchemaChange, TablesMayComeGoAndSwap) {
  follow({"create schema extra; create table extra.later (id int primary key); insert into extra.later values (1)",
          "create table spare (like items including all); insert into spare values (9, 'new', 9)",
          "alter table items rename to x; alter table spare rename to items; alter table x rename to spare",
          "drop table items; create table items (code text primary key); insert into items values ('a')"});
}

TEST_F(SchemaChange, EnumLabelsAreFollowed) {
  source("create type mood as enum ('calm'); alter table items add mood mood default 'calm'");
  follow({"alter type mood add value 'eager' before 'calm'", "update items set mood = 'eager' where id = 1",
          "alter type mood rename value 'calm' to 'still'"});
}

TEST_F(SchemaChange, APartitionedTableIsOneTable) {
  target_additions = {"sales_high"};
  source(R"(create table sales (id int primary key, n int) partition by range (id);
    create table sales_low partition of sales for values from (0) to (10); create table sales_mid partition of sales for values from (10) to (20);
    insert into sales values (1, 1), (2, 2), (11, 3))");
  follow({"update sales set id = 12 where id = 1",
          "create table sales_high (n int, id int primary key); insert into sales_high values (5, 25)",
          "alter table sales attach partition sales_high for values from (20) to (30)",
          "update sales set n = 6 where id = 25", "truncate sales_mid",
          "alter table sales detach partition sales_low"});
}

TEST_F(SchemaChange, ChangesThatLeaveTheCatalogAlmostAsItWasAreNoticed) {
  target_additions = {"away"};
  source(R"(create table sales (id int primary key, n int) partition by range (id);
    create table sales_low partition of sales for values from (0) to (10); insert into sales values (1, 1), (2, 2);
    alter table items add twice numeric generated always as (price * 2) stored)");
  follow({R"(alter table sales detach partition sales_low; update sales_low set n = 7;
             alter table sales attach partition sales_low for values from (0) to (10))",
          R"(create table brief partition of sales for values from (10) to (20); insert into sales values (15, 0);
             commit; drop table brief)",
          "truncate sales_low; insert into sales values (5, 5); update sales set id = 1",
          "alter table items rename to away; update away set name = 'x'; alter table away rename to items",
          "alter table items alter twice drop expression"});
}

TEST_F(SchemaChange, ATypeGainsFieldsButIsNeverLeftNarrowerThanTheSources) {
  source(
      "create type place as (street text); create domain cents as numeric(6, 2); alter table items add at place, add "
      "cost cents");
  follow({"update items set at = row('High St')", "alter type place add attribute zip text"});
  follow(
      {"alter table items alter cost type numeric; drop domain cents; create domain cents as numeric(8, 4);"
       "alter table items alter cost type cents",
       "update items set cost = 1.2345"});
}

TEST_F(SchemaChange, AKillBetweenTheRowsOfANewShapeAndTheirMarkLosesNoValue) {
  source("insert into items select n, repeat(md5(n::text), 200) from generate_series(3, 1000) n");
  follow({});
  const auto admin = support::rdkafka_client({node.brokers()});
  const auto end = [&] { return must(admin.offset_at({"shop.public.items", 0}, stream::kLatest)); };
  const int64_t before = end();
  source("alter table items add stock float8 default random()");
  // The mark follows within milliseconds, so this polls without pausing.
  for (const base::Instant deadline = base::now() + base::Seconds(30); end() == before;)
    ASSERT_LT(base::now(), deadline);
  kill();
  // The copy cannot go on until the next epoch has written marks under the old shape.
  Database writer(source.url());
  writer("begin; lock items in row exclusive mode");
  launch();
  const std::string beat = source.value("insert into heartbeat default values returning id");
  ASSERT_TRUE(eventually([&] { return target.value("select max(id) from heartbeat") == beat; }));
  writer("commit");
  sync();
}

TEST_F(SchemaChange, ATableWithoutAnIdentityIsNeverLeftPublished) {
  source("create table loose (n int); insert into loose values (1)");
  start();
  EXPECT_THAT(table_entry("public.loose"), testing::AllOf(testing::StartsWith("failed"),
                                                          HasSubstr("ALTER TABLE public.loose REPLICA IDENTITY FULL")));
  source("update loose set n = 2");

  source("alter table items drop constraint items_pkey");
  ASSERT_TRUE(eventually([&] { return table_entry("public.items").starts_with("failed"); }));
  source("delete from items where id = 1");
  source("alter table items add primary key (id); alter table loose replica identity full");
  sync();
}

}  // namespace
}  // namespace e2e
