#include <gmock/gmock.h>

#include "app/pipeline/from_debezium/from_debezium.h"
#include "app/pipeline/from_debezium/regex_globs.h"
#include "app/pipeline/pipeline_file.h"
#include "schemas/formats/debezium/event_format.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using schemas::debezium::Format;
using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

base::Result<Pipeline> pipeline_of(const std::string& text) {
  return parse_pipeline(text, "store.yaml", [](const std::string& name) {
    return name == "DB_USER" ? std::optional<std::string>("cdc") : std::nullopt;
  });
}

base::Result<Pipeline> parse_with(const std::string& keys, const std::string& rest = "") {
  return pipeline_of(fmt::format("sources:\n  shop: {{postgres: dbname=shop, {}}}\n{}", keys, rest));
}

Format settings_of(const connectors::SourceSpec& spec) {
  return dynamic_cast<const schemas::debezium::DebeziumFormat&>(*spec.format).settings();
}

Translation translate(const std::string& more) {
  return must(translate_connector(R"({"name": "orders-cdc", "config": {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "topic.prefix": "eu.shop",
    "key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": false,
    "value.converter": "org.apache.kafka.connect.json.JsonConverter", )" +
                                  more + "}}"));
}

TEST(DebeziumKeys, DefaultToWhatDebeziumWrites) {
  const auto spec = must(parse_with("format: debezium")).sources.at(0).spec;
  EXPECT_EQ(settings_of(spec), Format{"shop"});
  EXPECT_FALSE(spec.complete_rows);
  const std::string hook = "sinks:\n  hook: {from: shop, webhook: 'http://127.0.0.1:1/'}\n";
  const auto with_hook = must(parse_with("format: debezium", hook)).sources.at(0).spec;
  EXPECT_TRUE(with_hook.complete_rows);
  EXPECT_FALSE(settings_of(with_hook).whole_rows);
  EXPECT_TRUE(settings_of(must(parse_with("format: debezium, before: complete")).sources.at(0).spec).whole_rows);
}

TEST(DebeziumKeys, AreTheSameOnANodeThatLacksASinksVariable) {
  base::LeftOut left_out;
  const Pipeline pipeline = must(parse_pipeline(
      "sources: {shop: {postgres: dbname=a, format: debezium}}\nsinks: {hook: {from: shop.a, webhook: '${URL}'}}",
      "a.yaml", [](const std::string&) { return std::nullopt; }, &left_out));
  EXPECT_TRUE(left_out.contains("hook"));
  EXPECT_TRUE(pipeline.sources.at(0).spec.complete_rows);
}

TEST(DebeziumKeys, RefuseWhatCannotWork) {
  const std::string truncates = "sinks:\n  hook: {from: shop, ops: truncate, webhook: 'http://127.0.0.1:1/'}\n";
  EXPECT_THAT(error_of(parse_with("format: debezium", truncates)), HasSubstr("writes no truncates"));
  EXPECT_TRUE(parse_with("format: debezium, debezium: {skipped.operations: none}", truncates));
  EXPECT_THAT(error_of(parse_with("format: debezium", "sinks:\n  copy: {from: shop.orders, sqlite: a.db}\n")),
              HasSubstr("a database sink cannot read source shop, since `format: debezium` loses data"));
  EXPECT_THAT(error_of(parse_with("debezium: {topic.prefix: a}")), HasSubstr("need `format: debezium`"));
  EXPECT_THAT(error_of(parse_with("format: debezium, debezium: {topic.prefix: a b}")),
              HasSubstr("cannot start a topic"));
  EXPECT_THAT(error_of(parse_with("format: debezium, debezium: {decimal.handling: string}")),
              HasSubstr("decimal.handling.mode"));
  EXPECT_THAT(error_of(parse_with("format: debezium, debezium: {topic.prefix: b}", "  b: {postgres: dbname=b}\n")),
              HasSubstr("another source's topics start with b"));
}

TEST(FromDebezium, GivesAFileThatTakesOver) {
  const Translation translation = translate(R"json("plugin.name": "pgoutput", "slot.name": "cdc",
    "database.hostname": "db", "database.port": 5433, "database.user": "${env:DB_USER}", "database.dbname": "it's ${x",
    "database.dbname.comment": "", "table.include.list": "public\\.(orders|items), ^audit\\..*$",
    "column.exclude.list": "public.orders.card", "column.mask.with.3.chars": "public\\.items\\.note",
    "decimal.handling.mode": "STRING", "tombstones.on.delete": "false", "provide.transaction.metadata": "false",
    "topic.creation.default.partitions": "6", "topic.creation.default.retention.ms": "-1")json");
  EXPECT_THAT(translation.remarks, ElementsAre(StartsWith("database.dbname.comment: not translated"),
                                               StartsWith("database.dbname: not translated")));
  std::string file = translation.pipeline_file;
  EXPECT_THAT(error_of(pipeline_of(file)), HasSubstr("DATABASE_DBNAME"));
  const std::string_view variable = "${DATABASE_DBNAME}";
  const Pipeline pipeline = must(pipeline_of(file.replace(file.find(variable), variable.size(), "shop")));
  const Source& source = pipeline.sources.at(0);
  EXPECT_EQ(pipeline.name, "orders-cdc");
  EXPECT_EQ(source.url, "host=db port=5433 user=cdc dbname=shop");
  EXPECT_EQ(source.slot, "cdc");
  EXPECT_EQ(source.publication, "dbz_publication");
  EXPECT_FALSE(source.spec.copy_at_first_start);
  EXPECT_THAT(source.spec.tables, ElementsAre("public.orders", "public.items", "audit.*"));
  using Rule = connectors::ColumnRule;
  EXPECT_THAT(source.spec.column_rules,
              ElementsAre(Rule{"public.orders.card"}, Rule{"public.items.note", Rule::Action::kText, "***"}));
  EXPECT_EQ(source.spec.partitions, 6);
  EXPECT_EQ(source.spec.retention_ms, -1);
  EXPECT_EQ(settings_of(source.spec), (Format{.topic_prefix = "eu.shop",
                                              .decimals = Format::Decimals::kString,
                                              .value_schemas = true,
                                              .tombstones = false,
                                              .continue_topics = true}));
}

