#include <gmock/gmock.h>

#include "sinks/opensearch/config.h"
#include "sinks/opensearch/kind.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace sinks::opensearch {
namespace {

base::Result<std::shared_ptr<const keyed::TargetConfig>> read_search_target(
    const std::string& yaml, const keyed::KeyedKind& of = elasticsearch_kind()) {
  return of.read_target(
      support::must(base::Setting::parse("target: " + yaml, "test.yaml", base::process_environment))["target"], {});
}

keyed::Copy planned_copy(const std::string& keys, const schemas::TableSchema& shape = support::small_table()) {
  const auto config = support::must(read_search_target("{url: 'http://localhost:9200', " + keys + "}"));
  return {"00000000000a", shape, support::must(config->lay_out("shop", shape, shape.name))};
}

bool alters(const keyed::Copy& from, const keyed::Copy& to) { return SearchConfig({}, {}, {}).can_alter(from, to); }

TEST(SearchSettings, AreReadAsTheServerTakesThem) {
  const keyed::Layout layout =
      planned_copy(
          R"(mapping: {other: {dynamic: strict}, t: {properties: {a: {type: keyword, index: false, ignore_above: 10}}}},
      settings: {'*': {number_of_shards: 2, index: {sort.field: [a, b]}, analysis: {analyzer: {my: {type: simple}}}}})")
          .layout;
  EXPECT_EQ(user_mapping(layout).dump(), R"({"properties":{"a":{"type":"keyword","index":false,"ignore_above":10}}})");
  EXPECT_EQ(user_settings(layout).dump(),
            R"({"index.analysis.analyzer.my.type":"simple","index.number_of_shards":2,"index.sort.field":["a","b"]})");
}

TEST(SearchSettings, ThatAreWrongAreRefusedWithoutShowingASecret) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'localhost:9200'", "not the URL of a server"},
      {"'http://me:s3cret@localhost/?pretty'", "not the URL of a server"},
      {"{mapping: {}}", "target.url: this key is required"},
      {"{url: 'http://localhost', api_key: s3cret!}", "not an API key"},
      {"{url: 'http://me:s3cret@localhost', api_key: 'id:s3cret'}", "the URL has a login too"},
      {"{url: 'http://localhost', mapping: {t: {name: {type: text}}}}", "put fields under `properties`"},
      {"{url: 'http://localhost', mapping: {t: no-such-file.json}}", "the path of a JSON file"},
      {"{url: 'http://localhost', mapping: {properties: {name: {type: text}}}}", "cannot have the key 'name'"},
      {"{url: 'http://localhost', settings: {number_of_shards: 1}}", "the path of a JSON file"},
      {"{url: 'http://localhost', settings: {t: {translog: {durability: async}}}}", "lose changes"}};
  for (const auto& [yaml, complaint] : cases) {
    EXPECT_THAT(support::error_of(read_search_target(yaml)),
                testing::AllOf(testing::HasSubstr(complaint), testing::Not(testing::HasSubstr("s3cret"))));
  }
  EXPECT_THAT(support::error_of(read_search_target("{url: 'http://localhost', api_key: 'a:b'}", kind())),
              testing::HasSubstr("unknown key 'api_key'"));
}

TEST(SearchSettings, ALoginOrAnApiKeyGoesIntoEachRequest) {
  support::Endpoint server;
  server.answer(401);
  std::string with_login = server.url("/prefix/");
  with_login.insert(std::string_view("http://").size(), "me:a%40b@");
  for (const std::string& yaml :
       {fmt::format("'{}'", with_login), fmt::format("{{url: '{}', api_key: 'id:key'}}", server.url())}) {
    const auto config = support::must(read_search_target(yaml));
    EXPECT_THAT(support::error_of(support::must(config->connect({.owner = "a/b/c"}))->load()),
                testing::HasSubstr("Elasticsearch does not accept the login"));
  }
  EXPECT_THAT(server.requests().at(0).path, testing::StartsWith("/prefix/waltide-a_b_c-"));
  EXPECT_EQ(server.requests().at(0).header("authorization"), "Basic bWU6YUBi");
  EXPECT_EQ(server.requests().at(1).header("authorization"), "ApiKey aWQ6a2V5");
}

TEST(SearchSettings, ChangeInPlaceOnlyIfTheDocumentsStayAsTheyAre) {
  const keyed::Copy plain = planned_copy("");
  const keyed::Copy replicated = planned_copy("settings: {t: {number_of_replicas: 2}}");
  EXPECT_TRUE(alters(plain, replicated));
  EXPECT_FALSE(alters(replicated, plain));
  EXPECT_FALSE(alters(plain, planned_copy("settings: {t: {number_of_shards: 2}}")));
  EXPECT_FALSE(alters(plain, planned_copy("mapping: {t: {properties: {a: {type: keyword}}}}")));
}

TEST(SearchSettings, AShapeChangesInPlaceOnlyIfTheDocumentsStayAsTheyAre) {
  schemas::TableSchema first = support::small_table();
  first.oid = 1;
  first.identities = {{1}, {2}, {3}};
  first.key = {0, 1};
  const auto follows = [&](const std::function<void(schemas::TableSchema&)>& change) {
    schemas::TableSchema changed = first;
    change(changed);
    return alters(planned_copy("", first), planned_copy("", changed));
  };
  const auto add = [](const std::optional<std::string>& missing_value) {
    return [=](schemas::TableSchema& shape) {
      shape.columns.push_back({"c", "text"});
      shape.identities.push_back({.number = 4, .missing_value = missing_value});
    };
  };
  EXPECT_TRUE(follows(add(std::nullopt)));
  EXPECT_TRUE(follows([](auto& shape) { shape.columns[2].type = "bigint"; }));
  EXPECT_FALSE(follows(add("default")));
  EXPECT_FALSE(follows([](auto& shape) { shape.columns[2] = {"b", "numeric", schemas::ValueKind::kNumeric}; }));
  EXPECT_FALSE(follows([](auto& shape) { shape.columns[2].name = "c"; }));
  EXPECT_FALSE(follows([](auto& shape) { shape.identities[2].number = 4; }));
  EXPECT_FALSE(follows([](auto& shape) { shape.key = {1, 0}; }));
}

}  // namespace
}  // namespace sinks::opensearch
