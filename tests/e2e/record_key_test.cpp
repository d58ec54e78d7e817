#include <random>

#include "tests/e2e/hook_rig.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using testing::ElementsAre;

class RecordKey : public HookRig {
 protected:
  RecordKey() {
    source("create table items (id int primary key, order_id int, quantity int)");
    source_keys = ", tables: [{items: {key: order_id}}, '*']";
  }
};

TEST_F(RecordKey, ATablesEventsShareAPartitionAndAnOrderByIt) {
  source("insert into items values (1, 10, 1)");
  set_hook("from: shop.items", ", concurrency: 1");
  start();
  for (const char* sql : {"insert into items values (2, 10, 1), (3, 10, 1)", "update items set id = 4 where id = 3",
                          "alter table items rename order_id to order_no", "delete from items where id = 2",
                          "update items set order_no = 11 where id = 1"})
    source(sql);
  await_requests(5);
  EXPECT_THAT(received(), ElementsAre("c 2", "c 3", "u 4", "d 2", "u 1"));

  std::map<std::string, std::string> by_key;
  std::map<std::string, int32_t> partitions;
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.items")) {
    by_key[event.key] += event.op() + event.value[event.op() == "d" ? "before" : "after"]["id"].text() + " ";
    EXPECT_EQ(partitions.emplace(event.key, event.partition).first->second, event.partition);
  }
  EXPECT_EQ(by_key, decltype(by_key)({{R"({"order_id":10})", "r1 c2 c3 d3 c4 "},
                                      {R"({"order_no":10})", "d2 d1 "},
                                      {R"({"order_no":11})", "c1 "}}));

  source("alter table items drop order_no");
  EXPECT_TRUE(
      eventually([&] { return node.status_of("shop")["warnings"].dump().contains("`key` names column order_id"); }));
}

TEST_F(RecordKey, ACooldownIsForEachRowAndNotForItsKey) {
  set_hook("from: shop.items, cooldown: 1h");
  start();
  source("insert into items values (1, 10, 1), (2, 10, 1)");
  source("update items set quantity = 2");
  source("insert into items values (3, 10, 1)");
  await_requests(3);
  EXPECT_THAT(received(), ElementsAre("c 1", "c 2", "c 3"));
}

TEST_F(RecordKey, AMirrorDeletesARowOnlyWhenItsPrimaryKeyChanges) {
  source("insert into items values (1, 10, 1)");
  set_hook(
      "from: shop.items, ops: [insert, update, delete]",
      R"(, method: "{{ CASE WHEN event.new IS NULL THEN 'DELETE' ELSE 'PUT' END }}", headers: {X-Id: '{{ id }}'})");
  start();
  source("update items set order_id = 11");
  source("update items set id = 2");
  await_requests(3);
  std::vector<std::string> requests;
  for (const support::Endpoint::Request& request : endpoint.requests())
    requests.push_back(fmt::format("{} {}", request.method, request.header("x-id")));
  EXPECT_THAT(requests, ElementsAre("PUT 1", "DELETE 1", "PUT 2"));
}

/// Without a primary key, the replica shows each repeat and each loss.
TEST_F(RecordKey, ItCanBeRemovedAndAddedWhileATransactionIsHalfWritten) {
  source("alter table items drop constraint items_pkey, replica identity full");
  std::string other_keys;
  start();
  for (int round = 0; round < 2; ++round) {
    const stream::Client client = support::rdkafka_client({node.brokers()});
    const auto logged = [&] {
      int64_t count = 0;
      for (const int32_t partition : {0, 1, 2})
        count += must(client.offset_at({"shop.public.items", partition}, stream::kLatest));
      return count;
    };
    sync();
    const int64_t before = logged();
    source("insert into items select n, n / 20000, 0 from generate_series(1, 100000) n");
    ASSERT_TRUE(eventually([&] { return logged() > before + 1000; }));
    kill();
    std::swap(source_keys, other_keys);
    start();
  }
  sync();
}

TEST_F(RecordKey, ItNeedsTheOldRowsOfDeletes) {
  source_keys += ", before: keys";
  const base::Finished checked = support::run_waltide({"check", pipeline_file()});
  EXPECT_NE(checked.status, 0);
  EXPECT_THAT(checked.output, HasSubstr("which a delete from table public.items does not have"));
}

TEST_F(RecordKey, AParallelReplicaStaysEqualThroughKillsInACopyAndInRandomChanges) {
  source("insert into items select n, n % 7, 0 from generate_series(1, 30000) n");
  source_keys += ", copy: {rate_limit: 40000}";
  replica_keys = ", mode: parallel, workers: 3";
  std::mt19937_64 random(support::test_seed());
  launch();
  ASSERT_TRUE(eventually([&] { return node.table_status("shop", "public.items")["rows_copied"].integer() > 0; }));
  for (int round = 0; round < 3; ++round) {
    kill();
    launch();
    for (int change = 0; change < 300; ++change) {
      const uint64_t id = random() % 20;
      const uint64_t order = random() % 7;
      const std::array statements = {
          fmt::format("insert into items values ({}, {}, 0) on conflict do nothing", id, order),
          fmt::format("delete from items where id = {}", id),
          fmt::format("update items set order_id = nullif({}, 0) where id = {}", order, id),
          fmt::format("update items set quantity = quantity + 1 where order_id = {} and id < 20", order),
          fmt::format("update items set id = {0} where id = {1} and not exists (select from items where id = {0})",
                      order, id)};
      source(statements.at(random() % statements.size()));
    }
    if (round > 0) sync();
  }
}

}  // namespace
}  // namespace e2e
