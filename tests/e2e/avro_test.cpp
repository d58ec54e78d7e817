#include <random>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "schemas/avro/binary.h"
#include "schemas/record.h"
#include "tests/e2e/hook_rig.h"
#include "tests/support/checkout.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"
#include "tests/support/registry_client.h"

namespace e2e {
namespace {

using base::Json;
using support::RawRecord;
using testing::ElementsAre;

class Avro : public HookRig {
 protected:
  /// Starts another node, as the outside registry.
  void start_registry() {
    other.launch({"serve"});
    ASSERT_TRUE(eventually([&] { return registry.ask("GET", "/subjects").status == 200; }));
  }

  [[nodiscard]] std::string registry_key() const { return fmt::format(", registry: '{}/registry'", other.server()); }

  std::vector<RawRecord> records(const std::string& topic) { return support::read_raw_topic(node.brokers(), topic); }

  void produce(const std::string& topic, const schemas::Record& record, int32_t partitions = 1) {
    const stream::Client client = support::rdkafka_client({node.brokers()});
    const stream::NewTopic wanted{topic, partitions};
    must(client.create_topics({&wanted, 1}));
    must(client.append(topic, {&record, 1}));
  }

  static std::string framed(int64_t id, std::string_view bytes) {
    std::string all;
    schemas::avro::append_frame(all, static_cast<int32_t>(id));
    return all.append(bytes);
  }

  void await_error(const std::string& name, const std::string& cause) {
    ASSERT_TRUE(eventually([&] { return node.status_of(name).dump().contains(cause); })) << node.status_of(name).dump();
  }

  /// The first `count` events of a topic.
  std::vector<std::string> tail(const std::string& name, size_t count, std::vector<std::string> more = {}) {
    more.insert(more.begin(),
                {"tail", name, "--brokers", node.brokers(), "--from-start", "--count", std::to_string(count)});
    const base::Finished finished = support::run_waltide(more);
    EXPECT_EQ(finished.status, 0) << finished.errors;
    std::vector<std::string> lines;
    for (const std::string_view line : base::split(base::trim(finished.output), '\n')) lines.emplace_back(line);
    return lines;
  }

  Json console_record(const std::string& topic) {
    return must(Json::parse(node.get("/v1/topics/record?partition=0&offset=0&name=" + topic).second));
  }

  /// Starts the source on the table `items`, with the outside registry.
  void start_with_items(const std::string& keys = {}) {
    source("create table items (id int primary key, qty int); insert into items values (1, 1)");
    source_keys = ", encoding: avro, partitions: 1" + registry_key() + keys;
    start_registry();
    start();
    sync();
  }

  /// The ids of the values in the topic of `items`, in order.
  std::vector<int32_t> value_ids() {
    std::vector<int32_t> ids;
    for (const RawRecord& record : records("shop.public.items")) {
      if (const auto id = schemas::avro::framed_id(record.value.value_or(""))) ids.push_back(*id);
    }
    return ids;
  }

