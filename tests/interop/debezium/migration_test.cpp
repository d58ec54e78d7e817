#include <atomic>
#include <set>
#include <thread>

#include "base/files/whole_file.h"
#include "base/tasks/worker.h"
#include "tests/e2e/rig.h"
#include "tests/interop/apache_kafka.h"
#include "tests/interop/debezium/connect.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"

namespace interop {
namespace {

using base::Json;
using support::DebeziumRecord;
using support::eventually;
using support::must;

constexpr base::Seconds kWaitTimeout{180};

class Migration : public e2e::Rig {
 protected:
  /// Counts rows up, in transactions of two changes, until it is destroyed.
  std::jthread start_counting() {
    return std::jthread([this](const std::stop_token& stop) {
      for (support::Database session(source.url()); base::sleep_for(stop, base::Millis(20)); ++commits) {
        session(fmt::format("update counters set n = n + 1 where id in ({}, {})", 1 + commits % 10, 11 + commits % 10));
      }
    });
  }

  void await_commits(int more) {
    const int goal = commits + more;
    ASSERT_TRUE(eventually([&] { return commits >= goal; }, kWaitTimeout));
  }

  void await_slot() {
    const std::string now = source.value("select pg_current_wal_lsn()");
    ASSERT_TRUE(eventually(
        [&] { return source.value("select confirmed_flush_lsn >= '" + now + "' from pg_replication_slots") == "t"; },
        kWaitTimeout));
  }

  /// Checks that each row was copied once, keeps to one partition, and has had each count up to its last in turn. Gives
  /// how many events repeat earlier ones.
  int check_counters(const std::string& brokers) {
    std::map<int64_t, int64_t> highest;
    std::map<int64_t, std::pair<std::string, int32_t>> places;
    int repeats = 0;
    for (const DebeziumRecord& record : support::read_debezium_topic(brokers, "dbz.public.counters")) {
      const int64_t id = record.envelope()["after"]["id"].integer();
      const int64_t count = record.envelope()["after"]["n"].integer();
      const auto [place, is_first] = places.try_emplace(id, record.key, record.partition);
      EXPECT_EQ(place->second, std::pair(record.key, record.partition));
      EXPECT_EQ(record.op(), is_first ? "r" : "u");
      EXPECT_LE(count, highest[id] + 1) << "row " << id;
      repeats += !is_first && count <= highest[id] ? 1 : 0;
      highest[id] = std::max(highest[id], count);
    }
    const base::pg::Rows rows = source("select id, n from counters");
    for (int row = 0; row < rows.size(); ++row) EXPECT_EQ(highest[rows.number(row, 0)], rows.number(row, 1));
    return repeats;
  }

  void start_debezium(ConnectWorker& connect) {
    source(
        "create table counters (id serial primary key, n int not null default 0); insert into counters select from "
        "generate_series(1, 20)");
    connect.create("dbz", debezium_settings(*server, "dbz"));
    ASSERT_TRUE(eventually([&] { return !source("select from pg_stat_replication where state = 'streaming'").empty(); },
                           kWaitTimeout));
  }

