#include <numeric>
#include <set>

#include "tests/e2e/hook_rig.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"

namespace e2e {
namespace {

using support::RawRecord;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kCreateOutbox =
    "create table outbox (id bigserial primary key, aggregatetype text, aggregateid text, type text, payload jsonb)";

std::string event_sql(const std::string& type, const std::string& key, int number) {
  return fmt::format(R"(insert into outbox values (default, {}, '{}', 'Made', '{{"n": {}}}');)", type, key, number);
}

class Outbox : public HookRig {
 protected:
  Outbox() { source_keys = ", outbox: public.outbox"; }

  /// A replica has no outbox, so this takes the place of sync().
  void await_log() {
    const std::string beat = source.value("insert into heartbeat default values returning id");
    ASSERT_TRUE(eventually([&] { return target.value_or_error("select max(id) from heartbeat") == beat; }))
        << node.get("/v1/status").second;
  }

  std::vector<RawRecord> records(const std::string& topic = "outbox.event.order") {
    await_log();
    return support::read_raw_topic(node.brokers(), topic);
  }

  /// The `n` of each payload.
  std::vector<int64_t> numbers(const std::string& topic = "outbox.event.order") {
    std::vector<int64_t> all;
    for (const RawRecord& record : records(topic)) all.push_back(record.json()["n"].integer());
    return all;
  }

  void add(int number) { source(event_sql("'order'", "7", number)); }
};

TEST_F(Outbox, RoutesEachInsertOnceAndNoCopyRepeatsIt) {
  source(kCreateOutbox);
  add(0);
  set_hook("from: 'topic:outbox.event.order'");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("has rows already"));
  start();
  add(1);
  source(event_sql("'order'", "7", 2) + "delete from outbox where payload ->> 'n' = '2'");
  source("begin;" + event_sql("'order'", "7", 99) + "rollback");
  source("update outbox set type = 'Sent'");
  source("insert into outbox values (100, 'user', '', 'Gone', null), (101, 'user', null, 'Gone', '[]')");
  source("alter table outbox alter type type varchar(5) using 'x'");
  source("alter table outbox rename aggregateid to aggregate_id; alter table outbox rename to events");
  source(R"(insert into events values (default, 'order', '7', 'Made', '{"n": 3}'))");
  source("truncate events");

  EXPECT_THAT(numbers(), ElementsAre(1, 2, 3));
  const RawRecord first = records().at(0);
  EXPECT_EQ(first.key, "7");
  EXPECT_EQ(first.value, R"({"n": 1})");
  EXPECT_EQ(first.headers.at("id"), "2");
  std::set<std::pair<RawRecord::Bytes, RawRecord::Bytes>> users;
  for (const RawRecord& record : records("outbox.event.user")) users.emplace(record.key, record.value);
  EXPECT_EQ(users, decltype(users)({{"", std::nullopt}, {std::nullopt, "[]"}}));
  EXPECT_THAT(records("shop.public.outbox"), IsEmpty());
  EXPECT_EQ(target.value("select count(*) from pg_tables where tablename in ('outbox', 'events')"), "0");

  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 3; }));
  EXPECT_THAT(endpoint.accepted(), ElementsAre(R"({"n": 1})", R"({"n": 2})", R"({"n": 3})"));
  EXPECT_EQ(endpoint.requests().at(0).header("webhook-id"), "2");
  expect_healthy();
}

TEST_F(Outbox, ARowThatNamesNoTopicGoesToTheTablesOwnAndHoldsBackNoOther) {
  source(kCreateOutbox);
  source_keys = ", outbox: {table: outbox, topic: '{{ aggregatetype }}', max_topics: 2, headers: {eventType: type}}";
  start();
  int number = 0;
  for (const char* type :
       {"null", "'a b'", "'_waltide.control'", "'shop.public.heartbeat'", "'a'", "'b'", "'c'", "'a'"})
    source(event_sql(type, "7", ++number));

  EXPECT_THAT(numbers("a"), ElementsAre(5, 8));
  EXPECT_EQ(records("b").at(0).headers.at("eventType"), "Made");
  std::set<int64_t> unrouted;
  for (const RawRecord& record : records("shop.public.outbox")) unrouted.insert(record.json()["after"]["id"].integer());
  EXPECT_THAT(unrouted, ElementsAre(1, 2, 3, 4, 7));
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["unrouted_events"].integer() == 5; }));
  EXPECT_THAT(node.status_of("shop")["warnings"].dump(),
              testing::AllOf(HasSubstr("its aggregatetype is null or empty"), HasSubstr("`max_topics` of 2")));
  drain("replica");
  EXPECT_EQ(target.value("select count(*) from pg_tables where tablename = 'outbox'"), "0");

  source("alter table outbox drop payload; insert into outbox values (default, 'a')");
  EXPECT_EQ(records("shop.public.outbox").size(), 6);
  EXPECT_TRUE(eventually([&] { return node.status_of("shop")["unfit_tables"].dump().contains("no column payload"); }));
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("has no column payload"));
}

