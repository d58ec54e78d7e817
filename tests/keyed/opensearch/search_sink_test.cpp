#include "tests/keyed/opensearch/search_rig.h"

namespace keyed_tests {
namespace {

class SearchSink : public testing::WithParamInterface<SearchProduct>, public SearchRig {
 protected:
  SearchSink() : SearchRig({GetParam()}) {}
};

INSTANTIATE_TEST_SUITE_P(, SearchSink, both_products(), search_product_name);

TEST_P(SearchSink, CopiesAndFollowsATable) {
  source("create table items (id int primary key, name text, stock int)");
  source("insert into items select n, 'item ' || n, n from generate_series(1, 3000) n");
  const base::Finished checked = check();
  EXPECT_EQ(checked.status, 0) << checked.output << checked.errors;
  EXPECT_EQ(search.call("GET", "/*?expand_wildcards=all").dump(), "{}");
  start();
  sync("items");
  source("update items set name = 'red shoe', stock = null where id = 7; delete from items where id > 100");
  source("update items set id = 500 where id = 1");
  sync("items");
  EXPECT_EQ(document("items", "7"), R"({"id":7,"name":"red shoe"})");
  EXPECT_EQ(count("items", R"({"match": {"name": "Shoe"}})"), 1);
  EXPECT_EQ(count("items", R"({"term": {"name.keyword": "item 8"}})"), 1);
  // A search of all indexes does not find the sink's state.
  EXPECT_EQ(count("_all"), 100);

  source("truncate items; insert into items values (1, 'again', 1)");
  sync("items");
  EXPECT_TRUE(eventually([&] { return search.copies() == 1; }));
}

TEST_P(SearchSink, KeepsEachTypeExactlyAndSearchably) {
  source(R"(create type mood as enum ('sad', 'very glad');
    create table kinds (id bigint primary key, yes bool, small real, wide float8, price numeric(12,2), whole numeric(18),
      free numeric, day date, at timestamp, zoned timestamptz, coarse timestamptz(3), code uuid, mood mood, raw bytea,
      doc jsonb, span interval, tags text[], grid int[], times timestamptz[], body text))");
  const std::string values = R"(true, 3.4e38, 5e-324, 1234567890.10, 999999999999999999, 0.30000000000000004,
      '0001-01-01', '1970-01-01 00:00:00.000001', '2262-04-11 23:47:16.854775+00', '9999-12-31 23:59:59.999+00',
      'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'very glad', '\x00ff', '{"a": 1e3}', '1 day', '{"a,b",NULL,"q\"",""}',
      '{{1,2},{3,4}}', '{"2024-01-02 03:04:05.678901+00"}', E'line\n{"delete":{}}\n\\ 😀')";
  source("insert into kinds values (9223372036854775807, " + values + ")");
  start();
  source("insert into kinds values (-1, " + values + ")");
  source("insert into kinds (id, body) values (2, repeat('€', 40000) || ' needle')");
  const std::string rest =
      R"("yes":true,"small":3.4e+38,"wide":5e-324,"price":1234567890.10,"whole":999999999999999999,)"
      R"("free":0.30000000000000004,"day":"0001-01-01","at":"1970-01-01T00:00:00.000001",)"
      R"("zoned":"2262-04-11T23:47:16.854775Z","coarse":"9999-12-31T23:59:59.999Z",)"
      R"("code":"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","mood":"very glad","raw":"AP8=","doc":"{\"a\": 1000}",)"
      R"("span":"1 day","tags":["a,b",null,"q\"",""],"grid":[[1,2],[3,4]],"times":["2024-01-02T03:04:05.678901Z"],)"
      R"("body":"line\n{\"delete\":{}}\n\\ 😀"})";
  ASSERT_TRUE(comes_to_count("kinds", 3)) << node.status_of("out").dump();
  EXPECT_EQ(document("kinds", "9223372036854775807"), R"({"id":9223372036854775807,)" + rest);
  EXPECT_EQ(document("kinds", "-1"), R"({"id":-1,)" + rest);
  EXPECT_EQ(count("kinds", R"({"range": {"times": {"gt": "2024-01-02T03:04:05.678900Z"}}})"), 2);
  EXPECT_EQ(count("kinds", R"({"range": {"times": {"gt": "2024-01-02T03:04:05.678901Z"}}})"), 0);
  EXPECT_EQ(count("kinds", R"({"term": {"whole": 999999999999999998}})"), 0);
  EXPECT_EQ(count("kinds", R"({"term": {"mood": "very glad"}})"), 2);
  EXPECT_EQ(count("kinds", R"({"match": {"body": "needle"}})"), 1);
  const base::Finished verified = verify();
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
}

