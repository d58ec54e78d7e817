#include <future>
#include <thread>

#include "base/tasks/worker.h"
#include "tests/keyed/products.h"

namespace keyed_tests {
namespace {

using base::Finished;
using base::Json;
using testing::ElementsAre;

class Verify : public KeyedRig, public testing::WithParamInterface<Product> {
 protected:
  Verify() : KeyedRig(GetParam().start()) {}

  void create_items(int rows) {
    source(fmt::format(R"(create table items (id int primary key, name text, stock int);
                          insert into items select n, 'item ' || n, n % 7 from generate_series(1, {}) n)",
                       rows));
  }

  /// Row 3 gets another name, row 20 vanishes, and row 30, which the source deletes, comes back.
  void damage() {
    source("delete from items where id = 30");
    sync("items");
    store->put("items", {{"id", "3"}, {"name", "wrong"}, {"stock", "3"}});
    store->remove("items", "20");
    store->put("items", {{"id", "30"}, {"name", "item 30"}, {"stock", "2"}});
  }

  /// By the present keys, which the running node does not get.
  Finished verify_with_other_file(std::vector<std::string> flags) {
    const std::string text =
        fmt::format("name: store\nsources: {{shop: {{postgres: '{}'{}}}}}\nsinks: {{out: {{from: shop, {}: {}{}}}}}",
                    source.url(), source_keys, store->kind(), target, sink_keys);
    flags.insert(flags.begin(), {"verify", node.write_pipeline(text, "other.yaml"), "out"});
    return support::run_waltide(std::move(flags));
  }

  void expect_equal(const std::string& output, std::vector<std::string> flags = {}) {
    const Finished done = verify(std::move(flags));
    EXPECT_EQ(done.status, 0) << done.errors;
    EXPECT_EQ(done.output, output) << done.errors;
  }
};

/// Cases that wait for long on any server.
class VerifyAtLength : public Verify {};

/// Runs statements on the source, one after another, for as long as it lives.
std::jthread keep_writing(const std::string& url, std::function<std::string(int turn)> statement) {
  return std::jthread([url, statement = std::move(statement)](const std::stop_token& stop) {
    support::Database session(url);
    for (int turn = 0; base::sleep_for(stop, base::Millis(5)); ++turn) session(statement(turn));
  });
}

TEST_P(Verify, FindsEachKindOfDifferenceAndRepairsIt) {
  create_items(2500);
  source("update items set name = null where id = 9; create table tags (id text primary key)");
  start();
  expect_equal("public.items: 2500 rows, equal\npublic.tags: 0 rows, equal\n");
  damage();

  const Finished found = verify();
  EXPECT_EQ(found.status, 1);
  EXPECT_EQ(found.output,
            "different public.items (id=3) in name\n"
            "missing   public.items (id=20)\n"
            "extra     public.items (id=30)\n"
            "public.items: 2499 rows, 3 differences\n"
            "public.tags: 0 rows, equal\n");
  EXPECT_THAT(found.errors, HasSubstr("--repair fixes them"));
  expect_equal("public.tags: 0 rows, equal\n", {"--table", "tags"});

  const Finished repaired = verify({"--repair", "--json", "--table", "items"});
  EXPECT_EQ(repaired.status, 0) << repaired.errors;
  EXPECT_EQ(must(Json::parse(repaired.output)), must(Json::parse(R"json({"ok": true, "sink_caught_up": true, "tables": [
    {"table": "public.items", "error": null, "rows": 2499, "differing": 3, "repaired": 3, "copied_again": true,
     "changing": 0, "differences": [
      {"kind": "different", "key": "(id=3)", "columns": ["name"], "rows": 1, "repaired": true},
      {"kind": "missing", "key": "(id=20)", "columns": [], "rows": 1, "repaired": true},
      {"kind": "extra", "key": "(id=30)", "columns": [], "rows": 1, "repaired": true}]}]})json")))
      << repaired.output;
  EXPECT_EQ(must(store->rows("items")), source_rows("table items"));
}

TEST_P(Verify, ReportsOnlyRealDifferencesWhileRowsChangeAndVanish) {
  create_items(300);
  start();
  sync("items");
  store->put("items", {{"id", "3"}, {"name", "wrong"}, {"stock", "3"}});
  const std::jthread writer = keep_writing(source.url(), [](int turn) {
    return fmt::format(R"(update items set stock = stock + 1 where id = 100 + {0} % 200;
                          insert into items values (1000 + {0}, 'brief', 0); delete from items where id = 980 + {0} and id >= 1000)",
                       turn);
  });