TEST_F(Outbox, ThroughKillsEachEventIsLoggedOnceAndInOrderForItsAggregate) {
  source(kCreateOutbox);
  source_keys += ", messages: orders, transactions: true";
  set_hook("from: 'topic:outbox.event.t0', batch: 500");
  start();
  constexpr int kRounds = 4;
  constexpr int kEach = 6000;
  const auto client = support::rdkafka_client({node.brokers()});
  for (int round = 0; round < kRounds; ++round) {
    source(fmt::format(R"(do $$ begin for n in {0} + 1 .. {0} + {1} loop
        insert into outbox values (n, 't' || n % {2}, n % 11, 'Made', json_build_object('n', n));
        delete from outbox where id = n;
        perform pg_logical_emit_message(true, 'orders', n::text);
        if n % 2000 = 0 then commit; end if;
      end loop; end $$)",
                       round * kEach, kEach, round + 1));
    // Another producer's record, at the end of a partition.
    const schemas::Record foreign[] = {{.key = "x", .value = R"({"n": -1})"}};
    if (round > 0) must(client.append("outbox.event.t0", foreign));
    kill();
    start();
  }

  std::set<int64_t> seen;
  std::set<int64_t> in_first;
  for (int type = 0; type < kRounds; ++type) {
    std::map<RawRecord::Bytes, int64_t> last;
    for (const RawRecord& record : records(fmt::format("outbox.event.t{}", type))) {
      const int64_t number = record.json()["n"].integer();
      if (type == 0) in_first.insert(number);
      if (number < 0) continue;
      ASSERT_TRUE(seen.insert(number).second) << number;
      ASSERT_LT(std::exchange(last[record.key], number), number);
    }
  }
  EXPECT_EQ(seen.size(), kRounds * kEach);
  int64_t expected = 0;
  for (const RawRecord& record : records("shop.message"))
    ASSERT_EQ(record.json()["content"].text(), std::to_string(++expected));
  EXPECT_EQ(expected, kRounds * kEach);
  int64_t counted = 0;
  for (const RawRecord& record : records("shop.transaction"))
    counted += record.json()["topics"]["shop.message"].integer();
  EXPECT_EQ(counted, kRounds * kEach);

  drain("hook");
  std::set<int64_t> delivered;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json batch = must(base::Json::parse(body));
    for (const base::Json& event : batch.items()) delivered.insert(event["n"].integer());
  }
  EXPECT_EQ(delivered, in_first);
}

TEST_F(Outbox, TwoWithDifferentSettingsCanShareATopicThroughAKill) {
  constexpr int kEvents = 80000;
  source(kCreateOutbox + std::string("; create table other (like outbox including indexes)"));
  source_keys = ", outbox: [outbox, {table: other, key: type}]";
  start();
  add(0);
  await_log();
  source(fmt::format(R"(do $$ begin for n in 1 .. {} by 2 loop
      insert into outbox values (-n, 'order', '7', null, json_build_object('n', n));
      insert into other values (n, 'order', null, '7', json_build_object('n', n + 1));
    end loop; end $$)",
                     kEvents));
  const stream::Client client = support::rdkafka_client({node.brokers()});
  const stream::TopicPartition place{"outbox.event.order", schemas::partition_for("7", 3)};
  ASSERT_TRUE(eventually([&] { return must(client.offset_at(place, stream::kLatest)) > 100; }));
  kill();
  start();
  const std::vector<int64_t> logged = numbers();
  EXPECT_EQ(logged.size(), kEvents + 1);
  EXPECT_TRUE(std::ranges::is_sorted(logged));
}