  support::Waltide other{support::Waltide::Cluster::kOwn};
  const support::RegistryClient registry{other.server()};
};

TEST_F(Avro, HooksGetWhatAJsonSourceGivesThemForEveryTypeAndFormat) {
  source(must(base::read_file(support::source_path("tests/interop/debezium/schema.sql"))));
  source(R"(create table odd (id int primary key, "a b" real[], "名" float8, grid int[], n numeric(5,2) not null,
                              at timestamptz, big text, raw bytea[]);
            alter table odd alter big set storage external;
            insert into odd values (0, null, 1, null, 1, null, repeat('x', 9000)))");
  const std::vector<std::pair<std::string, std::string>> formats = {
      {"own", "before: complete"},
      {"keys", "before: keys"},
      {"dbz", "format: debezium, debezium: {skipped.operations: none, include.unknown.datatypes: true}"},
      {"modes",
       "format: debezium, debezium: {decimal.handling.mode: double, time.precision.mode: connect, "
       "hstore.handling.mode: map, binary.handling.mode: hex}"}};
  std::string sources;
  std::vector<std::string> names;
  for (const auto& [format, keys] : formats) {
    for (const char* encoding : {"json", "avro"}) {
      sources += fmt::format("  {}: {{postgres: '{}', partitions: 1, encoding: {}, {}}}\n",
                             names.emplace_back(format + encoding), source_url, encoding, keys);
    }
  }
  std::string sinks;
  for (const std::string& name : names)
    sinks += fmt::format("  to_{0}: {{from: {0}, webhook: '{1}'}}\n", name, endpoint.url("/" + name));
  node.launch({"run", node.write_pipeline(fmt::format("sources:\n{}sinks:\n{}", sources, sinks))});
  for (const std::string& name : names) node.await_state(name, "streaming");
  source(must(base::read_file(support::source_path("tests/interop/debezium/changes.sql"))));
  source(
      R"(insert into odd values (1, '{NaN,33554448,NULL,-0}', 1e23, '{{1,2},{3,NULL}}', 'NaN', 'infinity', '', '{"\\x00",NULL}'),
                                   (2, '[0:1]={1,2}', '-Infinity', '{}', -0.01, '0044-03-15 BC', e'"\n😀', '{}');
            update odd set n = 2 where id = 0; update odd set id = 3 where id = 0; delete from odd where id = 1)");
  const std::string beat = source.value("insert into heartbeat default values returning pg_current_wal_insert_lsn()");
  ASSERT_TRUE(eventually([&] {
    return source.value("select bool_and(confirmed_flush_lsn > '" + beat + "') from pg_replication_slots") == "t";
  }));

  const auto events_of = [&](const std::string& name) {
    std::multiset<std::string> events;
    for (const support::Endpoint::Request& request : endpoint.requests()) {
      if (request.path != "/" + name) continue;
      const Json event = must(Json::parse(request.body));
      events.insert(fmt::format("{} {} {} {} {} {} {}", base::join(event.keys(), ","), event["source"]["table"].text(),
                                event["source"]["ts_ms"].text(), event["op"].text(), event["before"].dump(),
                                event["after"].dump(), event["unchanged"].dump()));
    }
    return events;
  };
  for (const auto& [format, keys] : formats) {
    drain("to_" + format + "json");
    drain("to_" + format + "avro");
    std::ignore = eventually([&] { return events_of(format + "avro").size() == events_of(format + "json").size(); });
    EXPECT_GT(events_of(format + "json").size(), 20);
    EXPECT_THAT(events_of(format + "avro"), testing::ContainerEq(events_of(format + "json")));
    EXPECT_TRUE(schemas::avro::framed_id(records(format + "avro.public.odd").at(0).value.value()));
  }
  EXPECT_THAT(tail("dbzavro.odd", 1, {"--where", "n < 0", "--diff"}), testing::Contains(HasSubstr("-0.01")));
  EXPECT_THAT(tail("ownavro.odd", 1, {"--where", "id = 1"}), ElementsAre(HasSubstr(R"("grid":[[1,2],[3,null]])")));
  const Json shown = console_record("ownavro.public.odd");
  EXPECT_EQ(shown["change"]["columns"].items().at(2)["name"].text(), "名");
  EXPECT_EQ(shown["avro"]["key"]["json"]["text"].text(), R"({"id":0})");
}

TEST_F(Avro, KillsAndMigrationsLoseNothingAndMoveNoKey) {
  source(R"(create table items (id int primary key, n int, f real); create table bag (n int, tags text[]);
            alter table bag replica identity full;
            insert into items select n, 0, n * 1e6 from generate_series(1, 4000) n;
            insert into bag select n % 5, '{a}' from generate_series(1, 20) n)");
  source_keys = ", encoding: avro, copy: {rate_limit: 4000}";
  replica_keys = ", mode: parallel";
  set_hook("from: shop.items, per: transaction, where: n < 0");
  std::mt19937_64 random(support::test_seed());
  launch();
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() > 0; }));
  kill();
  start();
  for (const char* migration : {"alter table items add note text not null default 'new', alter id set default 9",
                                "alter table items rename id to item_id", "alter table items alter item_id type bigint",
                                "alter table items drop f; alter table bag add weight float8"}) {
    source(
        fmt::format("update items set n = n + 1; {}; update items set n = n + 1; update bag set n = n + 1", migration));
    const int64_t goal = node.status_of("shop")["events"].integer() + static_cast<int64_t>(random() % 8000);
    std::ignore = eventually([&] { return node.status_of("shop")["events"].integer() > goal; }, base::Seconds(2));
    kill();
    start();
  }
  source("insert into items values (5000000000, 0); update items set item_id = -item_id, n = -1 where item_id < 3");
  await_requests(1);

  std::map<std::string, std::pair<std::set<int32_t>, int>> keys;
  for (const RawRecord& record : records("shop.public.items")) {
    auto& [partitions, updates] = keys[record.key.value_or("")];
    partitions.insert(record.partition);
    updates += record.headers.at("waltide-meta")->contains(" u") ? 1 : 0;
  }
  keys.erase("");
  EXPECT_EQ(keys.size(), 4003);
  EXPECT_EQ(std::ranges::count_if(
                keys, [](const auto& key) { return key.second.first.size() == 1 && key.second.second == 8; }),
            4000);
  EXPECT_THAT(endpoint.accepted().back(),
              HasSubstr(R"("before":{"item_id":2,"n":8,"note":"new"},"after":{"item_id":-2,)"));
  EXPECT_EQ(support::run_waltide({"verify", pipeline_file(), "replica"}).status, 0);

  stop();
  source_keys = "";
  launch();
  await_error("shop", "has `encoding: avro`, which cannot change");
}