  std::atomic<int> commits = 0;
};

TEST_F(Migration, WaltideTakesOverDebeziumsSlotAndTopicsOnKafkaUnderLoad) {
  const ApacheKafka kafka;
  ConnectWorker connect(kafka.brokers());
  start_debezium(connect);
  std::jthread counting = start_counting();
  await_slot();

  // These are the steps of docs/start/from-debezium.md.
  const std::string connector = node.write_pipeline(connect.call("GET", "/connectors/dbz").dump(), "connector.json");
  const base::Finished init = support::run_waltide({"init", "--from-debezium", connector});
  ASSERT_EQ(init.status, 0) << init.errors;
  EXPECT_THAT(init.output + init.errors, testing::Not(testing::HasSubstr(password_of(*server))));
  const std::string file = node.write_pipeline(init.output);
  const std::vector<std::string> password = {"PGPASSWORD=" + password_of(*server)};
  const base::Finished check = support::run_waltide({"check", file, "--brokers", kafka.brokers()}, password);
  EXPECT_EQ(check.status, 0) << check.output;

  const std::vector<std::string> run = {"run", file, "--brokers", kafka.brokers()};
  node.launch(run, password);
  EXPECT_THAT(node.await_state("dbz", "failed", kWaitTimeout)["error"].text(),
              testing::HasSubstr("is streaming replication slot dbz"));
  stop();
  connect.call("PUT", "/connectors/dbz/stop");
  ASSERT_TRUE(eventually([&] { return source.value("select active from pg_replication_slots") == "f"; }, kWaitTimeout));
  await_commits(20);
  node.launch(run, password);
  node.await_state("dbz", "streaming", kWaitTimeout);
  await_commits(20);
  kill();
  node.launch(run, password);
  await_commits(20);
  counting = {};
  await_slot();
  fmt::print("{} commits, {} events of Debezium's repeated\n", commits.load(), check_counters(kafka.brokers()));
}

TEST_F(Migration, KafkaConnectOnOurBrokerMovesDebeziumFromADeadWorkerAndOutlivesTheBroker) {
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  ConnectWorker first(node.brokers());
  start_debezium(first);
  std::jthread counting = start_counting();
  await_slot();
  ConnectWorker second(node.brokers());
  const auto holder = [&] {
    return second.call("GET", "/connectors/dbz/status")["tasks"].items().at(0)["worker_id"].text();
  };
  (holder() == first.address() ? first : second).kill();
  await_slot();
  kill();
  node.launch({"serve"});
  await_slot();
  counting = {};
  const std::string total = source.value("select sum(n) from counters");
  ASSERT_TRUE(eventually(
      [&] {
        std::set<std::string> updates;
        for (const DebeziumRecord& record : support::read_debezium_topic(node.brokers(), "dbz.public.counters")) {
          if (record.op() == "u") updates.insert(record.envelope()["after"].dump());
        }
        return std::to_string(updates.size()) == total;
      },
      kWaitTimeout));
  check_counters(node.brokers());
}

TEST_F(Migration, ConnectSinksReadOurEventsOfEveryTypeAndDebeziumsTransformUnwrapsThem) {
  source(debezium_fixture("schema.sql"));
  node.launch({"run", node.write_pipeline(fmt::format(R"(sources:
  shop:
    postgres: '{}'
    format: debezium
    debezium: {{key.converter.schemas.enable: true, value.converter.schemas.enable: true, skipped.operations: none}})",
                                                      source.url()))});
  node.await_state("shop", "streaming");
  make_changes(source);
  await_slot();
  // One of the changes has a table copied again, so the count may still grow.
  const auto count_records = [&] {
    size_t records = 0;
    for (const auto& [topic, info] : must(support::rdkafka_client({node.brokers()}).topics())) {
      if (topic.starts_with("shop.")) records += support::read_debezium_topic(node.brokers(), topic).size();
    }
    return records;
  };

  ConnectWorker connect(node.brokers(), true);
  const std::string whole = node.write_pipeline("", "whole.txt");
  const std::string flat = node.write_pipeline("", "flat.txt");
  connect.create("whole", {{"connector.class", "LineSink"}, {"topics.regex", "shop[.].*"}, {"file", whole}});
  connect.create("flat", {{"connector.class", "LineSink"},
                          {"topics", "shop.public.numbers"},
                          {"file", flat},
                          {"transforms", "unwrap"},
                          {"transforms.unwrap.type", "io.debezium.transforms.ExtractNewRecordState"},
                          {"transforms.unwrap.add.fields", "op,table"}});
  const auto count_lines = [&] { return static_cast<size_t>(std::ranges::count(must(base::read_file(whole)), '\n')); };
  EXPECT_TRUE(eventually([&] { return count_lines() == count_records(); }, kWaitTimeout))
      << count_lines() << " of " << count_records();
  const std::string_view row = "n=12.34,n0=123456789012345678901234567890,";
  EXPECT_TRUE(eventually(
      [&] {
        const std::string text = must(base::read_file(flat));
        return text.contains(row) && text.contains("m=1234.56,p=9.99,__op=u,__table=numbers}");
      },
      kWaitTimeout))
      << must(base::read_file(flat));
}

}  // namespace
}  // namespace interop
