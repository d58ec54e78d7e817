#include "app/pipeline/pipeline_file.h"

#include <gmock/gmock.h>

#include <fstream>

#include "app/pipeline/point_in_time.h"
#include "base/config/units.h"
#include "base/files/temp_dir.h"
#include "base/text/text.h"
#include "sinks/database/kind/kind.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"
#include "sinks/webhook/webhook.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

base::Result<Pipeline> parse(const std::string& text) {
  return parse_pipeline(text, "dir/My Store.yaml", [](const std::string& name) -> std::optional<std::string> {
    if (name == "URL") return "postgresql://app:a%3A%20${b}#@db/shop";
    return name == "EMPTY" ? std::optional<std::string>("") : std::nullopt;
  });
}

const std::string kSourceText = "sources:\n  shop:\n    postgres: dbname=shop\n";
const std::string kHookText = kSourceText + "sinks:\n  hook:\n    from: shop\n    webhook: http://127.0.0.1:1/\n";

TEST(PipelineFile, HasTheDocumentedDefaults) {
  const Pipeline pipeline = must(parse(kSourceText));
  const Source& source = pipeline.sources.at(0);
  EXPECT_EQ(pipeline.name, "My_Store");
  EXPECT_EQ(source.slot, "waltide_my_store_shop");
  EXPECT_EQ(source.publication, source.slot);
  EXPECT_EQ(source.spec.partitions, 3);
  EXPECT_EQ(source.spec.retention_ms, 7 * 86'400'000);
  EXPECT_TRUE(source.spec.selects({"any", "table"}));
  EXPECT_FALSE(source.spec.selects({"waltide", "positions"}));
}

TEST(PipelineFile, ReadsColumnRulesAndCopyLimits) {
  using enum connectors::ColumnRule::Action;
  using Rule = connectors::ColumnRule;
  const auto spec_with = [](const std::string& keys) {
    return must(parse(kSourceText + "    " + keys)).sources.at(0).spec;
  };
  EXPECT_THAT(spec_with("mask_columns: {a.b.c: , '*.d': {text: x}, e.f: {hash: long enough}}\n    exclude_columns: g.h")
                  .column_rules,
              ElementsAre(Rule{"public.g.h", kExclude}, Rule{"a.b.c", kNull}, Rule{"*.d", kText, "x"},
                          Rule{"public.e.f", kHash, "long enough"}));
  EXPECT_EQ(spec_with("copy: {workers: 5}").copy.workers, 5);
  EXPECT_EQ(spec_with("copy: {rate_limit: 500}").copy.rows_per_second, 500);
  EXPECT_EQ(spec_with("copy: {rate_limit: 500 rows/s}").copy.rows_per_second, 500);
  EXPECT_EQ(spec_with("copy: {rate_limit: 2MB/s}").copy.bytes_per_second, 2 << 20);
}