TEST(FromDebezium, NamesWhatItLeavesOutAndShowsNoSecret) {
  const Translation translation = translate(R"("database.dbname": "a b'c", "database.password": "hunter2",
    "database.sslpassword": "hunter2", "producer.override.sasl.jaas.config": "password=hunter2",
    "column.mask.hash.SHA-256.with.salt.hunter2": "public.users.email", "tasks.max": 1, "schema.include.list": "sales")");
  EXPECT_THAT(translation.pipeline_file, Not(HasSubstr("hunter2")));
  EXPECT_THAT(translation.remarks,
              ElementsAre(StartsWith("column.mask.hash.SHA-256: not translated"), StartsWith("database.password: "),
                          StartsWith("database.sslpassword: "), StartsWith("plugin.name: not translated"),
                          StartsWith("producer.override.sasl.jaas.config: "), StartsWith("tasks.max: not needed")));
  const Source source = must(pipeline_of(translation.pipeline_file)).sources.at(0);
  EXPECT_EQ(source.url, R"(dbname='a b\'c')");
  EXPECT_THAT(source.spec.tables, ElementsAre("sales.*"));
  EXPECT_THAT(source.spec.column_rules, ElementsAre(connectors::ColumnRule{"public.users.email"}));
  EXPECT_TRUE(source.spec.copy_at_first_start);
}

TEST(FromDebezium, AFilterThatIsLostKeepsTheFileFromRunning) {
  for (const std::string setting :
       {R"("column.include.list": "public.a.b")", R"("column.exclude.list": "a.b.c\\d+")",
        R"("table.exclude.list": "public.t[0-9]")", R"("table.include.list": ".*orders")"}) {
    const Translation translation = translate(R"("database.dbname": "shop", )" + setting);
    EXPECT_THAT(error_of(pipeline_of(translation.pipeline_file)), HasSubstr("_LIST")) << translation.pipeline_file;
  }
}

TEST(FromDebezium, RefusesAConnectorWhoseRecordsWaltideWouldWriteOtherwise) {
  const std::map<std::string, std::string> settings = {{"value.converter", "io.confluent.connect.avro.AvroConverter"},
                                                       {"key.converter", "hunter2"},
                                                       {"transforms", "unwrap"},
                                                       {"message.key.columns", "public.orders:.*_id"},
                                                       {"time.precision.mode", "hunter2"}};
  for (const auto& [key, value] : settings) {
    EXPECT_THAT(error_of(translate_connector(fmt::format(
                    R"({{"connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                         "topic.prefix": "shop", "database.dbname": "shop", "{}": "{}"}})",
                    key, value))),
                testing::AllOf(HasSubstr("the connector has " + key), Not(HasSubstr("hunter2"))));
  }
}

Translation translate_router(const std::string& more) {
  return translate(R"("database.dbname": "shop", "transforms": "o",
    "transforms.o.type": "io.debezium.transforms.outbox.EventRouter", )" +
                   more);
}

TEST(FromDebezium, TranslatesTheOutboxRouter) {
  const Translation translation = translate_router(R"json("table.include.list": "app.events",
    "key.converter": "org.apache.kafka.connect.storage.StringConverter", "value.converter.schemas.enable": "false",
    "transforms.o.table.field.event.key": "order_id", "transforms.o.route.by.field": "kind",
    "transforms.o.route.topic.replacement": "${routedByValue}.events", "transforms.o.table.op.invalid.behavior": "fatal",
    "transforms.o.table.fields.additional.placement": "type:header:eventType, tenant:header")json");
  EXPECT_THAT(translation.remarks, ElementsAre(StartsWith("plugin.name"), StartsWith("transforms.o.table.op.invalid")));
  const connectors::OutboxSpec outbox = must(pipeline_of(translation.pipeline_file)).sources.at(0).spec.outboxes.at(0);
  EXPECT_EQ(outbox.table, "app.events");
  EXPECT_EQ(outbox.key, "order_id");
  EXPECT_EQ(outbox.topic.pattern(), "*.events");
  EXPECT_THAT(outbox.topic.columns, ElementsAre("kind"));
  EXPECT_THAT(outbox.headers, ElementsAre(testing::Pair("eventType", "type"), testing::Pair("tenant", "tenant")));
  EXPECT_EQ(outbox.key_converter, schemas::Converter::kString);
  EXPECT_EQ(outbox.value_converter, schemas::Converter::kJson);
}