TEST_F(Outbox, ANewOutboxsFirstRowsComeOnceAndBeforeItsLaterOnes) {
  source("create role guest login password 'guest'");
  set_hook("from: 'topic:outbox.event.order', batch: 500");
  source_keys = ", outbox: 'public.outb*'";
  start();
  source(kCreateOutbox + std::string(";") + event_sql("'order'", "7", 1));
  int last = 1;
  const auto is_published = [&] {
    return !source("select from pg_publication_tables where tablename = 'outbox'").empty();
  };
  while (!is_published()) add(++last);
  for (const int end = last + 20; last < end;) add(++last);
  source(fmt::format(R"(set role guest; select pg_logical_emit_message(true, 'waltide.outbox',
                        '{{"format": 1, "table": {}, "row": {{"1": "0", "2": "order", "3": "7", "5": "0"}}}}'); reset role)",
                     source.value("select 'outbox'::regclass::oid")));

  std::vector<int64_t> expected(last);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(numbers(), expected);
  expect_healthy();
}

TEST_F(Outbox, ALargeOutboxThatWasMadeWhileTheSourceWasStoppedComesWhole) {
  source_keys = ", outbox: 'public.outb*', mask_columns: {'*.type': {text: hidden}}, allow_unmatched: '*.type'";
  start();
  stop();
  source("create table outbox (id uuid primary key, aggregatetype text, aggregateid int, type text, payload text)");
  source(R"(insert into outbox select gen_random_uuid(), case when n > 1 then 'order' end, 7, 'secret',
            json_build_object('n', n, 'pad', repeat('x', 1000)) from generate_series(1, 10000) n)");
  start();
  std::vector<int64_t> expected(9999);
  std::iota(expected.begin(), expected.end(), 2);
  EXPECT_EQ(numbers(), expected);
  EXPECT_EQ(records("shop.public.outbox").at(0).json()["after"]["type"].text(), "hidden");
}

TEST_F(Outbox, ALostSlotIsAGapForItsHooksAndRepeatsNothing) {
  source(kCreateOutbox);
  set_hook("from: 'topic:outbox.event.order'");
  more_sinks += fmt::format("  other: {{from: 'topic:carts', webhook: '{}'}}\n", endpoint.url());
  start();
  add(1);
  await_log();
  stop();
  ASSERT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
  source("select pg_drop_replication_slot(slot_name) from pg_replication_slots");
  add(2);
  start();
  add(3);
  EXPECT_THAT(numbers(), ElementsAre(1, 3));
  EXPECT_TRUE(eventually([&] { return node.status_of("hook")["gaps"].dump().contains("topic:outbox.event.order"); }));
  EXPECT_THAT(node.status_of("other")["gaps"].items(), IsEmpty());
}

TEST_F(Outbox, ATableCanBecomeOneAndCeaseToBeAndATopicCanBeDeleted) {
  source(kCreateOutbox);
  add(1);
  const std::string routed = std::exchange(source_keys, "");
  start();
  sync();
  stop();
  source_keys = routed;
  start();
  add(2);
  EXPECT_THAT(numbers(), ElementsAre(2));
  if (node.has_own_broker()) {
    must(support::rdkafka_client({node.brokers()}).delete_topic("outbox.event.order"));
    add(3);
    EXPECT_THAT(numbers(), ElementsAre(3));
  }
  stop();
  source_keys.clear();
  start();
  sync();
}

TEST_F(Outbox, SettingsThatHaveItsNewNameApplyToRowsFromBeforeTheRename) {
  source(kCreateOutbox);
  start();
  add(1);
  await_log();
  stop();
  add(2);
  source(
      R"(alter table outbox rename to events; insert into events values (default, 'order', '7', 'Made', '{"n": 3}'))");
  source_keys = ", outbox: public.events";
  start();
  EXPECT_THAT(numbers(), ElementsAre(1, 2, 3));
  EXPECT_THAT(command({"resync", "shop", "--table", "events"}).errors,
              HasSubstr("is an outbox, which is never copied"));
}

TEST_F(Outbox, ARowThatMovesToAnotherPartitionOrIsDetachedIsNoNewEvent) {
  source(R"(create table outbox (id int, aggregatetype text, aggregateid text, sent bool, payload jsonb, at date,
      primary key (id, sent)) partition by list (sent);
    create table outbox_new partition of outbox for values in (false);
    create table outbox_sent partition of outbox for values in (true))");
  source_keys = ", outbox: 'public.outbox*'";
  start();
  source(R"(insert into outbox values (1, 'order', '7', false, '{"n": 1}'), (2, 'order', '7', false, '{"n": 2}'))");
  source("update outbox set sent = true, at = now() where id = 1");
  source(R"(delete from outbox where id = 2; insert into outbox values (3, 'order', '7', true, '{"n": 2}'))");
  source("alter table outbox detach partition outbox_sent");
  ASSERT_TRUE(
      eventually([&] { return !source("select from pg_publication_tables where tablename = 'outbox_sent'").empty(); }));
  EXPECT_THAT(numbers(), ElementsAre(1, 2, 2));
}