TEST(PipelineFile, ReadsEveryKey) {
  const Pipeline pipeline = must(parse(R"(
name: store
sources:
  shop:
    postgres: ${URL}
    tables: [orders, sales.*]
    exclude_tables: sales.tmp_*
    partitions: "${EMPTY:-6}"
    retention: {time: 1h30m, size: 2GB}
    snapshot: never
    slot: own_slot
sinks:
  replica: {from: [shop.orders, shop.sales.*], postgres: dbname=copy, existing: replace}
  first: &hook
    from: shop
    ops: [insert, read]
    becomes: stock < 10
    initial: yes
    start: earliest
    dead_letter: {after: 1h}
    webhook: {url: "http://127.0.0.1:1/", headers: {X-Price: "$${5}"}, timeout: 2s, concurrency: 4}
  second:
    <<: *hook
    ops: update
    initial: no
)"));
  const Source& source = pipeline.sources.at(0);
  EXPECT_EQ(source.url, "postgresql://app:a%3A%20${b}#@db/shop");
  EXPECT_THAT(source.spec.tables, ElementsAre("public.orders", "sales.*"));
  EXPECT_FALSE(source.spec.selects({"sales", "tmp_1"}));
  EXPECT_EQ(source.spec.partitions, 6);
  EXPECT_EQ(source.spec.retention_ms, 5'400'000);
  EXPECT_EQ(source.spec.retention_bytes, int64_t{2} << 30);
  EXPECT_FALSE(source.spec.copy_at_first_start);
  EXPECT_EQ(source.slot + " " + source.publication, "own_slot waltide_store_shop");

  EXPECT_EQ(pipeline.sinks.at(0).spec.group(), "waltide.store.replica");
  EXPECT_TRUE(pipeline.sinks[0].spec.selects("shop", {"public", "orders"}));
  EXPECT_EQ(sinks::database::DatabaseConfig::of(pipeline.sinks[0])->options().existing,
            sinks::database::Existing::kReplace);
  auto first = sinks::hook::HookConfig::of(pipeline.sinks.at(1))->options();
  EXPECT_THAT(first.filter.ops, ElementsAre(schemas::Op::kInsert, schemas::Op::kRead));
  EXPECT_TRUE(first.filter.initial && first.start_earliest);
  EXPECT_EQ(first.dead_letter_after, std::chrono::hours(1));
  EXPECT_EQ(first.timeout, base::Seconds(2));
  EXPECT_EQ(first.concurrency, 4);
  EXPECT_EQ(first.target.get_if<sinks::webhook::WebhookTarget>()->headers.at("X-Price"), "${5}");
  const auto& second = sinks::hook::HookConfig::of(pipeline.sinks.at(2))->options();
  EXPECT_THAT(second.filter.ops, ElementsAre(schemas::Op::kUpdate));
  EXPECT_EQ(second.filter.becomes->text(), "stock < 10");
}

TEST(PipelineFile, MeansTheSameHoweverItWasSaved) {
  std::string wide = "\xff\xfe";
  for (const char letter : kSourceText) wide += {letter, '\0'};
  for (const std::string& text : {"\xef\xbb\xbf" + kSourceText, "---\n" + kSourceText + "...\n", wide,
                                  std::string("sources:\r  shop:\r    postgres: dbname=shop\r"),
                                  std::string("sources:  \r\n  shop:\r\n    postgres: dbname=shop \r\n")}) {
    EXPECT_EQ(must(parse(text)).sources.at(0).url, "dbname=shop");
  }
}

TEST(PipelineFile, IsReadFromDiskInEachEncodingThatEditorsUse) {
  const base::TempDir folder = must(base::TempDir::create("waltide-encodings"));
  const auto load = [&](const std::string& bytes) {
    std::ofstream(folder.path() / "a.yaml", std::ios::binary) << bytes;
    return load_pipeline(folder.path() / "a.yaml");
  };
  const std::string latin = "sources: {shop: {postgres: dbname=caf\xe9}}\r\n";
  std::string little;
  std::string big;
  for (const char letter : latin) {
    little += {letter, '\0'};
    big += {'\0', letter};
  }
  for (const std::string& bytes : {little, big, "\xff\xfe" + little, "\xfe\xff" + big})
    EXPECT_EQ(must(load(bytes)).sources.at(0).url, "dbname=café");
  EXPECT_THAT(support::error_of(load("\n" + latin)), HasSubstr("a.yaml:2: this line is not valid UTF-8"));
  EXPECT_THAT(support::error_of(load_pipeline("/dev/zero")), HasSubstr("/dev/zero is larger than 16 MiB"));
}

TEST(PipelineFile, EachMistakeNamesItsLineAndCause) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"", ":1: the file has no sources"},
      {"- a", ":1: expected keys and values"},
      {kSourceText + "    tabels: [a]\n", ":4: sources.shop.tabels: unknown key 'tabels'. Fix: did you mean 'tables'?"},
      {kSourceText + "    postgres: dbname=other\n", ":4: sources.shop.postgres: this key is already on line 3"},
      {kSourceText + "    <<: private\n", ":4: sources.shop: << takes keys and values"},
      {kSourceText + "    <<: [{slot: a}, private]\n", ":4: sources.shop: << takes keys and values"},
      {kSourceText + "    <<: {slot: a}\n    <<: {slot: b}\n", ":5: sources.shop: this key is already on line 4"},
      {kSourceText + "\ttables: a\n", ":4: this line is indented with a tab"},
      {"```yaml\n" + kSourceText + "```\n", ":1: this line is a Markdown fence"},
      {kSourceText + "    slot:\u00a0own\n", ":4: this line has a no-break space"},
      {kSourceText + "  \u00a0 slot: own\n", ":4: this line has a no-break space"},
      {kSourceText + "    tables: [a\n", "not valid YAML"},
      {kSourceText + "    tables:\n", ":4: sources.shop.tables: this key has no value"},
      {kSourceText + "    slot: ${NOPE}\n", ":4: sources.shop.slot: variable NOPE is not set"},
      {kSourceText + "    slot: Upper\n", "'Upper' cannot be a slot's name"},
      {kSourceText + "    partitions: 0\n", "'0' is not a whole number from 1"},
      {kSourceText + "    retention: {time: 7}\n", "'7' is not a duration"},
      {kSourceText + "    mask_columns: {users.email: hash}\n", "this is not a mask"},
      {kSourceText + "    mask_columns: {users.email: {hash: abc}}\n", "the key is so short"},
      {kSourceText + "    exclude_columns: password\n", "'password' names no table"},
      {kSourceText + "    copy: {rate_limit: fast}\n", "this is not a rate"},
      {kSourceText + "    format: avro\n", "'avro' is not supported"},
      {kSourceText + "---\nname: x\n", "a second YAML document"},
      {"sources: &all\n  shop: *all\n", "too large or too deeply nested"},
      {fmt::format("a: &a {}\nb: [{}]", std::string(100'000, 'x'),
                   base::join(std::vector<std::string>(200, "*a"), ",")),
       "too large or too deeply nested"},
      {"sources:\n  my.shop: {postgres: dbname=a}\n", "'my.shop' cannot be a name"},
      {"sources:\n  shop: {postgres: 'mysql://db'}\n", "not a PostgreSQL connection string"},
      {kSourceText + "sinks:\n  copy: {from: shp, postgres: dbname=a}\n",
       "there is no source 'shp'. Fix: did you mean 'shop'?"},
      {kSourceText + "sinks:\n  copy: {postgres: dbname=a}\n", ":5: sinks.copy.from: this key is required"},
      {kSourceText + "sinks:\n  copy: {from: shop, webhok: x}\n", "did you mean 'webhook'?"},
      {kSourceText + "sinks:\n  shop: {from: shop, postgres: dbname=a}\n", "a source has this name too"},
      {kHookText + "    slack: http://127.0.0.1:1/\n", "exactly one target"},
      {kHookText + "    ops: [upsert]\n", ":8: sinks.hook.ops: 'upsert' is not supported"},
      {kHookText + "    where: stock <\n", ":8: sinks.hook.where: "},
      {kHookText + "    where: {{ stock }}\n", "in quotes"},
      {kHookText + "    rate_limit: 5/fortnight\n", "is not a rate"},
      {kHookText + "    tls: {ca: /dev/null}\n", "sinks.hook.tls.ca: that file is not in PEM form"},
      {kSourceText + "sinks:\n  copy: {from: 'topic:carts', postgres: dbname=a}\n",
       "only a webhook, Slack or email sink"},
      {"sinks:\n  a: {from: 'topic:carts', webhook: 'http://127.0.0.1:1/', becomes: n > 1}\n", "no old row"},
      {"sinks:\n  a: {from: 'topic:carts', webhook: 'http://127.0.0.1:1/', where: event.x}\n", "no such field"},
  };
  for (const auto& [text, message] : mistakes) {
    const base::Result<Pipeline> parsed = parse(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_THAT(parsed.error().text(), testing::AllOf(testing::StartsWith("dir/My Store.yaml:"), HasSubstr(message)));
    EXPECT_EQ(parsed.error().kind, base::ErrorKind::kUsage);
  }
}

