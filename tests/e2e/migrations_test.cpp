#include "stream/topics.h"
#include "tests/e2e/stores.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using Statements = std::vector<std::string>;

/// Migrations that rewrite no row at the source, and the rows that reach the log for them.
class Migrations : public OnEachStore {
 protected:
  void SetUp() override {
    source(R"(set search_path = public; create type state as enum ('new', 'paid');
      create table orders (id int primary key, status state not null, code varchar(16), total numeric(8,2), a int, b int);
      create index on orders (code);
      insert into orders select n, (array['new', 'paid'])[n % 2 + 1]::state, 'c' || n, n * 1.5, n, -n from generate_series(1, 50) n;
      create table sales (id int, day date, at timestamptz, primary key (id, day)) partition by range (day);
      create table sales_jan partition of sales for values from ('2026-01-01') to ('2026-02-01');
      create table sales_feb partition of sales for values from ('2026-02-01') to ('2026-03-01');
      insert into sales select n, '2026-01-10'::date + n from generate_series(1, 40) n)");
    start();
    sync();
    first_copy_ = copied_rows();
  }

  /// In all topics, side topics too.
  int64_t copied_rows() {
    int64_t count = 0;
    for (const auto& [topic, info] : must(support::rdkafka_client({node.brokers()}).topics())) {
      const bool is_backfill = topic.starts_with(stream::side_topic("store.replica", ""));
      if (!is_backfill && !topic.starts_with("shop.")) continue;
      for (const LoggedEvent& event : read_topic(node.brokers(), topic))
        count += event.op() == "r" || event.op() == "t" ? 1 : 0;
    }
    return count - first_copy_;
  }

  void follow(const Statements& statements) {
    for (const std::string& statement : statements) {
      SCOPED_TRACE(statement);
      source(statement);
      sync();
    }
  }

  void expect_verified() {
    const base::Finished verified = command("verify");
    EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
  }

  /// Each has a write in the shape that it leaves.
  const Statements instant_ = {
      "alter table orders add channel text not null default 'it''s web'; alter table orders alter channel drop default",
      "alter table orders add seen timestamptz default now(); update orders set a = 0 where id = 1",
      "alter table orders alter code type varchar(32); update orders set code = repeat('x', 30) where id = 2",
      "alter table orders add fee numeric(4,2) default 1.5; update orders set a = 1 where id = 1",
      "alter table orders alter code type text, alter total type numeric(12,2), alter fee type numeric(12,2)",
      "alter table orders rename code to reference; update orders set reference = 'r' where id = 3",
      "alter table orders rename a to c; alter table orders rename b to a; alter table orders rename c to b",
      "alter type state rename value 'paid' to 'settled'; update orders set status = 'settled' where id = 4",
      "alter table orders rename id to number; delete from orders where number = 5",
      R"(update orders set b = 1 where number = 6; alter table orders rename to purchases;
        update purchases set b = 2 where number = 6)",
      "alter table sales add region text default 'eu'",
      "alter table sales detach partition sales_jan; drop table sales_jan",
      "update purchases set b = 3 where number < 10"};

 private:
  int64_t first_copy_ = 0;
};

TEST_P(Migrations, WhatRewritesNoRowCopiesNoRow) {
  follow(instant_);
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
}

TEST_P(Migrations, NorIfTheSourceWasStoppedMeanwhile) {
  stop();
  for (const std::string& statement : instant_) source(statement);
  start();
  sync();
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
}

TEST_P(Migrations, NorIfTheSinkWasPausedMeanwhile) {
  ASSERT_EQ(support::run_waltide({"pause", "replica", "--server", node.server()}).status, 0);
  for (const std::string& statement : instant_) source(statement);
  ASSERT_EQ(support::run_waltide({"resume", "replica", "--server", node.server()}).status, 0);
  sync();
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
}

