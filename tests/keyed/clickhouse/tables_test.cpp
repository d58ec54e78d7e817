#include "tests/keyed/clickhouse/clickhouse_rig.h"

namespace keyed_tests {
namespace {

using QuickClickHouse = ClickHouseRig;

TEST_F(QuickClickHouse, AddsDropsAndRenamesColumnsInPlace) {
  source("create table items (id int primary key, name text, secret text, stock int)");
  source("insert into items select n, 'item ' || n, 'hush', n from generate_series(1, 50) n");
  start();
  sync("items");
  const std::string table = clickhouse.stored_table("items");

  source("alter table items add note text default 'it''s \\ new', add size int, drop secret");
  source("alter table items rename name to title");
  source("update items set note = null, size = 3 where id = 1; delete from items where id = 2");
  sync("items");
  source("alter table items drop stock; alter table items add stock int default 7");
  source("insert into items values (51, 'last')");
  sync("items");

  EXPECT_EQ(clickhouse.stored_table("items"), table);
  await_result("select groupArray(name) from system.columns where database || '.' || table = '" + table + "'",
               "['c1','c2','_version','_deleted','c5','c6','c7']");
}

using ClickHouseTables = ClickHouseRig;

TEST_F(ClickHouseTables, RebuildsATableThatWasRestoredAlone) {
  source("create table items (id int primary key, name text); insert into items values (1, 'mug'), (2, 'cup')");
  start();
  sync("items");
  clickhouse.query("create table analytics.backup clone as " + clickhouse.stored_table("items"));
  source("delete from items where id = 1");
  settle();
  stop();
  clickhouse.query("alter table " + clickhouse.stored_table("items") +
                   " replace partition tuple() from analytics.backup");
  start();
  sync("items");

  // This time the sink runs, and goes on writing to the restored table.
  settle();
  const std::string table = clickhouse.stored_table("items");
  clickhouse.query("create table analytics.later_backup clone as " + table);
  source("delete from items where id = 2; insert into items values (3, 'jug')");
  sync("items");
  clickhouse.query("exchange tables analytics.later_backup and " + table);
  source("insert into items values (4, 'pot')");
  sync("items");
  EXPECT_TRUE(eventually([&] { return store->copies() == 1; }));
}

TEST_F(ClickHouseTables, MovesARowWhoseSortOrPartitionColumnsChange) {
  source("create table orders (id int primary key, customer int, placed date, status text)");
  // More days than the server takes in one insert by default.
  source("insert into orders select n, nullif(n % 5, 0), '2024-01-01'::date + n, 'new' from generate_series(1, 110) n");
  choose("order_by: {orders: [customer]}, partition_by: {orders: day(placed)}");
  start();
  sync("orders");
  const std::string table = clickhouse.stored_table("orders");
  EXPECT_EQ(clickhouse.query("select sorting_key, partition_key from system.tables where database || '.' || name = '" +
                             table + "'"),
            "c2, c3, c1\ttoYYYYMMDD(c3)");
  clickhouse.query("system stop merges " + table);

  source(R"(update orders set customer = null where id = 1; update orders set customer = 9 where id = 5;
            update orders set placed = null where id = 2; update orders set placed = '2030-01-01' where id = 3;
            update orders set status = 'paid' where id = 4; delete from orders where id = 6)");
  sync("orders");

  // Each filter matches a row's old version, and a query's settings must not bring that back.
  for (const std::string filter : {"where id = 3 and placed = '2024-01-04'", "where id = 5 and customer is null",
                                   "where id = 4 and status = 'new'", "where placed = '2024-01-07'"}) {
    EXPECT_EQ(clickhouse.query("select count() from analytics.orders " + filter), "0") << filter;
    EXPECT_EQ(clickhouse.query("select count() from analytics.orders " + filter +
                               " settings do_not_merge_across_partitions_select_final = 1"),
              "0")
        << filter;
  }
  EXPECT_THAT(support::error_of(clickhouse.try_query("select id from analytics.orders prewhere status = 'new'")),
              HasSubstr("ILLEGAL_PREWHERE"));
  EXPECT_EQ(clickhouse.query("select c4 from " + table + " where _deleted and c1 = 6"), "\\N");
  // The view lets the server skip by the partition and by the sort key.
  EXPECT_EQ(
      clickhouse.query("select id from analytics.orders where placed = '2024-01-11' settings max_rows_to_read = 2, "
                       "force_primary_key = 1"),
      "10");
  expect_verified();
}

TEST_F(ClickHouseTables, KeepsNamesAndTextAsTheyAre) {
  source(
      R"sql(create table "it`s a 'tabl\e'; é{x:String}" (id text primary key, "_version" int, "_deleted" int, c1 text,
               "a.b" text, "a.c" text, "a" text, "x`) from y; --" text, "é\n'" text, "select" text))sql");
  const std::string table = R"sql("it`s a 'tabl\e'; é{x:String}")sql";
  source("insert into " + table +
         R"( values (E'\'); drop table x; --\\', 1, 1, E'\t\n\\N', '`', '"', '', '😀', '\x00', 'NULL'))");
  choose(R"(order_by: {'*': ['x`) from y; --']}, partition_by: {'*': 'a.b'})");
  start();
  const std::string view = R"(it\`s a 'tabl\\e'; é{x:String})";
  sync(view, "table " + table);
  source("alter table " + table + R"( add "d'`\" text default E'\'\\`\n'; alter table )" + table +
         R"( rename c1 to "c2")");
  source("insert into " + table + " (id) values ('')");
  sync(view, "table " + table);
  EXPECT_EQ(clickhouse.query("select _version, `a.c` from analytics.`" + view + "` where _deleted = 1"), "1\t\"");
}

TEST_F(ClickHouseTables, BuildsATableAgainForAnotherTypeOrSortKey) {
  source("create table items (id int primary key, stock int not null, name varchar(5))");
  source("insert into items values (1, 5, 'mug'), (2, 6, 'pot')");
  start();
  sync("items");
  const std::string first = clickhouse.stored_table("items");
  source(
      "alter table items alter stock drop not null, alter name type text; insert into items values (3, null, "
      "'saucer')");
  sync("items");
  EXPECT_EQ(clickhouse.stored_table("items"), first);

  source("alter table items alter stock type bigint; insert into items values (4, 5000000000, 'pin')");
  sync("items");
  EXPECT_EQ(clickhouse.query("select distinct toTypeName(stock) from analytics.items"), "Nullable(Int64)");

  stop();
  choose("order_by: {items: name}");
  start();
  await_result("select groupArray(sorting_key) from system.tables where name like '\\_waltide\\_items%'", "['c3, c1']");
  const std::string sorted = clickhouse.stored_table("items");
  source("alter table items rename name to title; update items set title = 'cup' where id = 1");
  sync("items");
  EXPECT_EQ(clickhouse.stored_table("items"), sorted);

  source("alter table items drop title; update items set stock = 0");
  expect_failure("public.items", "`order_by` names column name");
}

}  // namespace
}  // namespace keyed_tests