  const Finished found = verify({"--json"});
  EXPECT_EQ(found.status, 1) << found.errors;
  const Json table = must(Json::parse(found.output))["tables"].items().at(0);
  ASSERT_EQ(table["differences"].items().size(), 1) << found.output;
  EXPECT_EQ(table["differences"].items()[0]["key"].text(), "(id=3)");

  const Finished repaired = verify({"--repair"});
  EXPECT_EQ(repaired.status, 0) << repaired.errors;
  EXPECT_THAT(repaired.output, testing::StartsWith("different public.items (id=3) in name: repaired\npublic.items: "));
  EXPECT_EQ(must(store->rows("items")).at("3").at("name"), "item 3");
}

TEST_P(VerifyAtLength, GoesByMasksAndWhereAndRefusesOthersThanTheSinkHas) {
  create_items(70);
  source_keys = ", mask_columns: {items.name: {text: hidden}}";
  sink_keys = ", where: {items: stock > 4}";
  start();
  expect_equal("public.items: 20 rows, equal\n");
  store->put("items", {{"id", "1"}, {"name", "hidden"}, {"stock", "1"}});
  store->put("items", {{"id", "5"}, {"name", "item 5"}, {"stock", "5"}});
  EXPECT_EQ(verify().output,
            "extra     public.items (id=1)\n"
            "different public.items (id=5) in name\n"
            "public.items: 20 rows, 2 differences\n");

  source_keys = "";
  const Finished unmasked = verify_with_other_file({"--repair"});
  EXPECT_EQ(unmasked.status, 1);
  EXPECT_THAT(unmasked.output,
              HasSubstr("not compared: the target has column name of table public.items under another mask"));
}