TEST_P(Migrations, ARewriteCopiesOnlyTheRowsThatItChanged) {
  follow(
      {"alter table orders alter id type bigint, alter a type bigint; insert into orders values (5000000000, 'new')"});
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
  follow({"alter table orders alter b type bigint using case when id in (7, 49) then 0 else b end"});
  expect_verified();
  EXPECT_EQ(copied_rows(), 2);
}

TEST_P(Migrations, ARewriteThatHidesANewColumnsDefaultLosesNoValue) {
  stop();
  source("alter table orders add tag varchar(3) default 'abc'; update orders set a = 0 where id = 1");
  source("alter table orders alter tag type text, alter a type bigint");
  start();
  sync();
  EXPECT_EQ(copied_rows(), 0);
  stop();
  source("alter table orders add mark varchar(3) default 'abc'; update orders set a = 1 where id = 1");
  source("alter table orders alter mark type text using case when id > 5 then 'too long' else mark end");
  start();
  sync();
  expect_verified();
}

TEST_P(Migrations, AConvertedKeyIsCopiedAgain) {
  follow({"alter table orders alter id type bigint using id * 100"});
  expect_verified();
}

TEST_P(Migrations, AnAttachedPartitionCopiesOnlyItself) {
  follow({R"(create table sales_mar (like sales including all);
    insert into sales_mar values (101, '2026-03-01'), (102, '2026-03-31');
    alter table sales attach partition sales_mar for values from ('2026-03-01') to ('2026-04-01'))"});
  EXPECT_EQ(copied_rows(), 2);
}

TEST_P(Migrations, ARemovedPartitionTakesJustItsOwnRows) {
  follow({R"(create table lands (code char(2), is_open bool, primary key (code, is_open)) partition by list (is_open);
    create table lands_shut partition of lands for values in (false);
    create table lands_open partition of lands for values in (true) partition by list (code);
    create table lands_east partition of lands_open for values in ('e');
    create table lands_west partition of lands_open for values in ('w'))"});
  // The empty table equals its replica even before its first copy, which would read the rows that follow.
  ASSERT_TRUE(eventually([&] { return node.table_status("shop", "public.lands")["state"].text() == "streaming"; }));
  follow({"insert into lands values ('e', true), ('w', true), ('e', false)", "drop table lands_east",
          "drop table lands_shut"});
  // MySQL has no such dates.
  if (GetParam().engine != Engine::kMysql) {
    follow({"create table sales_late partition of sales for values from ('2027-01-01') to (maxvalue)",
            "insert into sales values (1, '20260-01-15'), (2, '12026-01-15')",
            "create table sales_early partition of sales for values from (minvalue) to ('2026-01-01')",
            "insert into sales values (1, '3000-01-01 BC')", "drop table sales_early"});
  }
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
}

TEST_P(Migrations, ALabelsNameThatIsUsedAgainKeepsItsRowsApart) {
  stop();
  for (const char* statement :
       {"alter type state rename value 'new' to 'open'", "insert into orders values (51, 'open')",
        "alter type state rename value 'open' to 'due'", "alter type state add value 'open'"}) {
    source(statement);
  }
  start();
  sync();
  Database slow(source.url());
  slow("begin; insert into public.orders values (52, 'due')");
  source("alter type state rename value 'due' to 'owed'");
  ASSERT_TRUE(eventually([&] { return ask("select status from orders where id = 51") == "owed"; }));
  follow({"alter type state add value 'due'", "insert into orders values (53, 'due')"});
  slow("commit");
  sync();
  expect_verified();
}

TEST_P(Migrations, ARangeThatIsCoveredAgainKeepsItsNewRows) {
  stop();
  source(R"(update sales set at = now() where id = 1; drop table sales_jan;
    create table sales_new partition of sales for values from ('2026-01-15') to ('2026-02-01');
    insert into sales values (7, '2026-01-17'), (200, '2026-01-31'))");
  start();
  sync();
  EXPECT_EQ(copied_rows(), 2);
}

TEST_P(Migrations, ADroppedColumnThatComesBackHasItsNewValues) {
  follow({"alter table orders drop b; alter table orders add b int default 7",
          "alter table orders drop a; alter table orders rename b to a; update orders set a = 1 where id = 1"});
  EXPECT_EQ(copied_rows(), 0);
  stop();
  source("update orders set a = 2 where id = 2");
  source("alter table orders drop a; alter table orders add a int");
  start();
  sync();
  expect_verified();
}

TEST_P(Migrations, ARenamedSchemaAndARenameThatIsUndoneCopyNoRow) {
  follow({"create schema shop; alter table orders set schema shop", "alter schema shop rename to store",
          "update store.orders set a = 0; alter table store.orders set schema public", "update orders set a = 1"});
  expect_verified();
  EXPECT_EQ(copied_rows(), 0);
}

TEST_P(Migrations, ANewTableCanTakeTheNameOfARenamedOne) {
  follow({"alter table orders rename to orders_old",
          "create table orders (id int primary key, note text); insert into orders values (1, 'first')",
          "update orders_old set a = 0 where id = 1; update orders set note = 'second'"});
  expect_verified();
}

INSTANTIATE_TEST_SUITE_P(Each, Migrations,
                         testing::Values(Flavour{Engine::kPostgres}, Flavour{Engine::kPostgres, true},
                                         Flavour{Engine::kMysql}, Flavour{Engine::kSqlite}),
                         flavour_name);

using SchemaChanges = Rig;

TEST_F(SchemaChanges, TellConsumersWhatChangedAndWhere) {
  constexpr const char* kTopic = "_waltide.shop.schema-changes";
  source("create table orders (id int primary key, code varchar(8)); insert into orders values (1, 'a')");
  start();
  for (const char* statement : {"alter table orders add stock int default 7; update orders set code = 'b'",
                                "alter table orders alter code type text", "alter table orders rename code to note",
                                "alter table orders rename to purchases; update purchases set note = 'c'"}) {
    const size_t before = read_topic(node.brokers(), kTopic).size();
    source(statement);
    ASSERT_TRUE(eventually([&] { return read_topic(node.brokers(), kTopic).size() > before; }));
  }
  sync();
  std::vector<std::string> changes;
  std::vector<std::string> positions;
  for (const LoggedEvent& record : read_topic(node.brokers(), kTopic)) {
    if (record.value["table"].text() == "heartbeat") continue;
    changes.push_back(record.value["topic"].text() + " " + record.value["changes"].dump());
    positions.push_back(record.value["position"].text());
  }
  ASSERT_THAT(
      changes,
      testing::ElementsAre(
          R"x(shop.public.orders [{"kind":"create_table","columns":[{"column":"id","type":"integer"},{"column":"code","type":"character varying(8)"}],"key":["id"]}])x",
          R"(shop.public.orders [{"kind":"add_column","column":"stock","type":"integer","value":7}])",
          R"x(shop.public.orders [{"kind":"change_type","column":"code","type":"text","from":"character varying(8)"}])x",
          R"(shop.public.orders [{"kind":"rename_column","column":"note","from":"code"}])",
          R"(shop.public.purchases [{"kind":"rename_table","from":{"schema":"public","table":"orders","topic":"shop.public.orders"}}])"));
  const LoggedEvent with_stock = read_topic(node.brokers(), "shop.public.orders").back();
  EXPECT_EQ(with_stock.value["before"].dump(), R"({"id":1,"code":"a","stock":7})");
  EXPECT_LT(positions[1], with_stock.position);
  EXPECT_LT(with_stock.position, positions[2]);
  const std::vector<LoggedEvent> renamed = read_topic(node.brokers(), "shop.public.purchases");
  ASSERT_EQ(renamed.size(), 1);
  EXPECT_EQ(renamed[0].value["before"].dump(), R"({"id":1,"note":"b","stock":7})");
  EXPECT_LT(positions[4], renamed[0].position);
}

}  // namespace
}  // namespace e2e