TEST_P(SearchSink, LeavesOutARowThatDoesNotFitUntilItIsCorrectedOrMapped) {
  source("create table items (id int primary key, code text, amount numeric)");
  source("insert into items values (1, '1', 1), (2, '2', 2)");
  configure("mapping: {items: {properties: {code: {type: integer}}}}");
  start();
  ASSERT_TRUE(comes_to_count("items", 2));

  source("update items set code = 'one' where id = 1");
  expect_failure("public.items", R"(table public.items, key {"id":1}, column code: )");
  EXPECT_EQ(document("items", "1"), "");
  source("update items set code = '11' where id = 1");
  EXPECT_TRUE(comes_to_count("items", 2));
  EXPECT_TRUE(eventually([&] { return node.table_status("out", "public.items")["state"].text() == "streaming"; }));

  source("update items set amount = 1 / 3.0 where id = 2");
  expect_failure("public.items", R"(key {"id":2}, column amount: cannot index 0.3333)");
  EXPECT_EQ(document("items", "2"), "");
  stop();
  configure("mapping: {items: {properties: {amount: {type: double}}}}");
  start();
  const std::string whole = R"({"id":2,"code":"2","amount":0.33333333333333333333})";
  EXPECT_EQ(await_document("items", "2", whole), whole);
}

TEST_P(SearchSink, TakesAnyNamesAndKeys) {
  source(R"(create table "Größe" ("_id" text primary key, "a.b" int, a int, "q""\" int, " " int);
    insert into "Größe" values ('', 1, 2, 3, 4), (repeat('k', 513), 1, 1, 1, 1), (repeat('k', 514), 2, 2, 2, 2),
                               ('a/b "c"', 5, null, null, null);
    create table "_all, *" (a text, b text, primary key (a, b));
    insert into "_all, *" values ('x:y', 'z'), ('x', 'y:z'), ('x\', ':z'), ('1', '2');
    create table "_all? *" (at timestamptz primary key);
    insert into "_all? *" values ('2024-01-02 03:04:05+00'), ('2024-01-02 03:04:06+00'))");
  start();
  const std::string sizes = "Gr%C3%B6%C3%9Fe";
  EXPECT_TRUE(comes_to_count(sizes, 4)) << node.status_of("out").dump();
  EXPECT_EQ(document(sizes, "a%2Fb%20%22c%22"), R"({"_id_":"a/b \"c\"","a_b":5})");
  EXPECT_TRUE(comes_to_count("all_*", 6));
  const base::Finished verified = verify();
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;

  source(R"(delete from "Größe" where a is not null; delete from "_all, *" where a <> '1';
            delete from "_all? *" where at = '2024-01-02 03:04:05+00')");
  EXPECT_TRUE(comes_to_count(sizes, 1));
  EXPECT_TRUE(comes_to_count("all_*", 2));
  EXPECT_EQ(count("all_*", R"({"ids": {"values": ["1:2", "2024-01-02T03:04:06Z"]}})"), 2);
}