TEST_F(Avro, ARegistryThatRefusesOrIsAwayStopsTheSourceAndLosesNothing) {
  source("create table items (id int primary key, n int)");
  source_keys = ", encoding: avro" + registry_key();
  set_hook("from: shop.items");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("cannot reach the schema registry"));
  start_registry();
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output, HasSubstr("its schema registry answers"));
  start();
  sync();

  other.end(SIGKILL);
  source("insert into items values (1, 1)");
  await_requests(1);
  source("alter table items add note text; insert into items values (2, 2)");
  await_error("shop", "cannot reach the schema registry");
  start_registry();
  await_requests(2);

  source("update items set n = 3 where id = 1; alter table items alter n type text; insert into items values (3, 'x')");
  await_error("shop", "/config/shop.public.items-value");
  EXPECT_THAT(node.status_of("shop").dump(), HasSubstr("status 409"));
  EXPECT_EQ(registry.ask("PUT", "/config/shop.public.items-value", Json::object({{"compatibility", "NONE"}})).status,
            200);
  await_requests(4);
  EXPECT_THAT(received("n"), testing::UnorderedElementsAre("c 1 1", "c 2 2", "u 1 3", "c 3 x"));

  stop();
  source_keys = ", encoding: avro";
  launch();
  await_error("shop", "the built-in registry has nothing under that id");
}

