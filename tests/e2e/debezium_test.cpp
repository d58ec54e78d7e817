#include <filesystem>
#include <random>

#include "tests/e2e/rig.h"
#include "tests/support/clients.h"
#include "tests/support/endpoint.h"
#include "tests/support/records.h"

namespace e2e {
namespace {

using base::Json;
using support::DebeziumRecord;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

class DebeziumFormat : public Rig {
 protected:
  std::string file() {
    return node.write_pipeline(fmt::format(
        "sources:\n  shop: {{postgres: '{}', format: debezium, debezium: {{topic.prefix: eu.shop{}}}{}}}\n{}",
        source_url, settings, source_keys, more_sinks.empty() ? "" : "sinks:\n" + more_sinks));
  }

  void run() { node.launch({"run", file()}); }

  /// Waits until the topics have all that is committed.
  void await_log() {
    node.await_state("shop", "streaming");
    const std::string beat = source.value("insert into heartbeat default values returning pg_current_wal_insert_lsn()");
    ASSERT_TRUE(eventually(
        [&] {
          return source.value("select bool_and(confirmed_flush_lsn > '" + beat + "') from pg_replication_slots") == "t";
        },
        base::Seconds(90)));
  }

  std::vector<DebeziumRecord> records(const std::string& table) {
    return support::read_debezium_topic(node.brokers(), "eu.shop.public." + table);
  }

  /// How many records there are of each op, with "" for tombstones. Each partition must be in order.
  std::map<std::string, int64_t> count_in_order(const std::string& table) {
    std::map<int32_t, std::string> last;
    std::map<std::string, int64_t> counts;
    for (const DebeziumRecord& record : records(table)) {
      const std::string& position = record.headers.at("waltide-position");
      EXPECT_LT(std::exchange(last[record.partition], position), position);
      ++counts[record.op()];
    }
    return counts;
  }

  /// The ids that a consumer has once it has read the whole topic.
  std::string rebuild(const std::string& table) {
    std::map<int64_t, int32_t> partitions;
    for (const DebeziumRecord& record : records(table)) {
      if (record.op() == "t")
        std::erase_if(partitions, [&](const auto& row) { return row.second == record.partition; });
      if (record.op() == "d") partitions.erase(record.envelope()["before"]["id"].integer());
      if (const Json& after = record.envelope()["after"]; !after.is_null())
        partitions[after["id"].integer()] = record.partition;
    }
    std::string ids;
    for (const auto& [id, partition] : partitions) ids += fmt::format("{}{}", ids.empty() ? "" : ",", id);
    return ids;
  }

  void kill_after(int64_t events) {
    ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() >= events; }, base::Seconds(60)));
    kill();
  }

  std::string settings;
};

TEST_F(DebeziumFormat, KillsInACopyAndInKeyChangesLoseAndRepeatNothing) {
  source("create table notes (id numeric(9) primary key, n int); insert into notes select generate_series(1, 12000)");
  settings = ", key.converter.schemas.enable: true, decimal.handling.mode: double";
  source_keys = ", copy: {rate_limit: 8000}";
  std::mt19937_64 random(support::test_seed());
  run();
  kill_after(static_cast<int64_t>(1 + random() % 6000));
  run();
  await_log();
  source("update notes set id = -id; delete from notes where id % 2 = 0");
  for (int round = 0; round < 2; ++round) {
    const auto written = [&] { return node.status_of("shop")["events"].integer(); };
    const int64_t goal = (round == 0 ? written() : 0) + static_cast<int64_t>(random() % 8000);
    // All of it may have been written before the first kill.
    std::ignore = eventually([&] { return written() > goal; }, base::Seconds(3));
    kill();
    run();
  }
  await_log();
  EXPECT_EQ(count_in_order("notes"),
            (std::map<std::string, int64_t>{{"r", 12000}, {"c", 12000}, {"d", 18000}, {"", 18000}}));
}

TEST_F(DebeziumFormat, ARepeatedCopyRepairsWhatALostSlotMissed) {
  source("create table notes (id int primary key); insert into notes select generate_series(1, 5)");
  settings = ", skipped.operations: none";
  run();
  await_log();
  stop();
  ASSERT_TRUE(eventually(
      [&] { return source.value_or_error("select pg_drop_replication_slot('waltide_store_shop')").empty(); }));
  source("delete from notes where id = 2; insert into notes values (6)");
  run();
  await_log();
  EXPECT_EQ(rebuild("notes"), "1,3,4,5,6");
  EXPECT_EQ(support::run_waltide({"resync", "shop", "--table", "notes", "--server", node.server()}).status, 0);
  EXPECT_TRUE(eventually([&] { return count_in_order("notes")["r"] == 15; }));
  EXPECT_EQ(records("notes").back().envelope()["source"]["snapshot"].text(), "incremental");
}

