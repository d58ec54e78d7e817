#include "tests/keyed/keyed_rig.h"
#include "tests/keyed/redis/redis_server.h"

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

}  // namespace
}  // namespace keyed_tests
