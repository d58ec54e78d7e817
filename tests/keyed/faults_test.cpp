// Every keyed sink ends equal to its source through these faults, and a deleted row never comes back.

#include <future>
#include <random>

#include "base/tasks/worker.h"
#include "tests/keyed/products.h"
#include "tests/support/clients.h"
#include "tests/support/tcp_proxy.h"

namespace keyed_tests {
namespace {

/// Judges what a reader sees of a table whose ids are never used again, and whose stocks only rise.
class Reader {
 public:
  void see(const Rows& rows) {
    for (const auto& [id, values] : rows) {
      EXPECT_FALSE(gone_.contains(id)) << "id " << id << " has come back";
      if (const auto earlier = last_.find(id); earlier != last_.end()) {
        EXPECT_GE(std::stoi(values.at("stock")), std::stoi(earlier->second.at("stock"))) << "id " << id;
      }
    }
    for (const auto& [id, values] : last_) {
      if (!rows.contains(id)) gone_.insert(id);
    }
    last_ = rows;
  }

  [[nodiscard]] const Rows& last() const { return last_; }
  [[nodiscard]] size_t deletions() const { return gone_.size(); }

 private:
  Rows last_;
  std::set<std::string> gone_;
};

/// Inserts, updates and deletes rows of `items`, and changes their keys, until it is destroyed.
class Application {
 public:
  Application(const std::string& url, uint64_t seed, bool truncates)
      : done_(std::async(std::launch::async, [=, this] { run(url, seed, truncates); })) {}
  ~Application() { stop_.request_stop(); }

  void finish() {
    stop_.request_stop();
    done_.get();
  }

 private:
  void run(const std::string& url, uint64_t seed, bool truncates) {
    support::Database database(url);
    std::mt19937_64 random(seed);
    const std::string some = "id in (select id from items order by random() limit 2)";
    database("create sequence if not exists ids start 1000");
    while (base::sleep_for(stop_.get_token(), base::Millis(5))) {
      const uint64_t choice = random() % 400;
      database(choice < 120   ? "insert into items select nextval('ids'), 'new', 0 from generate_series(1, 2)"
               : choice < 260 ? "update items set stock = stock + 1 where " + some
               : choice < 310 ? "update items set id = nextval('ids') where " + some
               : choice < 399 ? "delete from items where " + some
               : truncates    ? "truncate items"
                              : "select");
    }
  }

  std::stop_source stop_;
  std::future<void> done_;
};

class Faults : public OnEachProduct {
 protected:
  /// Reads the table again and again, until the condition holds.
  void watch(Reader& reader, const std::function<bool()>& condition) {
    const auto look = [&] {
      reader.see(must(store->rows("items")));
      return condition();
    };
    if (!eventually(look, base::Seconds(90))) throw std::runtime_error(node.status_of("out").dump());
  }

  void watch_deletions(Reader& reader, size_t count) {
    watch(reader, [&, goal = reader.deletions() + count] { return reader.deletions() >= goal; });
  }

