#include <gmock/gmock.h>

#include <future>

#include "sinks/hook/lookup/query_tree.h"
#include "sinks/hook/lookup/runner.h"
#include "sinks/hook/lookup/sql.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/server_copies.h"

namespace sinks::hook {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(LookupSql, IsOneStatementWithPlaceholdersWhereValuesGo) {
  for (const auto& [sql, problem] :
       std::vector<std::pair<std::string, std::string>>{{"select 1; select 2", "a single statement"},
                                                        {"select 1; {{ id }}", "a single statement"},
                                                        {"select '%{{ name }}%'", "inside quotes"},
                                                        {"select E'\\' {{ name }}'", "inside quotes"},
                                                        {"select $x$ $$ {{ name }} $x$", "inside quotes"},
                                                        {"select 1 -- {{ id }}", "inside a comment"},
                                                        {"select 1 /* /* */ {{ id }} */", "inside a comment"},
                                                        {"select $1", "has the parameter $1"},
                                                        {"select {{ lookup.other.id }}", "the result of another"},
                                                        {" ; ", "is empty"}})
    EXPECT_THAT(error_of(parse_lookup_sql(sql)), HasSubstr(problem)) << sql;
  const std::vector<std::string> types = {"integer", ""};
  EXPECT_EQ(
      single_sql(must(parse_lookup_sql(R"(select ';''', a$1, "$2", name'\' where {{ id }} = {{ ';' }}; -- x)")), types),
      R"(select ';''', a$1, "$2", name'\' where ($1::integer) = ($2))");
}

TEST(LookupVisibility, ASnapshotIsReadAcrossAWraparound) {
  EXPECT_TRUE(snapshot_sees("100:105:100,103", 102));
  EXPECT_FALSE(snapshot_sees("100:105:100,103", 103));
  EXPECT_FALSE(snapshot_sees("105:105:", 105));
  const std::string wrapped = "4294967290:4294967301:4294967290,4294967299";
  EXPECT_TRUE(snapshot_sees(wrapped, 4294967295));
  EXPECT_TRUE(snapshot_sees(wrapped, 4));
  EXPECT_FALSE(snapshot_sees(wrapped, 3));
  EXPECT_FALSE(snapshot_sees(wrapped, 5));
}

TEST(LookupVisibility, AnEventsTransactionIsThatOfItsEnvelope) {
  EXPECT_EQ(CommitPoint::of_change(R"({"after":{"source":{"txId":1}},"source":{"table":"t","txId":77}})", {}).xid, 77);
  EXPECT_EQ(CommitPoint::of_change(R"({"after":{"txId":1},"source":{"txId":null}})", {}).xid, 0);
}

TEST(LookupQueryTree, OneThatCannotBeReadIsNotTakenForHarmless) {
  for (const char* tree : {"", "{QUERY :rtable ({RTE :relid 16400 :selectedCols (b 8)}",
                           "{QUERY :rtable ({RTE :relid 16400 :readCols (b 8)})}", "{PLAN}"})
    EXPECT_FALSE(QueryReads().add_tree(tree)) << tree;
}

class LookupRuns : public testing::Test {
 protected:
  using Values = std::vector<std::optional<std::string>>;

  LookupRuns() {
    shop(R"(create table customers (id int primary key, name text, ssn text);
            insert into customers values (1, 'Ann', 's1'), (2, 'O''Neil', 's2'), (3, 'Ann', 's3'))");
    settings.source_urls = {shop.url()};
  }

  /// Makes it the only lookup. Its parameters have no types of their own.
  Lookup& use(const std::string& sql) {
    runner.reset();
    settings.queries = {{.name = "it", .sql = must(parse_lookup_sql(sql)), .url = shop.url()}};
    runner.emplace(settings, nullptr, std::stop_token());
    return settings.queries[0];
  }

  /// Each event's JSON or error, or else only the error of the whole batch.
  std::vector<std::string> ask(const std::vector<Values>& events, CommitPoint commit = {}) {
    std::deque<LookupRequest> requests;
    std::vector<const LookupRequest*> pointers;
    pointers.reserve(events.size());
    for (const Values& values : events)
      pointers.push_back(
          &requests.emplace_back(LookupRequest{{{std::vector<std::string>(values.size()), values}}, commit}));
    const auto outcomes = runner->run(pointers);
    if (!outcomes)
      return {(outcomes.error().kind == base::ErrorKind::kTransient ? "later: " : "failed: ") +
              outcomes.error().text()};
    std::vector<std::string> answers;
    for (const LookupOutcome& outcome : *outcomes)
      answers.push_back(outcome ? outcome->at(0)->json : outcome.error().message);
    return answers;
  }
  std::string ask_once(const Values& values = {}, CommitPoint commit = {}) { return ask({values}, commit).at(0); }

