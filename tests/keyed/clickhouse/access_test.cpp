#include "tests/keyed/clickhouse/clickhouse_rig.h"

namespace keyed_tests {
namespace {

std::string all_printed(const base::Finished& finished) { return finished.output + finished.errors; }

class ClickHouseLogin : public ClickHouseRig {
 protected:
  ClickHouseLogin() : ClickHouseRig({.has_tls = true, .login = "feeder:hunter2"}) {
    source("create table items (id int primary key, name text); insert into items values (1, 'mug')");
  }
};

TEST_F(ClickHouseLogin, NeedsTheAuthorityAndThePasswordAndShowsNoPassword) {
  const base::Finished untrusted = check();
  EXPECT_NE(untrusted.status, 0);
  EXPECT_THAT(all_printed(untrusted), testing::AllOf(HasSubstr("tls: {ca: FILE}"), Not(HasSubstr("hunter"))));

  sink_keys = fmt::format(", tls: {{ca: '{}'}}", clickhouse.ca());
  const std::string right =
      std::exchange(target, fmt::format("'https://feeder:hunter3@{}/analytics'", store->address().text()));
  const base::Finished refused = check();
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(all_printed(refused), testing::AllOf(HasSubstr("the user and the password"), Not(HasSubstr("hunter"))));

  target = right;
  EXPECT_EQ(check().status, 0);
  EXPECT_EQ(clickhouse.query("exists database analytics"), "0");
  start();
  sync("items");
  EXPECT_THAT(node.log() + node.get("/v1/status").second, Not(HasSubstr("hunter")));
}

TEST_F(ClickHouseLogin, IsNotStoredByApplyIfItIsSpeltOut) {
  sink_keys = fmt::format(", tls: {{ca: '{}'}}", clickhouse.ca());
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/v1/status").first == 200; }));
  for (const bool is_mapping : {false, true}) {
    if (is_mapping) choose("order_by: {items: name}");
    const base::Finished applied = support::run_waltide({"apply", pipeline_file(), "--server", node.server()});
    EXPECT_NE(applied.status, 0);
    EXPECT_THAT(all_printed(applied),
                testing::AllOf(HasSubstr("sinks.out.clickhouse"), HasSubstr("${"), Not(HasSubstr("hunter"))));
  }
}

class ClickHouseReader : public ClickHouseRig {
 protected:
  ClickHouseReader()
      : ClickHouseRig({.grants = "SELECT, INSERT, ALTER COLUMN, CREATE TABLE, DROP TABLE ON analytics.*"}) {}
};

TEST_F(ClickHouseReader, IsToldWhichRightsItLacks) {
  source("create table items (id int primary key)");
  const base::Finished checked = check();
  EXPECT_NE(checked.status, 0);
  EXPECT_THAT(all_printed(checked), testing::AllOf(HasSubstr("GRANT ALTER DELETE"), HasSubstr("CREATE DATABASE ON")));
}

class ClickHouseWriter : public ClickHouseRig {
 protected:
  ClickHouseWriter()
      : ClickHouseRig({.grants =
                           "SELECT, INSERT, ALTER ADD COLUMN, ALTER DROP COLUMN, ALTER COMMENT COLUMN, ALTER DELETE, "
                           "CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW, CREATE DATABASE ON analytics.*"}) {}
};

TEST_F(ClickHouseWriter, NeedsOnlyTheRightsThatCheckAsksFor) {
  source("create table items (id int primary key, name text); insert into items values (1, 'mug')");
  const base::Finished checked = check();
  EXPECT_EQ(checked.status, 0) << all_printed(checked);
  start();
  sync("items");
  source("alter table items drop name, add stock int default 1; insert into items values (2)");
  sync("items");
  stop();
  start();
  source("truncate items; insert into items values (3)");
  sync("items");
  EXPECT_TRUE(eventually([&] { return store->copies() == 1; }));
  EXPECT_THAT(node.log(), Not(HasSubstr("ACCESS_DENIED")));
}

using ClickHouseDatabase = ClickHouseRig;

TEST_F(ClickHouseDatabase, OfAnotherEngineIsRefused) {
  source("create table items (id int primary key)");
  clickhouse.query("create database analytics engine = Memory");
  const base::Finished checked = check();
  EXPECT_NE(checked.status, 0);
  EXPECT_THAT(all_printed(checked), HasSubstr("has the engine Memory"));
}

TEST_F(ClickHouseDatabase, IsCheckedForSettingsThatMatchNoTable) {
  source("create table items (id int primary key)");
  choose("order_by: {itmes: id}, as_text: {items: id}");
  EXPECT_THAT(all_printed(check()),
              testing::AllOf(HasSubstr("`order_by` has an entry for"), HasSubstr("itmes"), Not(HasSubstr("as_text"))));
}

}  // namespace
}  // namespace keyed_tests
