// What every keyed sink must do with changes, migrations and settings.

#include "tests/keyed/products.h"

namespace keyed_tests {
namespace {

using testing::AllOf;

/// Text that PostgreSQL stores out of line, and leaves out of an update that does not change it.
constexpr const char* kLargeText = "(select string_agg(md5(n::text), '') from generate_series(1, 300) n)";

class Changes : public OnEachProduct {};

TEST_P(Changes, RowsKeysTruncatesAndColumnsFollow) {
  source(fmt::format("update items set name = {} where id = 3", kLargeText));
  start();
  sync("items");
  source(R"sql(insert into items values (21, e'it''s "a" \\ {b} `c` \n\t; -- %s ü 😀', null), (22, '', 0);
               update items set stock = -1 where id in (1, 3);
               update items set id = id + 100 where id in (3, 4);
               delete from items where id = 5;
               begin; delete from items where id = 6; insert into items values (6, 'again', 6); commit)sql");
  sync("items");
  source("alter table items add colour text; update items set colour = 'red' where id = 1");
  sync("items");
  source("alter table items add shelf integer default 7; alter table items rename name to title");
  sync("items");
  source("alter table items drop stock; insert into items values (30, 'late', 'blue', 8)");
  sync("items");
  source("truncate items; insert into items values (40, 'only', null, 1)");
  sync("items");
  source("create table later (id bigint primary key, name text); insert into later values (1, 'one')");
  sync("later");
  expect_copies(2);
}

TEST_P(Changes, WhereRenameAndMasksKeepDataOut) {
  source_keys = ", mask_columns: {items.name: {text: hidden}}";
  sink_keys = ", where: stock > 10, rename: {public.items: goods}";
  start();
  const auto kept = [](const char* rule) {
    return fmt::format("select id, 'hidden' name, stock from items where {}", rule);
  };
  sync("goods", kept("stock > 10"));
  source(
      "update items set stock = 50 where id = 1; update items set stock = 0 where id = 20; "
      "update items set stock = null where id = 19; update items set id = 99 where id = 18");
  sync("goods", kept("stock > 10"));
  EXPECT_THAT(must(store->rows("items")), testing::IsEmpty());

  stop();
  source_keys = ", exclude_columns: items.name";
  sink_keys = ", where: stock < 15, rename: {public.items: wares}";
  start();
  sync("wares", "select id, stock from items where stock < 15");
  sync("goods", "select from items where false");
  expect_copies(1);
}

TEST_P(Changes, SomeoneElsesDataIsTakenOverOnlyWhenAsked) {
  const Values theirs = {{"id", "1"}, {"name", "theirs"}, {"stock", "0"}};
  store->put_foreign("items", theirs);
  source("create table other (id integer primary key); insert into other values (1)");
  launch();
  expect_failure("public.items", "existing: replace");
  source("delete from items where id = 1; insert into other values (2)");
  sync("other");
  EXPECT_EQ(must(store->rows("items")).at("1"), theirs);
  stop();
  source("insert into items values (1, 'ours', 1)");
  sink_keys = ", existing: replace";
  start();
  sync("items");
}

class Migrations : public OnEachProduct {};

TEST_P(Migrations, ANewTypeOrKeyOrLabelBuildsTheTableAgain) {
  source("create type mood as enum ('sad', 'fine'); alter table items add mood mood default 'sad'");
  start();
  sync("items");
  source("alter table items alter stock type text using 'n' || stock");
  sync("items");
  source("alter type mood rename value 'sad' to 'low'; insert into items values (21, 'new', 'n', 'low')");
  sync("items");
  source("alter table items alter id type text using 'k' || id");
  sync("items");
  source("delete from items where id = 'k1'");
  sync("items");
  expect_copies(1);
}

TEST_P(Migrations, ARenamedOrSwappedTableMovesInTheTarget) {
  start();
  sync("items");
  source("alter table items rename to goods; delete from goods where id = 1");
  sync("goods");
  sync("items", "select from goods where false");
  source("create table goods_new (like goods including all); insert into goods_new select * from goods where id > 10");
  sync("goods_new");
  source("alter table goods rename to goods_old; alter table goods_new rename to goods; update goods set stock = 0");
  sync("goods");
  sync("goods_old");
  // To the log, goods_new has been dropped, so it stays in the target.
  expect_copies(3);
}

TEST_P(Migrations, ARewriteDuringACopyTakesRowsOutOfWhere) {
  source("insert into items select n, 'item', n from generate_series(21, 300) n");
  source_keys = ", copy: {rate_limit: 150}";
  sink_keys = ", where: \"name like 'item%'\"";
  launch();
  ASSERT_TRUE(eventually([&] { return store->rows("items").value_or(Rows()).contains("2"); }));
  source("alter table items alter name type text using case when id % 2 = 0 then 'hidden' else name end");
  source("delete from items where id = 2");
  sync("items", "select * from items where id % 2 = 1");
}

TEST_P(Migrations, TwoTablesExchangeTheirNamesInTheTarget) {
  source("create table goods (like items including all); insert into goods values (100, 'good', 1)");
  start();
  sync("items");
  sync("goods");
  stop();
  sink_keys = ", rename: {public.items: goods, public.goods: items}";
  start();
  sync("goods", "table items");
  sync("items", "table goods");
  expect_copies(2);
}

TEST_P(Migrations, TheOldCopyGetsChangesWhileANewOneFills) {
  source("insert into items select n, 'more', n from generate_series(21, 1000) n");
  start();
  sync("items");
  stop();
  source_keys = ", copy: {rate_limit: 10}";
  sink_keys = ", rename: {public.items: goods}";
  launch();
  node.await_state("out", "copying");
  source("delete from items where id = 1; update items set stock = 0 where id = 2");
  sync("items");
  EXPECT_EQ(node.status_of("out")["state"].text(), "copying");
}

TEST_P(Migrations, TwoSourcesCannotShareAPlace) {
  support::Database other(server->url("replica"));
  other("create table items (id integer primary key); insert into items values (100)");
  source_keys = fmt::format("}}\n  crm: {{postgres: '{}'", other.url());
  from = "[shop, crm]";
  sink_keys = ", existing: replace";
  launch();
  EXPECT_TRUE(
      eventually([&] { return node.status_of("out")["tables"].dump().contains("would both be"); }, base::Seconds(90)));
  stop();
  sink_keys += ", rename: {crm.public.items: contacts}";
  start();
  sync("items");
  sync("contacts", "select 100 id");
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; })) << node.get("/v1/health").second;
}