  /// The same, but it asks again if a busy machine has made a quick statement time out.
  std::string ask_patiently(const CommitPoint& commit = {}) {
    std::string answer;
    const auto is_answered = [&] {
      answer = ask_once({}, commit);
      return !answer.contains("statement timeout") && !answer.contains("has not finished");
    };
    EXPECT_TRUE(support::eventually(is_answered)) << answer;
    return answer;
  }

  schemas::Lsn wal_end() { return *schemas::parse_lsn(shop.value("select pg_current_wal_insert_lsn()")); }

  std::unique_ptr<base::ScratchPostgres> server = support::start_shop_server();
  support::Database shop{server->url("shop")};
  LookupSettings settings;
  std::optional<LookupRunner> runner;
};

TEST_F(LookupRuns, OneStatementAnswersABatchAndABadEventFailsAlone) {
  use("select name from customers where id = {{ id }}");
  EXPECT_THAT(ask({{"2"}, {"9"}, {"1 or true"}, {std::nullopt}, {"1"}, {"2"}}),
              ElementsAre(R"({"name":"O'Neil"})", "null", HasSubstr("invalid input syntax"), "null",
                          R"({"name":"Ann"})", R"({"name":"O'Neil"})"));
  use("select id from customers where name = {{ name }} order by id desc -- newest first");
  EXPECT_THAT(ask({{"Ann"}, {"O'Neil"}, {"' or ''='"}}),
              ElementsAre(HasSubstr("more than one row"), R"({"id":2})", "null"));
  Lookup& many = use("select g from generate_series({{ n }}::int, 1, -1) g order by g desc");
  many.many = true;
  many.max_rows = 3;
  EXPECT_THAT(ask({{"0"}, {"3"}, {"4"}}),
              ElementsAre("[]", R"([{"g":3},{"g":2},{"g":1}])", HasSubstr("more than 3 rows")));
  use("select repeat('x', {{ n }}) x");
  EXPECT_THAT(ask({{"2000000"}, {"1"}}), ElementsAre(HasSubstr("more than 1 MB"), R"({"x":"x"})"));

  use("select statement_timestamp() began, random() + 0 * {{ id }} dice");
  const std::vector<std::string> answers = ask({{"1"}, {"2"}, {"1"}});
  ASSERT_EQ(answers.size(), 3);
  EXPECT_EQ(must(base::Json::parse(answers[0]))["began"], must(base::Json::parse(answers[1]))["began"]);
  EXPECT_NE(answers[0], answers[1]);
  EXPECT_EQ(answers[0], answers[2]);
}

TEST_F(LookupRuns, APlainRecordWhoseFieldHasAnotherTypeFailsAlone) {
  use("select name from customers where id = {{ id }}");
  const LookupRequest mistyped{.arguments = {{{"boolean"}, {"true"}}}, .is_plain = true};
  const LookupRequest good{.arguments = {{{""}, {"1"}}}, .is_plain = true};
  const std::array requests = {&mistyped, &good};
  const std::vector<LookupOutcome> outcomes = must(runner->run(requests));
  EXPECT_THAT(error_of(outcomes.at(0)), HasSubstr("another type than the query expects"));
  EXPECT_EQ(must(outcomes.at(1)).at(0)->json, R"({"name":"Ann"})");

  shop("alter table customers drop name");
  EXPECT_THAT(error_of(runner->run(std::span(requests).first(1))), HasSubstr(R"("name" does not exist)"));
}

TEST_F(LookupRuns, ValuesKeepTheirTypesBothWays) {
  shop(R"(create type tier as enum ('new', 'gold'); create domain cents as int;
          create table typed as select 'abc'::char(5) code, 'gold'::tier, 9.50 price, true ok, '{"a": [1]}'::jsonb more,
            '2030-01-31 18:00+01'::timestamptz seen, array[1, 2]::cents[] sums, '\x01'::bytea raw, null::text note)");
  use("select * from typed where code = {{ a }} and tier = {{ b }} and 2 = any({{ c }})");
  EXPECT_EQ(
      ask_once({"abc", "gold", "{1,2}"}),
      R"({"code":"abc","tier":"gold","price":9.50,"ok":true,"more":{"a": [1]},"seen":"2030-01-31T17:00:00Z","sums":[1,2],"raw":"AQ==","note":null})");
  shop("alter table typed drop sums, drop more, drop seen, drop raw, drop note, alter price type text");
  EXPECT_EQ(ask_once({"abc", "gold", "{2}"}), R"({"code":"abc","tier":"gold","price":"9.50","ok":true})");
  use("select 1 a, 2 a");
  EXPECT_THAT(ask_once(), HasSubstr("two columns that are called a"));
}

TEST_F(LookupRuns, NothingIsWrittenAndNothingStaysInTheSession) {
  shop(
      "create sequence s; create function wipe() returns int language sql as 'delete from public.customers returning "
      "1'");
  for (const char* sql :
       {"delete from customers returning id", "with d as (delete from customers returning id) select * from d",
        "select wipe()", "select nextval('s')", "select id from customers for update",
        "select set_config('transaction_read_only', 'off', true), wipe()", "select 1) a, (select 2"}) {
    use(sql);
    EXPECT_THAT(ask_once(), testing::StartsWith("failed: lookup it: ")) << sql;
  }
  EXPECT_EQ(shop.value("select count(*) from customers"), "3");
  use("select current_setting('work_mem') = '77kB' kept, set_config('work_mem', '77kB', false) is null x");
  for (int round = 0; round < 2; ++round) EXPECT_EQ(ask_once(), R"({"kept":false,"x":false})");
}

TEST_F(LookupRuns, ASlowOrAbsentDatabaseFailsTheWholeBatchForNow) {
  use("select {{ id }} id from pg_sleep({{ pause }})").timeout = base::Millis(400);
  EXPECT_TRUE(support::eventually(
      [&] { return ask_once({"1", "60"}).starts_with("later: lookup it: the query has not finished within 400 ms"); }));
  // Each is quick enough, but not all in one statement.
  use("select {{ id }} id from pg_sleep({{ pause }})").timeout = base::Millis(400);
  const std::vector<Values> batch = {{"1", "0.11"}, {"2", "0.111"}, {"3", "0.112"}, {"4", "0.113"}};
  EXPECT_THAT(ask(batch), ElementsAre(HasSubstr("later: ")));
  EXPECT_TRUE(support::eventually([&] { return ask(batch).size() == batch.size(); }));

  use("select 1 one");
  EXPECT_EQ(ask_once(), R"({"one":1})");
  shop(
      "select pg_terminate_backend(pid, 9000) from pg_stat_activity where datname = 'shop' and pid <> "
      "pg_backend_pid()");
  EXPECT_EQ(ask_once(), R"({"one":1})");
  must(server->stop(base::ScratchPostgres::Shutdown::kFast));
  EXPECT_THAT(ask_once(), HasSubstr("later: lookup it: cannot connect"));
  must(server->resume());
  EXPECT_EQ(ask_once(), R"({"one":1})");
}

TEST_F(LookupRuns, ACommitThatAwaitsASynchronousStandbyIsWaitedFor) {
  support::Database writer(shop.url());
  const auto xid = static_cast<uint32_t>(
      std::stoull(writer.value("begin; insert into customers values (4, 'Eve'); select pg_current_xact_id()")));
  shop("alter system set synchronous_standby_names = 'absent'");
  shop("select pg_reload_conf()");
  // The setting takes a moment to hold up commits.
  ASSERT_TRUE(support::eventually([&] {
    auto connection = must(base::pg::Connection::open(shop.url()));
    connection.set_statement_timeout(base::Millis(300));
    return !connection.run("select pg_logical_emit_message(true, 'probe', '')");
  }));
  auto commit = std::async(std::launch::async, [&] { writer("set synchronous_commit = on; commit"); });

  use("select name from customers where id = 4").timeout = base::Millis(200);
  EXPECT_THAT(ask_patiently({xid, wal_end()}),
              HasSubstr(fmt::format("later: lookup it: transaction {} is not yet visible", xid)));
  // One from before a restore or a wraparound will never come.
  EXPECT_EQ(ask_patiently({xid + 100'000, schemas::Lsn(1ULL << 50)}), "null");

  use("select name from customers where id = 4").timeout = base::Seconds(30);
  auto answer = std::async(std::launch::async, [&] { return ask_patiently({xid, {}}); });
  shop("alter system reset synchronous_standby_names");
  shop("select pg_reload_conf()");
  EXPECT_EQ(answer.get(), R"({"name":"Eve"})");
  commit.get();
}

TEST_F(LookupRuns, AStandbyIsAskedOnceItHasReplayedTheCommit) {
  const auto standby = support::start_standby(*server, {"fsync=off"});
  support::Database copy(standby->url("shop"));
  copy("select pg_wal_replay_pause()");
  ASSERT_TRUE(support::eventually([&] { return copy.value("select pg_get_wal_replay_pause_state()") == "paused"; }));
  shop("begin; set local synchronous_commit = on; insert into customers values (4, 'Eve')");
  const schemas::Lsn commit = wal_end();
  shop("commit");

  Lookup& lookup = use("select name from customers where id = 4");
  lookup.url = copy.url();
  lookup.timeout = base::Millis(200);
  EXPECT_EQ(ask_patiently(), "null");
  const std::vector<CommitPoint> commits = {{0, commit}, {0, CommitPoint::kEverything}, {0, schemas::Lsn(1ULL << 50)}};
  for (const CommitPoint& each : commits) EXPECT_THAT(ask_patiently(each), HasSubstr("has not yet replayed"));
  copy("select pg_wal_replay_resume()");
  lookup.timeout = base::Seconds(30);
  for (const CommitPoint& each : commits) EXPECT_EQ(ask_patiently(each), R"({"name":"Eve"})");
}

class LookupMasks : public LookupRuns {
 protected:
  LookupMasks() {
    const auto find = [](base::pg::Connection& connection,
                         const stream::Client* /*log*/) -> base::Result<std::map<uint32_t, HiddenTable>> {
      WT_ASSIGN(const base::pg::Rows rows, connection.run(R"(
        select c.oid, relname = 'cards', attnum from pg_class c join pg_attribute on attrelid = c.oid
        where relname = 'cards' or (relname in ('customers', 'vips') and attname = 'ssn'))"));
      std::map<uint32_t, HiddenTable> hidden;
      for (int row = 0; row < rows.size(); ++row)
        hidden[rows.number(row, 0)] = {rows.flag(row, 1), {static_cast<int32_t>(rows.number(row, 2))}};
      return hidden;
    };
    settings.hiding_sources = {{.name = "shop", .find_hidden = find}};
  }
};

TEST_F(LookupMasks, AQueryThatCouldReadHiddenDataIsRefused) {
  shop(R"(create table cards (id int); create table people (id int, ssn text);
          create table vips (since date, ssn text, id int); alter table vips inherit people;
          alter table customers add tail text generated always as (right(ssn, 1)) stored;
          create view plain as select id, name "a {b) :relid 1" from customers;
          create view leaky as select id, ssn as code from customers; create view outer_view as select * from leaky;
          create materialized view kept as select * from outer_view; analyze;
          create function peek() returns text language sql immutable as 'select min(ssn) from public.customers';
          create extension citext)");
  for (const char* sql :
       {"select ssn from customers", "select * from customers", "select c from customers c",
        "select to_jsonb(c) from customers c", "select id from customers where ssn like 's%'",
        "select id from customers order by ssn", "select tail from customers",
        "select c.id from customers c join (select 's1' ssn) x using (ssn)",
        "select name from customers union all select ssn from customers", "select (select max(ssn) from customers)",
        "with c as (select ssn from customers) select 1 from c", "select code from outer_view", "select code from kept",
        "select ssn from people", "select count(*) from cards", "select peek()",
        "select query_to_xml('select 1', true, true, '')", "select histogram_bounds::text from pg_stats"}) {
    const Lookup& lookup = use(sql);
    const LookupRunner::Trial trial = runner->try_out(lookup, {});
    EXPECT_THAT(error_of(trial.shape), HasSubstr("set `unmasked: true`")) << sql;
  }
  for (const char* sql :
       {"select max(upper(name)) from customers", "select count(*) from customers", "select * from plain limit 1",
        "select max(id) from people", "select 1 from customers where name::citext = 'ann' limit 1"}) {
    use(sql);
    EXPECT_THAT(ask_once(), testing::StartsWith("{")) << sql;
  }
  use("select ssn from customers where id = 1").unmasked = true;
  EXPECT_EQ(ask_once(), R"({"ssn":"s1"})");
}

TEST_F(LookupMasks, LaterDdlIsSeenBeforeTheNextBatch) {
  shop("create view shown as select id, name from customers; create schema postgres");
  use("select name from shown where id = 1");
  for (const auto& [change, undo] : std::vector<std::pair<std::string, std::string>>{
           {"create or replace view public.shown as select id, ssn as name from public.customers",
            "create or replace view public.shown as select id, name from public.customers"},
           {"create view postgres.shown as select id, ssn as name from public.customers", "drop view postgres.shown"},
           {"create table public.cards () inherits (public.customers)", "drop table public.cards"},
           {"alter table public.customers rename to cards", "alter table public.cards rename to customers"}}) {
    EXPECT_EQ(ask_once(), R"({"name":"Ann"})") << change;
    shop(change);
    EXPECT_THAT(ask_once(), HasSubstr("which source shop hides")) << change;
    shop(undo);
  }
}

}  // namespace
}  // namespace sinks::hook