  const uint64_t seed = support::test_seed();
};

TEST_P(Faults, KillsAndRecopiesNeverShowAnOlderRow) {
  start();
  sync("items");
  Application application(source.url(), seed, true);
  Reader reader;
  std::mt19937_64 random(seed);
  for (int round = 0; round < 4; ++round) {
    watch_deletions(reader, 5 + random() % 40);
    if (round == 1) command({"resync", "shop"});
    if (round == 2) command({"backfill", "out"});
    watch_deletions(reader, random() % 20);
    kill();
    launch();
  }
  watch_deletions(reader, 20);
  application.finish();
  const Rows expected = source_rows("table items");
  watch(reader, [&] { return reader.last() == expected; });
  expect_copies(1);
}

TEST_P(Faults, TheTargetIsKilledWhileRowsChange) {
  start();
  sync("items");
  Application application(source.url(), seed, true);
  for (int round = 0; round < 2; ++round) {
    // A server that comes back with older data shows that until the sink has replayed the rest.
    std::set<std::string> ids;
    const auto has_moved_on = [&] {
      for (const auto& [id, values] : store->rows("items").value_or(Rows())) ids.insert(id);
      return ids.size() > 100;
    };
    ASSERT_TRUE(eventually(has_moved_on, base::Seconds(90)));
    store->crash();
  }
  application.finish();
  source("insert into items values (999, 'last', 0)");
  sync("items");
  expect_copies(1);
}

TEST_P(Faults, ATargetThatHasLostItsDataIsFilledAgainWithoutDeletedRows) {
  start();
  sync("items");
  source("delete from items where id > 10");
  sync("items");
  settle();
  for (const bool is_running : {true, false}) {
    if (!is_running) stop();
    store->wipe();
    if (!is_running) launch();
    const auto is_full = [&] {
      const Rows rows = store->rows("items").value_or(Rows());
      for (const auto& [id, values] : rows) EXPECT_LE(std::stoi(id), 10);
      return rows.size() == 10;
    };
    ASSERT_TRUE(eventually(is_full, base::Seconds(90))) << node.status_of("out").dump();
    sync("items");
  }
}

TEST_P(Faults, AFrozenWorkersLateWritesDoNoHarm) {
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  support::TcpProxy proxy(store->address());
  proxy.hold_from("stale value");
  support::Waltide first;
  support::Waltide second;
  const std::string direct = std::exchange(target, proxy.in(target));
  first.launch({"run", pipeline_file(), "--brokers", node.brokers()});
  first.await_state("out", "streaming");
  sync("items");
  target = direct;
  second.launch({"run", pipeline_file(), "--brokers", node.brokers()});
  ASSERT_TRUE(eventually([&] { return second.status_of("out")["standby"].boolean(); }));

  source("update items set name = 'stale value' where id <= 10");
  ASSERT_TRUE(eventually([&] { return proxy.is_holding(); }));
  first.signal(SIGSTOP);
  source("delete from items where id <= 5; update items set name = 'fresh value' where id <= 10");
  sync("items");
  const Rows expected = must(store->rows("items"));
  proxy.release();
  first.signal(SIGCONT);
  const auto stands_by = [&] {
    EXPECT_EQ(must(store->rows("items")), expected);
    return first.status_of("out")["standby"].boolean();
  };
  ASSERT_TRUE(eventually(stands_by, base::Seconds(60))) << first.log();
  source("insert into items values (21, 'last', 0)");
  sync("items");
}

TEST_P(Faults, ARecopyRemovesWhatWasMissedAndNeverShowsAnEmptyTable) {
  source("insert into items select n, 'more', 0 from generate_series(21, 300) n");
  start();
  sync("items");
  stop();
  source("select pg_drop_replication_slot(slot_name) from pg_replication_slots");
  source("delete from items where id > 290; update items set stock = 500 where id < 5");
  source_keys = ", copy: {rate_limit: 150}";
  Reader reader;
  reader.see(must(store->rows("items")));
  launch();
  const Rows expected = source_rows("table items");
  watch(reader, [&] { return reader.last() == expected; });
  EXPECT_EQ(reader.deletions(), 10);
  expect_copies(1);
}

TEST_P(Faults, RetentionOrANewLogLeadsToARecopy) {
  source_keys = ", partitions: 1";
  start();
  sync("items");
  command({"pause", "out"});
  node.await_state("out", "paused");
  source("delete from items where id < 5");
  const auto admin = support::rdkafka_client({node.brokers()});
  const stream::TopicPartition partition{"shop.public.items", 0};
  ASSERT_TRUE(eventually([&] { return must(admin.offset_at(partition, stream::kLatest)) == 24; }));
  must(admin.delete_records_before(partition, 24));
  command({"resume", "out"});
  sync("items");

  stop();
  node.delete_data();
  source("delete from items where id > 15");
  node.launch({"run", pipeline_file(), "--take-over"});
  sync("items");
  expect_copies(1);
}

INSTANTIATE_TEST_SUITE_P(Quick, Faults, testing::Values(kRedis), product_name);
INSTANTIATE_TEST_SUITE_P(Peers, Faults, testing::Values(kClickHouse, kOpenSearch, kElasticsearch, kValkey),
                         product_name);

}  // namespace
}  // namespace keyed_tests