std::string error_of_sink(const std::string& keys) {
  return support::error_of(parse(fmt::format("{}sinks:\n  copy: {{from: shop, {}}}\n", kSourceText, keys)));
}

TEST(PipelineFile, AnUnknownKindOfSinkGetsTheListOfKinds) {
  std::string kinds;
  for (const sinks::Kind* kind : sinks::registered_kinds())
    kinds.append(kinds.empty() ? "" : ", ").append(kind->name());
  EXPECT_THAT(kinds, testing::StartsWith("postgres, mysql, sqlite, "));
  for (const char* kind : {"mongo", "mongodb", "kafka", "memcached", "s3", "sqs", "nats", "file", "http"}) {
    EXPECT_THAT(error_of_sink(fmt::format("mode: parallel, {}: x, table: t", kind)),
                testing::EndsWith(
                    fmt::format(":5: sinks.copy.{0}: unknown kind of sink '{0}'. Fix: use one of {1}", kind, kinds)));
  }
  EXPECT_THAT(error_of_sink("batch: 5"), HasSubstr("a sink needs exactly one target. Fix: give it one of postgres, "));
}

TEST(PipelineFile, ATypoInASinkGetsItsSuggestion) {
  const std::pair<const char*, const char*> typos[] = {
      {"postgresql: x", "postgres"}, {"Postgres: x", "postgres"},      {"sqlite3: x", "sqlite"},
      {"slakc: x", "slack"},         {"web_hook: x", "webhook"},       {"mdoe: x", "mode"},
      {"wher: x", "where"},          {"sqlite: a.db, mod: x", "mode"}, {"slack: x, time_out: x", "timeout"},
  };
  for (const auto& [keys, meant] : typos)
    EXPECT_THAT(error_of_sink(keys), testing::EndsWith(fmt::format("did you mean '{}'?", meant)));
}

