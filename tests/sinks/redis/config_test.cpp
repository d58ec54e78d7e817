#include "sinks/redis/config.h"

#include <gmock/gmock.h>

#include "sinks/redis/connection.h"
#include "sinks/redis/row_encoder.h"
#include "tests/support/expect.h"
#include "tests/support/tcp_proxy.h"

namespace sinks::redis {
namespace {

using schemas::Cell;
using schemas::SchemaObject;
using schemas::TableSchema;
using schemas::ValueKind;
using support::error_of;
using support::must;
using testing::HasSubstr;
using testing::Not;

TableSchema people() {
  return {.name = {"public", "people"},
          .version = 1,
          .columns = {{"id", "integer", ValueKind::kInteger}, {"first", "text"}, {"Last", "text"}},
          .key = {0},
          .oid = 7,
          .identities = {{1}, {2}, {3}}};
}

/// `keys` are entries of a YAML flow mapping, each after a comma.
base::Result<std::shared_ptr<const keyed::TargetConfig>> config_with(const std::string& keys) {
  const std::string text = "redis: {url: 'redis://cache'" + keys + "}";
  return read_config(must(base::Setting::parse(text, "f.yaml", base::process_environment))["redis"], {});
}

base::Result<keyed::Copy> copy_with(const std::string& keys, const TableSchema& table = people()) {
  WT_ASSIGN(const auto config, config_with(keys));
  WT_ASSIGN(keyed::Layout layout, config->lay_out("shop", table, table.name));
  return keyed::Copy{"id", table, std::move(layout)};
}

std::string name_with(const std::string& keys, const std::vector<std::string>& texts,
                      const TableSchema& table = people()) {
  std::vector<Cell> row(texts.size());
  std::ranges::transform(texts, row.begin(), Cell::of);
  return std::string(RowEncoder(must(copy_with(keys, table))).name(row));
}

TEST(RedisUrl, HasAServerALoginAndADatabase) {
  const Url full = must(Url::parse("rediss://ann:p%40ss%2F@[::1]:7000/12"));
  EXPECT_EQ(std::tuple(full.address.text(), full.user, full.password, full.database, full.has_tls),
            std::tuple("[::1]:7000", "ann", "p@ss/", 12, true));
  const Url least = must(Url::parse("valkey://:secret@cache"));
  EXPECT_EQ(std::tuple(least.address.text(), least.user, least.password, least.database, least.has_tls),
            std::tuple("cache:6379", "", "secret", 0, false));
  EXPECT_TRUE(must(Url::parse("valkeys://cache/")).has_tls);
}

TEST(RedisUrl, IsRefusedWithoutBeingRepeated) {
  for (const char* url : {"hunter2:6379", "http://a:hunter2@b", "redis://hunter2@b", "redis://b/hunter2",
                          "redis://b/-1", "redis://b?password=hunter2", "redis://hunter2:1/2@b",
                          "redis://hunter2:1#2@b", "redis://a:hunter2@b:0", "redis://a:hunter2@"}) {
    EXPECT_THAT(error_of(Url::parse(url)), testing::AllOf(HasSubstr("Redis URL"), Not(HasSubstr("hunter2")))) << url;
  }
}

TEST(RedisNames, HaveTheTableAndTheKeyByDefault) {
  TableSchema table = people();
  EXPECT_EQ(name_with("", {"1", "a", "b"}, table), "people:1");
  table.name = {"hr", "a:b*"};
  table.key = {2, 1};
  EXPECT_EQ(name_with("", {"1", "50%", "x:y z@\u00e9"}, table), "hr_a%3Ab*:x%3Ay z@\u00e9:50%25");
  EXPECT_EQ(must(copy_with("", table)).layout.place, R"(hr_a%3Ab\*:*:*)");
  table.name = {"public", "waltide"};
  EXPECT_THAT(error_of(copy_with("", table)), HasSubstr("can clash with the sink's own"));
}

TEST(RedisNames, DifferForRowsThatDiffer) {
  const std::string key = ", key: 'p:{{ first }}-{{ last }}'";
  EXPECT_EQ(name_with(key, {"1", "a-b", "c"}), "p:a%2Db-c");
  EXPECT_EQ(name_with(key, {"1", "a", "b-c"}), "p:a-b-c");
  EXPECT_EQ(name_with(key, {"1", "a%2Db", "c"}), "p:a%252Db-c");
  EXPECT_EQ(name_with(key + ", mode: invalidate", {"1", "a-b", "c:%"}), "p:a-b-c:%");
}

TEST(RedisNames, HaveValuesAsEventsDo) {
  TableSchema table = people();
  table.columns = {{"at", "timestamptz", ValueKind::kTimestampTz},
                   {"on", "boolean", ValueKind::kBool},
                   {"raw", "bytea", ValueKind::kBytes}};
  table.key = {0, 1, 2};
  for (const char* time : {"2026-01-02 03:04:05+00", "2026-01-02T03:04:05Z"})
    EXPECT_EQ(name_with("", {time, "t", "\\x00ff"}, table), "people:2026-01-02T03%3A04%3A05Z:true:AP8=");
}

TEST(RedisNames, FollowRenamesAndCanDifferBetweenTables) {
  TableSchema table = people();
  table.renamed_columns = {{"Given", "first"}};
  const std::string keys = ", key: {public.people: 'p:{{ given }}', public.other: 'o:{{ x }}'}";
  EXPECT_EQ(name_with(keys, {"1", "a", "b"}, table), "p:a");
  EXPECT_THAT(must(copy_with(keys, table)).layout.identity, testing::ElementsAre(0, 1));
  table.name.table = "third";
  EXPECT_EQ(name_with(keys, {"1", "a", "b"}, table), "third:1");
  table.former_names = {{"public", "people"}};
  EXPECT_EQ(name_with(keys, {"1", "a", "b"}, table), "p:a");
}

TEST(RedisSettings, ThatCannotWorkAreRefused) {
  TableSchema table = people();
  table.masks = {{"first", schemas::Mask::kText}};
  const std::pair<const char*, const char*> cases[] = {
      {"key: '{{ id }}'", "f.yaml:1: redis.key: the key has no fixed start"},
      {"key: 'waltide:{{ id }}'", "can clash"},
      {"key: 'p:{{ id }}{{ last }}'", "nothing marks where a value ends"},
      {"key: 'p:{{ id }}x{{ last }}'", "nothing marks where a value ends"},
      {"key: 'p:{{ id + 1 }}'", "only be the name of a column"},
      {"key: 'p:{{ old.id }}'", "only be the name of a column"},
      {"key: 'p:{{ id'", "never closed"},
      {"key: p", "all rows would get this one key"},
      {"key: 'p:{{ age }}'", "the column age, which the table does not have"},
      {"key: 'p:{{ \"last\" }}'", "the column last, which the table does not have"},
      {"key: 'p:{{ first }}'", "which the source masks"},
      {"key: 'p:{{ id }}', mode: stream", "can have no placeholder"},
      {"mode: delete", "invalidate"},
      {"mode: stream, expire: 1h", "only `mode: set`"},
      {"expire: 0s", "expire at once"},
      {"max_length: 5", "only `mode: stream`"},
      {"ttl: 5s", "unknown key 'ttl'"}};
  for (const auto& [keys, error] : cases)
    EXPECT_THAT(error_of(copy_with(std::string(", ") + keys, table)), HasSubstr(error)) << keys;
}

TEST(RedisSettings, WantTheColumnsOfANameUnique) {
  const auto check = [](const std::string& mode, std::vector<SchemaObject> objects) {
    TableSchema table = people();
    table.objects = std::move(objects);
    const std::string keys = ", key: 'p:{{ first }}', mode: " + mode;
    return error_of(must(config_with(keys))->check_table(table, must(copy_with(keys)).layout));
  };
  using enum SchemaObject::Kind;
  EXPECT_THAT(check("set", {}), HasSubstr("nothing makes (first) unique"));
  EXPECT_EQ(check("invalidate", {}), "no error");
  EXPECT_EQ(check("set", {{kUnique, "u", "UNIQUE (first)", {"first"}}}), "no error");
  EXPECT_EQ(check("set", {{kUniqueIndex, "u", "USING btree (first) WHERE (first IS NOT NULL)", {"first"}}}),
            "no error");
  EXPECT_NE(check("set", {{kUniqueIndex, "u", "USING btree (first) WHERE (first > 'm'::text)", {"first"}}}),
            "no error");
  EXPECT_NE(check("set", {{kUnique, "u", "UNIQUE (first, id)", {"first", "id"}}}), "no error");
  EXPECT_NE(check("set", {{kIndex, "i", "USING btree (first)", {"first"}}}), "no error");
  for (const char* index : {"(first)", "(lower(first))", "(upper((first)::text) COLLATE \"a,b\" DESC, first)",
                            "(first text_pattern_ops) INCLUDE (id) WITH (fillfactor='70')",
                            "(first) WHERE ((first IS NOT NULL) AND (first IS NOT NULL))"}) {
    EXPECT_EQ(check("set", {{kUniqueIndex, "u", std::string("USING btree ") + index, {"first"}}}), "no error") << index;
  }
  for (const char* index : {"(NULLIF(first, ''::text))", "(lower(NULLIF(first, ''::text)))", "(first(first))",
                            "(first, NULLIF(first, ''::text))", "(((first)::jsonb ->> 'a'::text))", "(first_name)",
                            "(first) WHERE (NOT (first IS NOT NULL))", "(first) WHERE (id IS NOT NULL)",
                            "(first) WHERE (CASE first WHEN 'a'::text THEN 1 END IS NOT NULL)", "(first", "()", ""}) {
    EXPECT_NE(check("set", {{kUniqueIndex, "u", std::string("USING btree ") + index, {"first"}}}), "no error") << index;
  }
}

TEST(RedisSettings, AllowVerifyOnlyOfRowsThatStay) {
  EXPECT_TRUE(must(config_with(""))->check_verifiable());
  for (const char* keys : {", mode: stream", ", mode: invalidate", ", expire: 1h"})
    EXPECT_FALSE(must(config_with(keys))->check_verifiable()) << keys;
}

TEST(RedisSettings, KeepACopyOnlyIfItsValuesStayRight) {
  const auto can_alter = [](const std::string& keys, const std::function<void(TableSchema&)>& change) {
    TableSchema changed = people();
    change(changed);
    return must(config_with(keys))->can_alter(must(copy_with(keys)), must(copy_with(keys, changed)));
  };
  const auto adding = [](const std::optional<std::string>& missing) {
    return [missing](TableSchema& table) {
      table.columns.push_back({"age", "text"});
      table.identities.push_back({.number = 4, .missing_value = missing});
    };
  };
  const auto renaming = [](TableSchema& table) { table.columns[1].name = "given"; };
  EXPECT_TRUE(can_alter("", adding(std::nullopt)));
  EXPECT_TRUE(can_alter("", [](TableSchema& table) { table.columns[0].type = "bigint"; }));
  EXPECT_FALSE(can_alter("", adding("5")));
  EXPECT_FALSE(can_alter("", renaming));
  EXPECT_FALSE(can_alter("", [](TableSchema& table) { table.identities[2].number = 4; }));
  EXPECT_FALSE(can_alter(", mode: invalidate", renaming));
  EXPECT_TRUE(can_alter(", mode: stream", renaming));
  EXPECT_FALSE(must(config_with(""))->can_alter(must(copy_with("")), must(copy_with(", expire: 1h"))));
}

TEST(RedisConnection, GivesUpOnASilentServer) {
  const base::Address address = must(base::reserve_loopback_address());
  const base::Descriptor listener = support::listen_on(address);
  for (const bool has_tls : {false, true}) {
    const auto opened = Connection::open({.address = address, .has_tls = has_tls}, {}, {}, base::Millis(100));
    EXPECT_THAT(error_of(opened), HasSubstr("it has not answered"));
    EXPECT_EQ(opened.error().kind, base::ErrorKind::kTransient);
  }
  const std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT(error_of(Connection::open({.address = address, .has_tls = true}, {}, stop.get_token())),
              HasSubstr("stopped"));
}

}  // namespace
}  // namespace sinks::redis