TEST_P(Verify, ComparesValuesOfManyTypesUnderAnAwkwardKey) {
  source(R"sql(
    create type mood as enum ('glad', 'sad');
    create table things (tenant text, at timestamptz, id uuid, amount numeric(12,2), exact numeric, ratio float8, day date,
      local timestamp, flag boolean, doc jsonb, blob bytea, tags text[], mood mood, primary key (at, tenant, id));
    insert into things select E'a:b''c\\ "é" ' || n, '2024-02-29 12:00:00.25+02', md5(n::text)::uuid, 1.50, 1.500, 0.1,
      '2024-02-29', '2024-02-29 01:02:03', n = 1, '{"b": [1, 2.50], "a": null}', '\x00ff', '{x,"y z",NULL}', 'sad'
      from generate_series(1, 2) n)sql");
  start();
  source(
      R"sql(insert into things select tenant || ' later', at, id, amount, exact, ratio, day, local, flag, doc, blob, tags,
                 mood from things; insert into things (tenant, at, id) values ('', '2001-01-01', md5('')::uuid))sql");
  expect_equal("public.things: 5 rows, equal\n");

  // What the source changes while the sink is stopped shows that such keys are found again on both sides.
  stop();
  source("update things set ratio = 0.2, tags = '{x}' where tenant like '% 1'; delete from things where tenant = ''");
  const Finished found = verify({"--timeout", "1s", "--repair"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.output,
              HasSubstr(R"(tenant=a:b'c\ "é" 1, id=c4ca4238-a0b9-2382-0dcc-509a6f75849b) in ratio, tags)"));
  EXPECT_THAT(found.output,
              testing::ContainsRegex(R"(extra     public.things \(at=2001-01-01.*, tenant=, id=d41d8cd9-)"));
  EXPECT_THAT(found.output, HasSubstr("public.things: 4 rows, 2 differences\n"));
  EXPECT_THAT(found.errors, HasSubstr("may be changes that are yet to be applied"));
}

TEST_P(VerifyAtLength, NamesATableThatTheSinkCannotKeepAndARowThatHasNoAnswer) {
  create_items(6);
  sink_keys = ", where: {items: 'name::int > 0'}";
  source("update items set name = id");
  start();
  source("update items set name = 'many' where id = 4");
  source("create table notes (line text); alter table notes replica identity full");
  table_failure("public.notes");
  store->remove("items", "2");

  const Finished done = verify({"--repair"});
  EXPECT_EQ(done.status, 1);
  EXPECT_THAT(done.output,
              HasSubstr("missing   public.items (id=2): repaired\n"
                        "missing   public.items (id=4): the target cannot hold it: `where` has no answer"));
  EXPECT_THAT(done.output, HasSubstr("public.notes: not compared: table public.notes has no key"));
  EXPECT_THAT(done.errors, HasSubstr("found 1 difference that could not be repaired"));
}

TEST_P(VerifyAtLength, CutoverRefusesAndDropRemovesOnlyTheState) {
  create_items(5);
  EXPECT_THAT(verify().errors, HasSubstr("sink out has never written to its target"));
  start();
  sync("items");
  const Finished refused = support::run_waltide({"cutover", pipeline_file(), "out"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, HasSubstr("the target of sink out cannot take its source's place"));
  stop();

  const std::vector<std::string> drop = {"drop", pipeline_file(), "--yes", "--data-dir", node.data_dir()};
  EXPECT_THAT(support::run_waltide(drop).output,
              HasSubstr("The target of sink out is as it was. --target out removes the sink's state from it."));
  std::vector<std::string> drop_target = drop;
  drop_target.insert(drop_target.end(), {"--target", "out"});
  const Finished dropped = support::run_waltide(drop_target);
  EXPECT_EQ(dropped.status, 0) << dropped.errors;
  EXPECT_THAT(dropped.output,
              HasSubstr("Removed the sink's state from the target.\nLeft behind: 1 table of source shop"));
  EXPECT_EQ(must(store->rows("items")), source_rows("table items"));
  EXPECT_THAT(verify().errors, HasSubstr("sink out has never written to its target"));
  EXPECT_THAT(support::run_waltide(drop_target).output, HasSubstr("The target has none of the sink's state."));
}

TEST_P(VerifyAtLength, StartsOverWhenTheCopyIsSwappedMeanwhile) {
  create_items(50);
  start();
  sync("items");
  store->remove("items", "20");
  // Its reads of the source wait for this lock, after it has chosen the copy to compare.
  support::Database blocker(source.url());
  blocker("begin; lock table items");
  auto verifying = std::async(std::launch::async,
                              [file = pipeline_file()] { return support::run_waltide({"verify", file, "out"}); });
  ASSERT_TRUE(eventually([&] {
    return !source("select from pg_stat_activity where wait_event_type = 'Lock' and query like '%offset%'").empty();
  }));
  blocker("truncate items; insert into items values (7, 'new', 0); commit");

  const Finished done = verifying.get();
  EXPECT_EQ(done.status, 0) << done.errors;
  EXPECT_EQ(done.output, "public.items: 1 row, equal\n");
  EXPECT_THAT(done.errors, HasSubstr("starting over on table public.items"));
}

TEST_P(VerifyAtLength, FindsTheEndsOfSeveralRangesAndAnExtraRowUnderWrites) {
  create_items(60000);
  start();
  expect_equal("public.items: 60000 rows, equal\n");
  for (const char* id : {"1", "50000", "50001", "60000"}) store->remove("items", id);
  store->put("items", {{"id", "70000"}, {"name", "stray"}, {"stock", "0"}});
  const std::jthread writer =
      keep_writing(source.url(), [](int /*turn*/) { return "update items set stock = stock + 1 where id = 2"; });
  const Json table = must(Json::parse(verify({"--json"}).output))["tables"].items().at(0);
  std::vector<std::string> found;
  for (const Json& each : table["differences"].items()) found.push_back(each["kind"].text() + each["key"].text());
  EXPECT_THAT(found, ElementsAre("missing(id=1)", "missing(id=50000)", "missing(id=50001)", "missing(id=60000)",
                                 "extra(id=70000)"));
}

TEST_P(VerifyAtLength, WaitsForARewriteThatSendsNoRows) {
  create_items(20000);
  start();
  for (int round = 0; round < 2; ++round) {
    source("alter table items alter name type text using name || '!'");
    expect_equal("public.items: 20000 rows, equal\n");
  }
}

TEST_P(VerifyAtLength, DoesNotCompareUnderAnotherWhere) {
  create_items(5);
  start();
  sink_keys = ", where: {items: stock > 4}";
  const Finished done = verify_with_other_file({});
  EXPECT_EQ(done.status, 1);
  EXPECT_EQ(done.output,
            "public.items: not compared: the target has it under another `where` than this pipeline gives it\n");
}

/// For targets whose columns have types.
class VerifyTyped : public Verify {};

TEST_P(VerifyTyped, NamesTheColumnOfAValueThatTheTargetCannotHold) {
  source(
      "create table offers (id int primary key, ends date); insert into offers values (1, '2030-01-01'), (2, "
      "'infinity')");
  launch();
  table_failure("public.offers");
  const Finished found = verify({"--repair"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.output,
              testing::StartsWith("missing   public.offers (id=2): the target cannot hold it: column ends: "));
  EXPECT_THAT(found.errors, HasSubstr("found 1 difference that could not be repaired"));
  source("update offers set ends = null where id = 2");
  expect_equal("public.offers: 2 rows, equal\n");
}

/// What only some settings of a Redis sink bring about.
class VerifyCache : public KeyedRig {
 protected:
  VerifyCache() : KeyedRig(start_redis()) {
    source(
        "create table users (id int primary key, email text); insert into users values (1, 'a'), (2, 'b'), (3, 'c')");
  }
};

TEST_F(VerifyCache, FindsRowsWhoseEntriesGoByAnotherColumn) {
  target = fmt::format("{{url: '{}', key: 'users:{{{{ email }}}}'}}", store->url());
  source("create unique index on users (email)");
  start();
  source("update users set email = null where id = 3");
  expect_failure("public.users", "column email");
  store->remove("users", "a");
  // The source cannot look this id up.
  store->put("users", {{"id", "b"}, {"email", "b"}});

  const Finished found = verify();
  EXPECT_THAT(found.output,
              testing::MatchesRegex("missing   public.users \\(id=1\\)\n"
                                    "different public.users \\(id=2\\) in id\n"
                                    "missing   public.users \\(id=3\\): the target cannot hold it: column email: .*\n"
                                    "public.users: 3 rows, 3 differences\n"));
  EXPECT_THAT(found.errors,
              HasSubstr("correct at the source the row that the target cannot hold; --repair fixes the rest"));

  const Finished repaired = verify({"--repair", "--json"});
  EXPECT_EQ(repaired.status, 1);
  const Json table = must(Json::parse(repaired.output))["tables"].items().at(0);
  EXPECT_EQ(table["repaired"].integer(), 2);
  EXPECT_FALSE(table["differences"].items().at(2)["repaired"].boolean());
  EXPECT_THAT(table["differences"].items().at(2)["rejected"].text(), testing::StartsWith("column email: "));
  // A new copy would lack that row too.
  EXPECT_THAT(verify({"--repair"}).errors, Not(HasSubstr("copied again")));
}

TEST_F(VerifyCache, GivesTheReasonForWhichTheServerRefusedARow) {
  store->put_foreign("users", {{"id", "2"}, {"email", "theirs"}});
  launch();
  table_failure("public.users");
  const Finished found = verify({"--repair"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.output,
              testing::MatchesRegex("missing   public.users \\(id=2\\): the target cannot hold it: [^{]*users:2.*\n"
                                    "public.users: 3 rows, 1 difference\n"));
  EXPECT_EQ(must(store->rows("users")).at("2").at("email"), "theirs");
}

TEST_F(VerifyCache, DropLeavesTheStateOfASinkThatIsRunning) {
  start();
  // The other database has no slot that is in use.
  const std::string other = node.write_pipeline(
      fmt::format("name: store\nsources: {{shop: {{postgres: '{}'}}}}\nsinks: {{out: {{from: shop, redis: {}}}}}",
                  server->url("replica"), target),
      "other.yaml");
  const Finished refused = support::run_waltide({"drop", other, "--yes", "--target", "out"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("sink out is still at work in the target"));
  EXPECT_EQ(verify().output, "public.users: 3 rows, equal\n");
}

TEST_F(VerifyCache, RefusesASinkThatKeepsNoRows) {
  target = fmt::format("{{url: '{}', mode: invalidate}}", store->url());
  const Finished refused = verify();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, HasSubstr("sink out: with `mode: invalidate`, Redis has no rows to compare"));
}

INSTANTIATE_TEST_SUITE_P(Peers, VerifyTyped, testing::Values(kClickHouse, kOpenSearch), product_name);
INSTANTIATE_TEST_SUITE_P(Quick, Verify, testing::Values(kRedis), product_name);
INSTANTIATE_TEST_SUITE_P(Peers, Verify, testing::Values(kClickHouse, kOpenSearch, kValkey), product_name);
INSTANTIATE_TEST_SUITE_P(Peers, VerifyAtLength, testing::Values(kClickHouse, kOpenSearch, kRedis), product_name);

}  // namespace
}  // namespace keyed_tests
