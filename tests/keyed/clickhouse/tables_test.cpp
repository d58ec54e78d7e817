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

}  // namespace
}  // namespace keyed_tests