TEST(PipelineFile, ReadsAHooksDeliverySettings) {
  const Pipeline pipeline = support::must(parse(R"(
sinks:
  carts:
    from: topic:cart_activity
    webhook: {url: "http://127.0.0.1:1/", batch: {size: 20, wait: 2s}, rate_limit: 30/m}
    max_backoff: 5s
    cooldown: 1m
    on_gap: stop
    workers: 2
)"));
  EXPECT_THAT(pipeline.sinks.at(0).spec.topics, testing::ElementsAre("cart_activity"));
  const auto& hook = sinks::hook::HookConfig::of(pipeline.sinks.at(0))->options();
  EXPECT_EQ(hook.batch->size, 20);
  EXPECT_EQ(hook.batch->wait, base::Seconds(2));
  EXPECT_EQ(hook.rate_limit, 0.5);
  EXPECT_EQ(hook.max_backoff, base::Seconds(5));
  EXPECT_EQ(hook.cooldown, base::Seconds(60));
  EXPECT_TRUE(hook.stop_on_gap);
  EXPECT_EQ(hook.workers, 2);
}

TEST(Names, LongSlotNamesStayDistinct) {
  const std::string stem(60, 'p');
  EXPECT_TRUE(is_valid_slot_name(default_slot_name(stem, "a")));
  EXPECT_NE(default_slot_name(stem, "a"), default_slot_name(stem, "b"));
}

TEST(Units, AreReadExactlyOrRefused) {
  EXPECT_EQ(must(base::parse_duration("1 m")), base::Seconds(60));
  EXPECT_EQ(must(parse_point_in_time("1s", 5000)), 4000);
  EXPECT_EQ(must(parse_point_in_time("1970-01-01T01:00:01+01:00", 0)), 1000);
  for (const char* bad : {"", "1.5h", "-1s", "99999999999999999d", "h"}) EXPECT_FALSE(base::parse_duration(bad)) << bad;
  for (const char* bad : {"1.5GB", "1 000", "GB"}) EXPECT_FALSE(base::parse_size(bad)) << bad;
}

}  // namespace
}  // namespace app
