#include "base/files/whole_file.h"
#include "tests/keyed/keyed_rig.h"
#include "tests/keyed/redis/redis_server.h"
#include "tests/support/checkout.h"

namespace keyed_tests {
namespace {

class QuickRedisSink : public KeyedRig {
 protected:
  QuickRedisSink() : KeyedRig(start_redis()) {}

  RedisServer& redis = dynamic_cast<RedisServer&>(*store);
};

TEST_F(QuickRedisSink, KeepsEachRowAsJsonUnderItsKey) {
  source("create table items (id int primary key, name text)");
  source("insert into items select n, 'item ' || n from generate_series(1, 2000) n");
  from = "shop.public.items";
  start();
  sync("items");
  EXPECT_EQ(redis({"GET", "items:7"}).text(), R"({"id":7,"name":"item 7"})");

  source("update items set name = null where id < 10; delete from items where id > 1500");
  source("update items set id = -id where id % 100 = 0");
  sync("items");
  source("truncate items; insert into items values (3, 'anew')");
  sync("items");
  EXPECT_TRUE(eventually([&] { return redis.copies() == 1; }));
}

TEST_F(QuickRedisSink, KeepsValuesAsEventsHaveThemThroughSchemaChanges) {
  source(
      R"(create table things (id text primary key, big bigint, exact numeric, odd float8, raw bytea, seen timestamptz,
                                 doc jsonb, list text[], "a ""b" bool))");
  const std::string insert = R"(insert into things values ({}, 9223372036854775807, 1.50, 'NaN', '\x00ff',
                                '2026-01-02 03:04:05.6+00', '{{"a": 1}}', array['x', null], true))";
  source(fmt::format(fmt::runtime(insert), "'copied'"));
  from = "shop.public.things";
  start();
  source(fmt::format(fmt::runtime(insert), R"(E'a:\r\n*1 "%')"));
  const auto await_rows = [&](const std::string& ending) {
    const std::string rest = R"(,"big":9223372036854775807,"exact":"1.50","odd":"NaN","raw":"AP8=",)"
                             R"("seen":"2026-01-02T03:04:05.6Z","doc":"{\"a\": 1}")" +
                             ending;
    const std::map<std::string, std::string> expected = {{"things:copied", R"({"id":"copied")" + rest},
                                                         {"things:a%3A\r\n*1 \"%25", R"({"id":"a:\r\n*1 \"%")" + rest}};
    std::ignore = eventually([&] { return redis.values("things:*") == expected; });
    EXPECT_EQ(redis.values("things:*"), expected);
  };
  await_rows(R"(,"list":["x",null],"a \"b":true})");
  source(R"(alter table things drop list, add size int default 5; alter table things rename "a ""b" to ok)");
  source("update things set big = big where id = 'copied'");
  await_rows(R"(,"ok":true,"size":5})");
}

TEST_F(QuickRedisSink, MovesAKeyWithTheColumnThatNamesIt) {
  source("create table people (id int primary key, email text)");
  source("insert into people values (1, 'a@x'), (2, 'b@x')");
  from = "shop.public.people";
  target = fmt::format("{{url: '{}', key: 'person:{{{{ email }}}}'}}", redis.url());
  const base::Finished checked = check();
  EXPECT_THAT(checked.errors + checked.output, HasSubstr("nothing makes (email) unique"));
  launch();
  expect_failure("public.people", "nothing makes (email) unique");
  source("alter table people add constraint one unique (email) deferrable");
  const auto await_ids = [&](const std::map<std::string, int64_t>& expected) {
    std::map<std::string, int64_t> ids;
    std::ignore = eventually([&] {
      ids.clear();
      for (const auto& [key, value] : redis.values("person:*"))
        ids[key] = must(base::Json::parse(value))["id"].integer();
      return ids == expected;
    });
    EXPECT_EQ(ids, expected);
  };
  await_ids({{"person:a@x", 1}, {"person:b@x", 2}});
  source("update people set email = case id when 1 then 'b@x' else 'a@x' end");
  await_ids({{"person:a@x", 2}, {"person:b@x", 1}});
  source("update people set email = null where id = 2");
  expect_failure("public.people", R"(key {"id":2}, column email: it is NULL)");
  await_ids({{"person:b@x", 1}});
  source("alter table people rename email to address; update people set address = id || '@y'");
  await_ids({{"person:1@y", 1}, {"person:2@y", 2}});
  source("alter table people drop constraint one");
  expect_failure("public.people", "nothing makes (address) unique");
}

TEST_F(QuickRedisSink, TakesOverFromAnEarlierWriterAndThenFromItsOwnTemplate) {
  source("create table orders (id int primary key, region text); insert into orders values (1, 'eu'), (2, 'us')");
  redis({"MSET", "order:eu:1", R"({"id":1,"region":"eu","old":1})", "order:eu:9", R"({"id":9,"region":"eu"})"});
  from = "shop.public.orders";
  target = fmt::format("{{url: '{}', key: 'order:{{{{ region }}}}:{{{{ id }}}}'}}", redis.url());
  const auto await_rows = [&](const std::map<std::string, std::string>& expected) {
    std::ignore = eventually([&] { return redis.values("order:*") == expected && redis.copies() == 1; });
    EXPECT_EQ(redis.values("order:*"), expected);
  };
  const std::string first = R"({"id":1,"region":"eu"})";
  const std::string second = R"({"id":2,"region":"us"})";
  launch();
  expect_failure("public.orders", "set `existing: replace` and then backfill");
  stop();
  sink_keys = ", existing: replace";
  launch();
  table_failure("public.orders");
  EXPECT_EQ(support::run_waltide({"backfill", "out", "--server", node.server()}).status, 0);
  await_rows({{"order:eu:1", first}, {"order:us:2", second}});

  stop();
  sink_keys = "";
  target = fmt::format("{{url: '{}', key: 'order:eu:{{{{ id }}}}'}}", redis.url());
  start();
  await_rows({{"order:eu:1", first}, {"order:eu:2", second}});
}

TEST_F(QuickRedisSink, TrustsOnlyAnIndexThatKeepsEachNameUnique) {
  source(R"(create table people (id int primary key, "E, mail" varchar(80));
            create unique index on people (nullif("E, mail", ''));
            create unique index on people ("E, mail") where "E, mail" <> '')");
  from = "shop.public.people";
  target = fmt::format(R"({{url: '{}', key: 'person:{{{{ "E, mail" }}}}'}})", redis.url());
  const auto findings = [&] {
    const base::Finished checked = check();
    return checked.errors + checked.output;
  };
  EXPECT_THAT(findings(), HasSubstr("nothing makes (E, mail) unique"));
  source(R"(create unique index on people (lower("E, mail") desc) include (id) where "E, mail" is not null)");
  EXPECT_THAT(findings(), Not(HasSubstr("nothing makes")));
}

TEST_F(QuickRedisSink, RunsTheExample) {
  source("create database example");
  support::Database example(server->url("example"));
  example(must(base::read_file(support::source_path("examples/shop.sql"))));
  redis({"SET", "page:product:1", "<html>"});
  node.launch({"run", support::source_path("examples/cache.yaml")},
              {"SHOP_URL=" + example.url(), "REDIS_URL=" + redis.url()});
  for (const char* sink : {"cache", "pages", "feed"}) node.await_state(sink, "streaming");
  EXPECT_TRUE(eventually([&] { return redis({"EXISTS", "page:product:1"}).integer() == 0; }));

  redis({"MSET", "page:product:1", "<html>", "page:product:2", "<html>"});
  example("update products set stock = 77 where id = 1");
  EXPECT_TRUE(eventually([&] { return redis({"GET", "product:1"}).text().contains(R"("stock":77)"); }));
  EXPECT_TRUE(eventually([&] { return redis({"EXISTS", "page:product:1", "page:product:2"}).integer() == 1; }));
  const auto last_entry = [&] { return redis({"XREVRANGE", "changes:products", "+", "-", "COUNT", "1"}).dump(); };
  EXPECT_TRUE(eventually([&] { return last_entry().contains(R"("op","update","key","{\"id\":1}")"); }));

  example("truncate products cascade");
  EXPECT_TRUE(eventually([&] { return redis({"KEYS", "p*"}).items().empty(); }));
  EXPECT_TRUE(eventually([&] { return last_entry().contains(R"(["op","reset"])"); }));
}

}  // namespace
}  // namespace keyed_tests
