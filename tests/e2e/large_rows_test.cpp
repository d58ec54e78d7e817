#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using LargeRows = Rig;

TEST_F(LargeRows, OneAtTheLimitThatGrowsSixfoldPassesWithItsOldValue) {
  source(
      R"(create table t (id int primary key, n int, body text); insert into t values (1, 0, repeat(E'\001', 64 << 20)))");
  launch();
  node.await_state("shop", "streaming", base::Seconds(120));
  source("update t set n = 1");
  EXPECT_TRUE(
      eventually([&] { return target.value_or_error("select n || ' ' || length(body) from t") == "1 67108864"; },
                 base::Seconds(240)));
}

TEST_F(LargeRows, OneThatCannotPassStopsTheSourceWithItsTableAndKey) {
  source("create table t (id int primary key, body text)");
  start();
  source(R"(insert into t values (41, repeat(E'\001', 151 << 20)))");
  const std::string error = node.await_state("shop", "failed", base::Seconds(240))["error"].text();
  EXPECT_THAT(error, HasSubstr(R"(key {"id":41} of table public.t)"));
  EXPECT_THAT(error, HasSubstr("exclude_columns"));
  stop();
  source_keys = ", exclude_columns: [t.body]";
  start();
  EXPECT_TRUE(eventually([&] { return target.value_or_error("select id from t") == "41"; }));
}

TEST_F(LargeRows, AnExcludedValueThatPostgresqlCannotPrintStopsNothing) {
  source("create table t (id int primary key, at date, tags text[], small bytea, blob bytea)");
  const auto insert = [&](int id) {
    source(fmt::format("insert into t values ({}, '2030-01-02', '{{a,b}}', 'ab', repeat('x', 540 << 20)::bytea)", id));
  };
  insert(1);
  source_keys = ", exclude_columns: [t.blob]";
  start();
  insert(2);
  source("insert into t values (3, '2030-01-02', '{a,b}', 'ab')");
  EXPECT_TRUE(eventually(
      [&] {
        return target.value_or_error(
                   "select count(*) from t where (at, tags, small) = ('2030-01-02', '{a,b}', 'ab')") == "3";
      },
      base::Seconds(200)));
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; }));
  EXPECT_EQ(support::run_waltide({"verify", pipeline_file(), "replica"}).status, 0);
}

}  // namespace
}  // namespace e2e