TEST_F(Avro, TakesOverAConnectorsTopicAndKeepsItsKeys) {
  source("create table items (id serial primary key, n int not null)");
  start_registry();
  registry.add("unrelated", R"("int")");
  const int64_t key_id = registry
                             .add("old-shop.public.items-key", R"({"type":"record","name":"Key",
    "namespace":"old_shop.public.items","fields":[{"name":"id","type":{"type":"int","connect.default":0},"default":0}],
    "connect.name":"old_shop.public.items.Key"})")
                             .json["id"]
                             .integer();
  node.launch({"serve"});
  const std::string key = framed(key_id, "\x0e");
  ASSERT_TRUE(eventually([&] { return node.get("/v1/topics").first == 200; }));
  produce("old-shop.public.items", {schemas::partition_for(key, 5), key, {}}, 5);
  stop();

  const auto run = [&](const std::string& keys) {
    node.launch(
        {"run", node.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}', format: debezium, encoding: avro, "
                                                "debezium: {{topic.prefix: old-shop, continue_topics: true}}{}}}",
                                                source_url, keys))});
  };
  run("");
  await_error("shop", "set `registry` to the one that they were written with");
  stop();
  run(registry_key());
  node.await_state("shop", "streaming");
  source("insert into items values (7, 1); alter table items alter id type bigint; delete from items");
  const auto is_tombstone = [](const RawRecord& record) { return !record.value; };
  ASSERT_TRUE(eventually([&] { return std::ranges::count_if(records("old-shop.public.items"), is_tombstone) == 2; }));
  const std::vector<RawRecord> all = records("old-shop.public.items");
  EXPECT_EQ(all.size(), 4);
  for (const RawRecord& record : all) {
    EXPECT_EQ(record.key, key);
    EXPECT_EQ(record.partition, all.front().partition);
  }
}

TEST_F(Avro, MessagesBoundariesAndBackfillsAreAvroAndAnOutboxKeepsItsPayload) {
  source(R"(create table items (id int primary key); insert into items values (1);
            create table outbox (id int primary key, aggregatetype text, aggregateid text, payload jsonb))");
  source_keys = ", encoding: avro, outbox: [{table: outbox}], messages: [audit], transactions: true";
  set_hook("from: [shop.items, 'topic:shop.message'], start: earliest");
  start();
  source(
      R"(insert into outbox values (1, 'order', '7', '{"a": 1}'); select pg_logical_emit_message(true, 'audit', 'one'))");
  ASSERT_TRUE(eventually([&] { return !endpoint.accepted().empty(); }));
  EXPECT_THAT(endpoint.accepted().at(0), HasSubstr(R"("prefix":"audit","content":"one","content_base64":null)"));
  EXPECT_EQ(records("outbox.event.order").at(0).value, R"({"a": 1})");
  EXPECT_THAT(tail("shop.transaction", 2),
              ElementsAre(HasSubstr(R"("status":"BEGIN")"), HasSubstr(R"("event_count":2)")));

  kill();
  start();
  source("select pg_logical_emit_message(true, 'audit', 'two')");
  EXPECT_EQ(command({"backfill", "hook", "--table", "items"}).status, 0);
  // The first message may come again after the kill, so a count of requests would not tell.
  const auto has_all = testing::Matches(testing::IsSupersetOf(
      {HasSubstr(R"("op":"r","before":null,"after":{"id":1})"), HasSubstr(R"("content":"two")")}));
  ASSERT_TRUE(eventually([&] { return has_all(endpoint.accepted()); }));
  const std::vector<RawRecord> messages = records("shop.message");
  ASSERT_EQ(messages.size(), 2);
  EXPECT_EQ(messages[0].key, messages[1].key);
  EXPECT_TRUE(schemas::avro::framed_id(messages[0].key.value()));
}