TEST_F(DebeziumFormat, HooksGetItsEnvelopesAndTheirRulesSeeTrueValues) {
  source("create table items (id int primary key, price numeric(6,2)); insert into items values (1, 20), (2, 30)");
  support::Endpoint all;
  support::Endpoint cheap;
  cheap.answer(500);
  settings = ", value.converter.schemas.enable: true";
  more_sinks = fmt::format(R"(  all: {{from: shop.items, webhook: '{}'}}
  cheap: {{from: shop.items, becomes: price < 10, dead_letter: {{after: 100ms}},
           webhook: {{url: '{}', body: '"{{{{ old.price }}}} to {{{{ price }}}}"'}}}})",
                           all.url(), cheap.url());
  run();
  await_log();
  source(
      "update items set price = 9.5 where id = 1; update items set id = 7 where id = 1; delete from items where id = "
      "7");
  ASSERT_TRUE(
      eventually([&] { return all.accepted().size() == 3 && node.status_of("cheap")["dead_letters"].integer() == 1; }));
  std::vector<std::string> changes;
  for (const std::string& body : all.accepted()) {
    const Json event = must(Json::parse(body))["payload"];
    changes.push_back(fmt::format("{} {} {}", event["op"].text(), event["before"].dump(), event["after"].dump()));
  }
  EXPECT_THAT(changes, ElementsAre(R"(u null {"id":1,"price":"A7Y="})", R"(u {"id":1} {"id":7,"price":"A7Y="})",
                                   R"(d {"id":7,"price":null} null)"));
  cheap.answer(200);
  EXPECT_EQ(support::run_waltide({"dead", "retry", "cheap", "--server", node.server()}).status, 0);
  ASSERT_TRUE(eventually([&] { return !cheap.accepted().empty(); }));
  EXPECT_THAT(cheap.accepted(), ElementsAre(R"("20.00 to 9.50")"));
  EXPECT_THAT(support::run_waltide({"tail", "shop.items", "--brokers", node.brokers(), "--from-start", "--where",
                                    "price = 30", "--count", "1"})
                  .output,
              HasSubstr(R"("after":{"id":2,"price":"C7g="})"));
}

TEST_F(DebeziumFormat, ARowStoreThatIsRebuiltFromItsEventsHasTheSameOldRows) {
  source(R"(create table t (id int primary key, n int, price numeric(8, 2), exact numeric, at timestamptz, day date,
      span interval, bytes bytea, tags text[], bits bit(3), spot point, cash money, f float8);
    insert into t values (1, 0, 1.5, 2.500, '2025-02-03 04:05:06.789+02', 'infinity', '1 mon -2 us', '\x00ff', '{a,null}',
      '101', '(1,2)', 12.34, 'NaN'))");
  source_keys = ", before: complete";
  run();
  await_log();
  stop();
  std::filesystem::remove_all(node.data_dir() + "/rows");
  source("update t set n = 1");
  run();
  await_log();
  const std::vector<DebeziumRecord> all = records("t");
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[1].envelope()["before"].dump(), all[0].envelope()["after"].dump());
}

TEST_F(DebeziumFormat, CommandsKnowATablesTopicWhateverItsPrefix) {
  source("create table items (id int primary key); insert into items values (1), (2)");
  run();
  await_log();
  const std::string topic = "eu.shop.public.items";
  EXPECT_THAT(support::run_waltide({"topic", "delete", topic, "--brokers", node.brokers()}).errors,
              HasSubstr("belongs to a pipeline"));
  EXPECT_THAT(support::run_waltide(
                  {"tail", topic, "--brokers", node.brokers(), "--from-start", "--where", "id = 2", "--count", "1"})
                  .output,
              HasSubstr(R"("after":{"id":2})"));
}

TEST_F(DebeziumFormat, GoesOnInAnotherProgramsSlotAndTopicOnlyIfToldToAndWithoutAGap) {
  source(
      "create table notes (id int primary key); insert into notes values (1); create publication dbz for all tables");
  source("select pg_create_logical_replication_slot('debezium', 'pgoutput')");
  source("insert into notes values (2)");
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  {
    const stream::NewTopic topic{"eu.shop.public.notes", 1, 1, {{"retention.ms", "-1"}}};
    const auto admin = support::rdkafka_client({node.brokers()});
    must(admin.create_topics({&topic, 1}));
    const auto producer = must(support::rdkafka_client({node.brokers()}).produce());
    for (int copy = 0; copy < 2; ++copy)
      must(producer->send_and_wait(producer->topic(topic.name), {.value = R"({"op":"r","after":{"id":1}})"}));
    must(admin.delete_records_before({topic.name, 0}, 1));
  }
  stop();
  support::Endpoint hook;
  more_sinks = fmt::format("  hook: {{from: shop.notes, webhook: '{}'}}", hook.url());
  settings = ", continue_topics: true";
  source_keys = ", snapshot: never, slot: debezium, publication: misspelt";
  const base::Finished refused = support::run_waltide(node.with_flags({"run", file()}));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("publication misspelt does not exist, so the source cannot go on"));

  source_keys = ", snapshot: never, slot: debezium, publication: dbz";
  settings.clear();
  run();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("set continue_topics"));
  stop();
  settings = ", continue_topics: true";
  run();
  await_log();
  kill();
  source("insert into notes values (3)");
  run();
  await_log();
  std::vector<std::string> events;
  for (const DebeziumRecord& record : records("notes"))
    events.push_back(record.op() + record.value["after"]["id"].text());
  EXPECT_THAT(events, ElementsAre("r1", "c2", "c3"));
  drain("hook");
  std::set<std::string> delivered;
  for (const std::string& body : hook.accepted()) delivered.insert(must(Json::parse(body))["after"]["id"].text());
  EXPECT_THAT(delivered, UnorderedElementsAre("2", "3"));
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; })) << node.get("/v1/health").second;
  const std::string topic = "eu.shop.public.notes";
  EXPECT_EQ(must(support::rdkafka_client({node.brokers()}).topic_settings({&topic, 1}))[topic]["retention.ms"], "-1");
}

TEST_F(DebeziumFormat, StopsBeforeKeysOrTablesAreMixedUp) {
  source(R"(create table "a b" (id int primary key))");
  run();
  await_log();
  source(R"(create table "a$b" (id int primary key))");
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("would share topic eu.shop.public.a_b"));
  stop();
  settings = ", key.converter.schemas.enable: true";
  run();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("would move rows to other partitions"));
  stop();
  launch();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("`format: debezium`, which cannot change"));
}

}  // namespace
}  // namespace e2e