TEST_P(Migrations, TheRowsOfADroppedPartitionGo) {
  source(R"(create table parts (id integer primary key, name text) partition by range (id);
            create table parts_low partition of parts for values from (0) to (10);
            create table parts_high partition of parts for values from (10) to (99);
            insert into parts select n, 'part' from generate_series(1, 20) n)");
  start();
  sync("parts");
  source("drop table parts_low");
  sync("parts");
}

TEST_P(Migrations, ATableOrARowThatCannotBeKeptHoldsBackNoOther) {
  source("create table notes (id integer, stock integer); alter table notes replica identity full");
  source("insert into notes values (1, 1)");
  sink_keys = ", where: 100 / stock > 0";
  EXPECT_THAT(check().output, HasSubstr("table public.notes has no key"));
  start();
  expect_failure("public.notes", "has no key");
  source("update items set stock = 0 where id = 7; update items set stock = 1 where id = 8");
  EXPECT_THAT(table_failure("public.items"), AllOf(HasSubstr(R"(key {"id":7})"), HasSubstr("division by zero")));
  sync("items", "select * from items where id <> 7");
  EXPECT_EQ(node.get("/v1/health").first, 503);
  settle();
  kill();
  start();
  expect_failure("public.items", R"(key {"id":7})");
  source("update items set stock = 7 where id = 7; alter table notes add primary key (id)");
  sync("items");
  sync("notes");
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; })) << node.get("/v1/health").second;
}

TEST_P(Migrations, UpdatesThatLackALargeValueEndWhole) {
  source(fmt::format("insert into items select n, {}, 0 from generate_series(21, 300) n", kLargeText));
  source_keys = ", copy: {rate_limit: 150}";
  launch();
  node.await_state("shop", "copying");
  source("update items set stock = stock + 1");
  sync("items");
  stop();
  source_keys = ", before: keys";
  EXPECT_THAT(check().output, HasSubstr("this sink writes whole rows"));
  start();
  source("update items set stock = stock + 1 where id > 290");
  sync("items");
}

INSTANTIATE_TEST_SUITE_P(Quick, Changes, testing::Values(kRedis, kClickHouse), product_name);
INSTANTIATE_TEST_SUITE_P(Peers, Changes, testing::Values(kOpenSearch, kElasticsearch, kValkey), product_name);
INSTANTIATE_TEST_SUITE_P(Quick, Migrations, testing::Values(kRedis), product_name);
INSTANTIATE_TEST_SUITE_P(Peers, Migrations, testing::Values(kClickHouse, kOpenSearch, kValkey), product_name);

}  // namespace
}  // namespace keyed_tests