TEST(FromDebezium, FindsTheOutboxByItsPredicateOrAsksForIt) {
  const Translation picked = translate_router(R"("transforms.o.predicate": "p", "predicates": "p",
    "predicates.p.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
    "predicates.p.pattern": "eu\\.shop\\.public\\.outbox")");
  const connectors::SourceSpec spec = must(pipeline_of(picked.pipeline_file)).sources.at(0).spec;
  EXPECT_EQ(spec.outboxes.at(0).table, "public.outbox");
  EXPECT_EQ(spec.outboxes.at(0).value_converter, schemas::Converter::kJsonWithSchema);
  EXPECT_THAT(spec.tables, ElementsAre("*"));
  EXPECT_THAT(error_of(pipeline_of(translate_router(R"("tasks.max": 1)").pipeline_file)), HasSubstr("OUTBOX_TABLE"));
  for (const char* setting : {R"("transforms.o.table.fields.additional.placement": "type:envelope")",
                              R"("transforms.o.table.expand.json.payload": "true")",
                              R"("transforms.o.route.tombstone.on.empty.payload": "true")"})
    EXPECT_ANY_THROW(translate_router(setting)) << setting;
}

TEST(FromDebezium, TranslatesKeysMessagesAndTransactions) {
  const Translation translation =
      translate(R"("database.dbname": "shop", "table.include.list": "public.items,public.orders",
    "message.key.columns": "public.items:order_id,line;public.other:code", "provide.transaction.metadata": true,
    "message.prefix.include.list": "orders,audit.*")");
  const connectors::SourceSpec spec = must(pipeline_of(translation.pipeline_file)).sources.at(0).spec;
  ASSERT_EQ(spec.record_keys.size(), 1);
  EXPECT_EQ(spec.record_keys[0].tables, "public.items");
  EXPECT_THAT(spec.record_keys[0].columns, ElementsAre("order_id", "line"));
  EXPECT_FALSE(spec.selects({"public", "other"}));
  EXPECT_THAT(spec.message_prefixes, ElementsAre("orders", "audit*"));
  EXPECT_TRUE(spec.writes_boundaries);
  EXPECT_TRUE(spec.complete_rows);
}

TEST(RoutingKeys, RefuseWhatCannotWork) {
  const std::map<std::string, std::string> refused = {
      {"outbox: {table: outbox, topic: 'a b'}", "cannot be a topic's name"},
      {"outbox: {table: outbox, topic: '_{{ kind }}'}", "cannot be a topic's name"},
      {"outbox: {table: outbox, topic: 'a.{{ kind'}", "cannot be a topic's name"},
      {"outbox: {table: outbox, headers: {id: type}}", "sets header id itself"},
      {"outbox: {table: outbox, paylod: body}", "payload"},
      {"outbox: {key: order_id}", "table"},
      {"outbox: [outbox, public.outbox]", "listed twice"},
      {"outbox: outbox, exclude_tables: 'out*'", "exclude_tables covers public.outbox"},
      {"messages: true", "`messages: [orders]`"},
      {"messages: 'orders, audit'", "as in [orders, audit]"},
      {"messages: waltide.outbox", "Waltide's own"},
      {"tables: [{items: order_id}]", "{key: order_id}"},
      {"tables: [{items: {key: []}}]", "the list is empty"}};
  for (const auto& [keys, error] : refused) EXPECT_THAT(error_of(parse_with(keys)), HasSubstr(error)) << keys;
  EXPECT_THAT(must(parse_with("outbox: outbox, tables: {orders: , items: {key: order_id}}")).sources.at(0).spec.tables,
              ElementsAre("public.orders", "public.items", "public.outbox"));
}

TEST(FromDebezium, RefusesOtherFiles) {
  EXPECT_THAT(error_of(translate_connector("password=hunter2")), StartsWith("it is not a JSON object. Fix"));
  EXPECT_THAT(error_of(translate_connector(R"({"connector.class": "io.debezium.connector.mysql.MySqlConnector"})")),
              HasSubstr("is not Debezium's PostgresConnector"));
}

TEST(RegexGlobs, CoverOnlyWhatTheyCanSay) {
  EXPECT_THAT(globs_of_regexes(R"((a|b)[.](?:c|d_.*)|e\.f)").value(),
              ElementsAre("a.c", "a.d_*", "b.c", "b.d_*", "e.f"));
  for (const char* regex : {"a*", "(a", "a)", "a\\", "(?!a)b", "a?", "a{2}", "\\w", "a\\*"})
    EXPECT_EQ(globs_of_regexes(regex), std::nullopt) << regex;
}

}  // namespace
}  // namespace app