TEST_P(SearchSink, PutsTheUsersFieldsBeforeATemplatesAndThoseBeforeItsOwn) {
  search.call("PUT", "/_index_template/test-items", R"({"index_patterns": ["items-*"], "template": {
      "settings": {"refresh_interval": "500ms", "translog.durability": "async"},
      "mappings": {"_meta": {"team": "search"}, "properties": {"name": {"type": "keyword"}, "doc": {"type": "object"},
                                                               "stock": {"type": "byte"}}}}})");
  source("create table items (id int primary key, name text, doc json, stock int)");
  source(R"(insert into items values (1, 'Red Shoe', E'{"size":\n 42}', 1000))");
  const std::string file = node.write_pipeline(R"({"mappings": {"properties": {"stock": {"type": "short"}}},
                                                   "settings": {"index": {"number_of_shards": 2}}})",
                                               "items.json");
  configure(fmt::format("mapping: {{items: '{0}'}}, settings: {{'*': '{0}'}}", file));
  start();
  ASSERT_TRUE(comes_to_count("items", 1)) << node.status_of("out").dump();
  EXPECT_EQ(count("items", R"({"term": {"doc.size": 42}})"), 1);
  EXPECT_EQ(count("items", R"({"term": {"name": "Red Shoe"}})"), 1);
  EXPECT_EQ(fields_of("items")["stock"]["type"].text(), "short");
  EXPECT_EQ(fields_of("items")["id"]["type"].text(), "long");
  const base::Json settings = settings_of("items");
  EXPECT_EQ(settings["number_of_shards"].text(), "2");
  EXPECT_EQ(settings["refresh_interval"].text(), "500ms");
  EXPECT_EQ(settings["translog"]["durability"].text(), "request");
  EXPECT_EQ(search.call("GET", "/items").items().at(0)["mappings"]["_meta"]["team"].text(), "search");
  const base::Finished verified = verify();
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
}

TEST_P(SearchSink, KeepsTheOldIndexWhileTheServerRefusesANewMapping) {
  source("create table items (id int primary key, name text); insert into items values (1, 'a')");
  start();
  sync("items");
  const std::string first = search.index_of("items");
  stop();

  configure("settings: {items: {number_of_replicas: 0, refresh_interval: 2s}}");
  start();
  EXPECT_TRUE(eventually([&] { return settings_of("items")["refresh_interval"].text() == "2s"; }));
  EXPECT_EQ(settings_of("items")["number_of_replicas"].text(), "0");
  stop();

  configure("mapping: {items: {properties: {name: {type: txet}, nmae: {type: text}}}, itmes: {dynamic: false}}");
  const base::Finished checked = check();
  EXPECT_THAT(checked.output + checked.errors, HasSubstr("[txet]"));
  EXPECT_THAT(checked.output + checked.errors, HasSubstr("has the field nmae, which is none of its columns"));
  EXPECT_THAT(checked.output + checked.errors, HasSubstr("itmes"));
  launch();
  expect_failure("public.items", "[txet]");
  source("insert into items values (2, 'b')");
  sync("items");
  EXPECT_EQ(search.index_of("items"), first);
  EXPECT_EQ(search.copies(), 1);
}

TEST_P(SearchSink, ExtendsTheMappingOnlyIfOldDocumentsStayRight) {
  source("create table items (id int primary key, name varchar(5)); insert into items values (1, 'a')");
  start();
  sync("items");
  const std::string first = search.index_of("items");
  source("alter table items add stock int, alter name type varchar(50); insert into items values (2, 'b', 3)");
  sync("items");
  EXPECT_EQ(fields_of("items")["stock"]["type"].text(), "long");
  EXPECT_EQ(search.index_of("items"), first);

  source("update items set stock = 1 where id = 1");
  for (const char* change : {"add kind text default 'shoe'", "rename name to title", "drop stock"}) {
    source(fmt::format("alter table items {}; update items set id = id + 1 where id > 1", change));
    sync("items");
  }
  EXPECT_THAT(fields_of("items").keys(), testing::ElementsAre("id", "kind", "title"));
  EXPECT_FALSE(settings_of("items").has("refresh_interval"));
}

TEST_P(SearchSink, WaitsOutABlockWithoutRejectingRows) {
  source("create table items (id int primary key, name text); insert into items values (1, 'a')");
  start();
  sync("items");
  const std::string index = "/" + search.index_of("items");
  search.call("PUT", index + "/_settings", R"({"index.blocks.write": true})");
  source("update items set name = 'b'");
  EXPECT_THAT(node.await_state("out", "retrying")["error"].text(), HasSubstr("blocked"));
  search.call("PUT", index + "/_settings", R"({"index.blocks.write": null})");
  sync("items");
  EXPECT_EQ("/" + search.index_of("items"), index);
}

}  // namespace
}  // namespace keyed_tests