TEST_F(Avro, AHookReadsOtherProducersTopicsAndWaitsForTheirRegistry) {
  start_registry();
  const int64_t id = registry
                         .add("carts-value", R"({"type":"record","name":"Cart","fields":[{"name":"who","type":"string"},
    {"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}]})")
                         .json["id"]
                         .integer();
  other.end();
  const std::string file =
      node.write_pipeline(fmt::format("sinks:\n  hook: {{from: 'topic:carts', start: earliest, where: total > 10, "
                                      "dead_letter: {{after: 1ms}}, webhook: '{}'{}}}",
                                      endpoint.url(), registry_key()));
  node.launch({"run", file});
  ASSERT_TRUE(eventually([&] { return node.get("/v1/topics").first == 200; }));
  produce("carts", {.value = framed(id, "\6ann\4\4\xd2")});
  produce("carts", {.value = framed(id, "\6bob\2\1")});
  produce("carts", {.value = framed(id + 1, "\2")});
  await_error("hook", "cannot reach the schema registry");
  start_registry();
  const std::string cart = R"({"who":"ann","total":12.34})";
  ASSERT_TRUE(eventually([&] { return node.status_of("hook")["dead_letters"].integer() == 1; }));
  drain("hook");
  EXPECT_THAT(endpoint.accepted(), ElementsAre(cart));
  EXPECT_THAT(command({"dead", "list", "hook"}).output, HasSubstr("does not have it"));

  EXPECT_EQ(console_record("carts")["avro"]["value"]["json"]["text"].text(), cart);
  EXPECT_THAT(tail("carts", 1, {"--registry", other.server() + "/registry"}), ElementsAre(cart));
  EXPECT_THAT(support::run_waltide({"preview", file, "hook", "--brokers", node.brokers()}).output, HasSubstr(cart));
  // The built-in registry has a schema under that id which fits the bytes, and is not the topic's.
  if (!node.has_own_broker()) return;
  const support::RegistryClient built_in{node.server()};
  ASSERT_EQ(built_in
                .add("people-value", R"({"type":"record","name":"Person","fields":[{"name":"first","type":"string"},
    {"name":"photo","type":"bytes"}]})")
                .json["id"]
                .integer(),
            id);
  EXPECT_THAT(
      support::run_waltide({"tail", "carts", "--brokers", node.brokers(), "--from-start", "--count", "1"}).errors,
      HasSubstr("the id is another registry's"));
}

TEST_F(Avro, SchemasAreRegisteredInTheOrderOfTheirMigrations) {
  start_with_items();
  stop();
  source("alter table items add note text; insert into items values (2, 2)");
  source("alter table items alter qty type bigint; insert into items values (3, 3)");
  source("alter table items add more text; insert into items values (4, 4)");
  start();
  sync();
  const std::vector<int32_t> ids = value_ids();
  EXPECT_TRUE(std::ranges::is_sorted(ids));
  EXPECT_EQ(registry.ask("GET", "/subjects/shop.public.items-value/versions").json.dump(), "[1,2,3,4]");
  EXPECT_EQ(registry.ask("GET", "/subjects/shop.public.items-value/versions/latest").json["id"].integer(), ids.back());
}

TEST_F(Avro, AKeyColumnCanBeRenamedAndThenWidened) {
  source("create table items (id int primary key, qty int); insert into items values (1, 1)");
  start_registry();
  node.launch({"run", node.write_pipeline(fmt::format(
                          "sources:\n  shop: {{postgres: '{}', format: debezium, encoding: avro, partitions: 1{}}}",
                          source_url, registry_key()))});
  node.await_state("shop", "streaming");
  ASSERT_TRUE(eventually([&] { return value_ids().size() == 1; }));
  source("alter table items rename id to order_id; update items set qty = 2");
  source(
      "alter table items alter order_id type bigint; update items set qty = 3; insert into items values (5000000000)");
  ASSERT_TRUE(eventually([&] { return value_ids().size() >= 4; })) << node.status_of("shop").dump();
  const std::vector<RawRecord> all = records("shop.public.items");
  EXPECT_EQ(all[2].key, all[0].key);
  const Json wider = registry.ask("GET", "/subjects/shop.public.items-key/versions/latest").json;
  EXPECT_THAT(wider["schema"].text(), HasSubstr(R"({"name":"id","type":"long"})"));
}