TEST_F(Outbox, OnlyTransactionalMessagesOfTheListedPrefixesAreCaptured) {
  source_keys = ", messages: [orders, 'audit.*', 'wal*']";
  set_hook("from: 'topic:shop.message', where: \"prefix = 'orders'\"", ", body: '{{ content::jsonb }}'");
  start();
  const auto emit = [&](const std::string& arguments) { return "select pg_logical_emit_message(" + arguments + ");"; };
  source(emit(R"(true, 'orders', '{"n": 1}')") + emit("true, 'other', 'x'") +
         emit(R"(true, 'audit.a', '\xff00'::bytea)"));
  source("begin;" + emit(R"(true, 'orders', '{"n": 2}')") + emit(R"(false, 'orders', '{"n": 3}')") + "rollback");
  source(emit("true, 'waltide', ''") + emit(R"(true, 'orders', '{"n": 4}')"));

  std::map<std::string, std::vector<std::string>> by_key;
  for (const RawRecord& record : records("shop.message"))
    by_key[*record.key].push_back(record.json()["content"].text() + record.json()["content_base64"].text());
  EXPECT_EQ(by_key, decltype(by_key)({{R"({"prefix":"orders"})", {R"({"n": 1})", R"({"n": 4})"}},
                                      {R"({"prefix":"audit.a"})", {"/wA="}}}));
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 2; }));
  EXPECT_EQ(must(base::Json::parse(endpoint.accepted().at(1)))["n"].integer(), 4);
  EXPECT_THAT(endpoint.requests().at(0).header("webhook-id"), testing::MatchesRegex("shop-[0-9A-F]{16}-tx-t[0-9]+-m1"));
  EXPECT_TRUE(
      eventually([&] { return node.status_of("shop")["warnings"].dump().contains("prefix orders were left out"); }));
}

TEST_F(Outbox, AHookLooksUpWhatAnEventNamesAlsoFromAFileWithoutASource) {
  source(kCreateOutbox + std::string("; create table orders (id int primary key, total int)"));
  const std::string lookup =
      "from: 'topic:outbox.event.order', lookups: {bill: {sql: 'select total from orders where id = {{ n }}'";
  set_hook(lookup + "}}", ", body: '{{ lookup.bill.total }}'");
  start();
  source("insert into orders values (1, 40);" + event_sql("'order'", "1", 1));
  ASSERT_TRUE(eventually([&] { return !endpoint.accepted().empty(); }));
  EXPECT_THAT(endpoint.accepted(), ElementsAre("40"));

  const std::string alone = fmt::format("sinks: {{hook: {{{}, postgres: '{}'}}}}, webhook: '{}'}}}}", lookup,
                                        server->url("postgres"), endpoint.url());
  EXPECT_THAT(support::run_waltide({"check", node.write_pipeline(alone, "alone.yaml")}).output,
              HasSubstr(R"(relation "orders" does not exist)"));
}

TEST_F(Outbox, BoundariesCountEachTopicsRecords) {
  source(
      "create table orders (id int primary key); create table items (id int primary key); create table other (n int)");
  source_keys = ", transactions: true, exclude_tables: other";
  start();
  source("insert into other values (1)");
  source("insert into orders values (1); insert into items values (1), (2); update items set id = 3 where id = 2");
  const std::vector<RawRecord> boundaries = records("shop.transaction");
  ASSERT_EQ(boundaries.size(), 4);
  const base::Json end = boundaries[1].json();
  EXPECT_EQ(boundaries[0].json()["status"].text(), "BEGIN");
  EXPECT_EQ(boundaries[0].key, boundaries[1].key);
  EXPECT_EQ(end["event_count"].integer(), 5);
  EXPECT_EQ(end["topics"].dump(), R"({"shop.public.orders":1,"shop.public.items":4})");
  const std::vector<RawRecord> items = records("shop.public.items");
  EXPECT_EQ(std::ranges::count(items, end["source"]["lsn"],
                               [](const RawRecord& item) { return item.json()["source"]["lsn"]; }),
            4);
}

}  // namespace
}  // namespace e2e