TEST_F(Avro, ATableWhoseColumnsHaveOneNameHarmsNoOtherAndIsCopiedOnceTheyDiffer) {
  start_with_items();
  source(
      R"(create table people (id int primary key, "a b" text, a_u0020b text); insert into people values (1, 'a', 'b'))");
  ASSERT_TRUE(eventually(
      [&] { return node.table_status("shop", "public.people")["error"].text().contains("would both be called"); }));
  source("insert into items values (2, 2)");
  ASSERT_TRUE(eventually([&] { return value_ids().size() == 2; }));
  source("alter table people rename a_u0020b to family");
  sync();

  // Only the stream has this shape.
  stop();
  source("alter table people add a_u0020b int; insert into people values (2, 'c', 'd', 7)");
  source("alter table people rename a_u0020b to age");
  start();
  sync();
}

TEST_F(Avro, APlainTopicStaysReadableAfterItsSubjectIsDeleted) {
  start_registry();
  const int64_t id = registry.add("carts-value", R"("string")").json["id"].integer();
  const std::string value = framed(id, "\6ann");
  const stream::Client client = support::rdkafka_client({other.brokers()});
  const stream::NewTopic topic{"carts", 1};
  const schemas::Record record{.value = value};
  must(client.create_topics({&topic, 1}));
  must(client.append("carts", {&record, 1}));
  for (const char* path : {"/subjects/carts-value", "/subjects/carts-value?permanent=true"}) {
    ASSERT_EQ(registry.ask("DELETE", path).status, 200);
    const base::Finished read =
        support::run_waltide({"tail", "carts", "--brokers", other.brokers(), "--from-start", "--count", "1"});
    EXPECT_EQ(read.output, "\"ann\"\n") << read.errors;
  }
}

TEST_F(Avro, AStartBringsBackSubjectsThatWereDeleted) {
  source("create table items (id int primary key); insert into items values (1)");
  source_keys = ", encoding: avro";
  start();
  sync();
  const support::RegistryClient built_in{node.server()};
  for (const std::string subject : {"/subjects/shop.public.items-key", "/subjects/shop.public.items-value"}) {
    ASSERT_EQ(built_in.ask("DELETE", subject).status, 200);
    ASSERT_EQ(built_in.ask("DELETE", subject + "?permanent=true").status, 200);
  }
  stop();
  start();
  source("insert into items values (2)");
  sync();
  for (const RawRecord& record : records("shop.public.items")) {
    for (const std::string& bytes : {record.key.value(), record.value.value()})
      EXPECT_EQ(built_in.ask("GET", fmt::format("/schemas/ids/{}", schemas::avro::framed_id(bytes).value())).status,
                200);
  }
}

TEST_F(Avro, AnEarlierSchemasIdIsUsedAgainOnlyIfTheRegistryHasIt) {
  start_with_items();
  source("alter table items add note text; insert into items values (2, 2)");
  source("alter table items drop note; insert into items values (3, 3)");
  sync();
  const std::string version = "/subjects/shop.public.items-value/versions/2";
  const int64_t id = registry.ask("GET", version).json["id"].integer();
  ASSERT_EQ(registry.ask("DELETE", version).status, 200);
  ASSERT_EQ(registry.ask("DELETE", version + "?permanent=true").status, 200);
  source("alter table items add note text; insert into items values (4, 4)");
  sync();
  EXPECT_EQ(value_ids().back(), id);
  EXPECT_EQ(registry.ask("GET", fmt::format("/schemas/ids/{}", id)).status, 200);
}

TEST_F(Avro, TheConsoleReadsAPlainTopicWithItsHooksRegistryThoughItHasASourcesPrefix) {
  start_registry();
  const int64_t id = registry.add("shop.clicks-value", R"("string")").json["id"].integer();
  source_keys = ", encoding: avro";
  set_hook("from: 'topic:shop.clicks'" + registry_key());
  start();
  produce("shop.clicks", {.value = framed(id, "\6ann")});
  const Json shown = console_record("shop.clicks")["avro"]["value"];
  EXPECT_EQ(shown["json"]["text"].text(), R"("ann")") << shown.dump();
}

}  // namespace
}  // namespace e2e
