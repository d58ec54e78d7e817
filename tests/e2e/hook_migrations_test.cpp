#include <filesystem>

#include "tests/e2e/hook_rig.h"

namespace e2e {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

class HookMigrations : public HookRig {
 protected:
  void SetUp() override {
    source(R"(set search_path = public; create table orders (id int primary key, status varchar(16), n int default 0);
      insert into orders select n, case when n <= 100 then 'paid' else 'new' end from generate_series(1, 200) n)");
    set_hook(kPaid);
  }

  void await_notice(const std::string& text) {
    EXPECT_TRUE(eventually([&] { return node.status_of("hook")["warnings"].dump().contains(text); }))
        << node.status_of("hook").dump();
  }

  static constexpr const char* kPaid = R"(from: shop.public.orders, becomes: "status = 'paid'")";
};

TEST_F(HookMigrations, AnUpdateOfAnotherColumnFiresNothingAfterAMigration) {
  start();
  size_t paid = 0;
  for (const char* migration :
       {"alter table orders alter status type varchar(32)", "alter table orders add note text default 'none'",
        "alter table orders alter id type bigint",
        "alter table orders rename id to number; alter table orders add id int default 0",
        "alter table orders add token float8 default random()"}) {
    source(fmt::format("{}; update orders set n = n + 1", migration));
    source("update orders set status = 'paid' where ctid = (select min(ctid) from orders where status = 'new')");
    await_requests(++paid);
    EXPECT_EQ(endpoint.request_count(), paid) << migration;
  }
  expect_healthy();
}

TEST_F(HookMigrations, AValueThatAWideningConvertedIsLookedUpWhileTheRowsAreCompared) {
  source("insert into orders select n, 'new' from generate_series(201, 3000) n");
  set_hook("from: shop.public.orders, becomes: n > 0");
  start();
  stop();
  source_keys = ", copy: {rate_limit: 10}";
  start();
  // Neither the sample nor the comparison gets as far as that row.
  source("alter table orders alter n type bigint using case when id = 3000 then 1 else n end");
  ASSERT_TRUE(eventually(
      [&] { return source.value("select count(*) from pg_stat_activity where query = 'savepoint lookup'") != "0"; }));
  source("update orders set status = 'paid' where id = 3000; update orders set n = 2 where id = 2999");
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() > 0; }));
  drain("hook");
  EXPECT_THAT(received("n"), ElementsAre("u 2999 2"));
  expect_healthy();
}

TEST_F(HookMigrations, AnUpdateThatWasRolledBackDoesNotCastDoubtOnARewrite) {
  start();
  stop();
  source("update orders set status = 'paid' where id = 200");
  source("update orders set n = 1 where id = 1; alter table orders alter id type bigint");
  source("begin; update orders set n = 2 where id = 200; rollback");
  start();
  await_requests(1);
  EXPECT_THAT(received(), ElementsAre("u 200"));
  expect_healthy();
}

TEST_F(HookMigrations, UpdatesOfEverySampledRowBeforeAWideningAreNotTakenForAConversion) {
  start();
  stop();
  source("update orders set n = 5");
  // The stream describes the table again while every stored n differs from the n that the rewrite will find.
  source("alter table orders add note text");
  source("update orders set n = 0");
  source("update orders set status = 'paid' where id = 200");
  source("alter table orders alter n type bigint");
  start();
  await_requests(1);
  EXPECT_THAT(received(), ElementsAre("u 200"));
  EXPECT_THAT(node.log(), Not(HasSubstr("converted values")));
  expect_healthy();
}

TEST_F(HookMigrations, AHookFollowsItsTableAndColumnThroughARestartAndAnEdit) {
  set_hook(kPaid, ", body: '{\"id\": {{ id }}, \"status\": \"{{ status }}\"}'");
  start();
  const auto pay = [&](int id) { source(fmt::format("update purchases set state = 'paid' where id = {}", id)); };
  source("update orders set status = 'paid' where id = 101");
  source("alter table orders rename status to state; alter table orders rename to purchases");
  pay(102);
  await_requests(2);
  await_notice("table public.orders is now called public.purchases");
  await_notice("column status of table public.purchases is now called state");
  stop();
  pay(103);
  start();
  await_requests(3);
  expect_healthy();
  stop();
  pay(104);
  set_hook(R"(from: shop.public.purchases, becomes: "state = 'paid'")",
           ", body: '{\"id\": {{ id }}, \"status\": \"{{ state }}\"}'");
  start();
  await_requests(4);
  std::vector<std::string> ids;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json sent = must(base::Json::parse(body));
    ids.push_back(sent["id"].text() + sent["status"].text());
  }
  EXPECT_THAT(ids, ElementsAre("101paid", "102paid", "103paid", "104paid"));
  expect_healthy();
  EXPECT_EQ(node.status_of("hook")["warnings"].dump(), "[]");
}

TEST_F(HookMigrations, TheNewNamesWorkOnEventsFromBeforeTheRename) {
  endpoint.answer(503);
  start();
  source("update orders set status = 'paid' where id in (101, 102)");
  sync();
  stop();
  source("update orders set status = 'paid' where id = 103");
  source("alter table orders rename status to state; alter table orders rename to purchases");
  source("update purchases set state = 'paid' where id = 104");
  endpoint.answer(200);
  set_hook(R"(from: shop.public.purchases, becomes: "state = 'paid'")");
  start();
  await_requests(4);
  EXPECT_THAT(received(), UnorderedElementsAre("u 101", "u 102", "u 103", "u 104"));
  expect_healthy();
}

TEST_F(HookMigrations, ARowsEventsStayInOrderAcrossRenames) {
  source("update orders set status = 'hot' where id <= 4");
  set_hook("from: shop.public.orders, workers: 2");
  endpoint.answer(200, base::Millis(20));
  start();
  std::string table = "orders";
  for (const char* migration : {"alter table orders rename to purchases", "alter table purchases rename id to number",
                                "alter table purchases rename number to id", "select"}) {
    source(fmt::format("do $$ begin for i in 1..15 loop update {} set n = n + 1 where status = 'hot'; end loop; end $$",
                       table));
    source(migration);
    table = "purchases";
  }
  await_requests(4 * 15 * 4);
  std::map<int64_t, int64_t> last;
  std::set<std::string> ids;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json event = must(base::Json::parse(body));
    const base::Json& row = event["after"];
    if (ids.insert(event["id"].text()).second) {
      ASSERT_EQ(row["n"].integer(), ++last[row[row.has("id") ? "id" : "number"].integer()]) << body;
    }
  }
  EXPECT_EQ(ids.size(), 4 * 15 * 4);
}

TEST_F(HookMigrations, ARuleFollowsARenamedLabel) {
  source("create type state as enum ('new', 'paid'); alter table orders alter status type state using status::state");
  start();
  source("alter type state rename value 'paid' to 'settled'");
  source("update orders set n = 1; update orders set status = 'settled' where id = 101");
  await_requests(1);
  EXPECT_THAT(received("status"), ElementsAre("u 101 settled"));
  await_notice("label 'paid' of type public.state is now called 'settled'");
}

TEST_F(HookMigrations, SoDoesOneThatComparesALabelOrTheTablesNameAsText) {
  source("create type state as enum ('new', 'paid'); alter table orders add state state default 'new'");
  set_hook(R"(from: shop.public.orders, where: "event.table = 'orders'", becomes: "state::text = 'paid'")");
  start();
  source("alter type state rename value 'paid' to 'done'; alter table orders rename state to stage");
  source("alter table orders rename to purchases; update purchases set stage = 'done' where id = 1");
  await_requests(1);
  EXPECT_THAT(received("stage"), ElementsAre("u 1 done"));
  await_notice("column state of table public.purchases is now called stage");
}

TEST_F(HookMigrations, AHookThatWaitsForANameGetsNoneOfTheTablesPast) {
  set_hook("from: 'shop.public.purchases*'");
  start();
  source("update orders set n = 1 where id = 1");
  sync();
  source("alter table orders rename to purchases; update purchases set n = 1 where id = 2");
  await_requests(1);
  EXPECT_THAT(received(), ElementsAre("u 2"));
}

TEST_F(HookMigrations, ANewTableSendsItsFirstRowsAsInserts) {
  set_hook("from: 'shop.public.refund*', ops: [insert]");
  start();
  source("create table refunds (id int primary key); insert into refunds select generate_series(1, 5)");
  std::vector<std::string> expected;
  for (int id = 1; id <= 200; ++id) {
    if (id > 5) source(fmt::format("insert into refunds values ({}); select pg_sleep(0.01)", id));
    expected.push_back(fmt::format("c {}", id));
  }
  await_requests(expected.size());
  EXPECT_THAT(received(), testing::UnorderedElementsAreArray(expected));
  expect_healthy();
}

TEST_F(HookMigrations, AMoveBetweenPartitionsIsOneUpdate) {
  source(R"(create table tickets (id int, state text, title text, primary key (id, state)) partition by list (state);
    create table tickets_open partition of tickets for values in ('open');
    create table tickets_done partition of tickets for values in ('done');
    insert into tickets values (1, 'open', 'a'), (2, 'open', 'b'), (3, 'open', 'c'))");
  set_hook("from: shop.public.tickets");
  start();
  source("update tickets set state = 'done', title = 'z' where id in (1, 2)");
  source("delete from tickets where id = 3; insert into tickets values (4, 'done', 'c')");
  await_requests(4);
  EXPECT_THAT(received("state"), UnorderedElementsAre("u 1 done", "u 2 done", "d 3 open", "c 4 done"));
}

TEST_F(HookMigrations, SoIsOneBetweenListsWithAnyKeyAndATriggerInBetween) {
  source(
      R"(create table jobs (number int, state text, title text, primary key (number, state)) partition by list (state);
    create table jobs_open partition of jobs for values in ('open');
    create table jobs_done partition of jobs for values in ('done');
    insert into jobs values (1, 'open', 'a'); create table audit (id serial primary key);
    create function note() returns trigger language plpgsql as $$
      begin insert into public.audit default values; return new; end $$;
    create trigger note before insert on jobs for each row execute function note())");
  set_hook("from: shop.public.jobs");
  start();
  source("update jobs set state = 'done', title = 'z'");
  source("delete from jobs; insert into audit default values");
  await_requests(2);
  EXPECT_THAT(received("state"), ElementsAre("u  done", "d  done"));
}

TEST_F(HookMigrations, ChangesOfANewTableAreAGapThoughTheServerCountsThemLate) {
  set_hook("from: 'shop.public.refund*', ops: [insert]");
  start();
  stop();
  // A session that has just reported its statistics keeps the next ones for a while.
  Database session(source.url());
  session("select pg_stat_force_next_flush()");
  session(
      "create table refunds (id int primary key); insert into refunds values (1), (2); delete from refunds where id = "
      "2");
  start();
  ASSERT_TRUE(eventually([&] { return !node.status_of("hook")["gaps"].items().empty(); }));
  EXPECT_THAT(node.status_of("hook")["error"].text(), HasSubstr("before it could be published"));
}

TEST_F(HookMigrations, TheSourcesTablesMayHaveTheNewNameBeforeTheStreamHas) {
  source_keys = ", tables: [orders, heartbeat]";
  start();
  stop();
  source("update orders set status = 'paid' where id = 101");
  source("alter table orders rename to purchases; update purchases set status = 'paid' where id = 102");
  source_keys = ", tables: [purchases, heartbeat]";
  start();
  await_requests(2);
  EXPECT_THAT(received(), ElementsAre("u 101", "u 102"));
  await_notice("table public.orders is now called public.purchases");
}

TEST_F(HookMigrations, ACooldownFollowsRenamesToOtherWorkers) {
  source_keys = ", partitions: 4";
  set_hook("from: shop.public.orders, becomes: n > 0, resolved: true, cooldown: 8s, workers: 3");
  start();
  const auto set = [&](const char* table, int n) {
    source(fmt::format("update {} set n = {} where id <= 20", table, n));
  };
  for (const int n : {1, 0, 2}) set("orders", n);
  await_requests(40);
  source("alter table orders rename to purchases");
  source("update purchases set n = 0 where id <= 10; alter table purchases rename id to number");
  source("update purchases set n = 0 where number = 11; update purchases set n = 3 where number = 11");
  // The others' cooldowns end with those of the rows that are back to normal.
  await_requests(50);
  std::map<std::string, std::string> last;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json row = must(base::Json::parse(body))["after"];
    last[row[row.has("id") ? "id" : "number"].text()] = row["n"].text();
  }
  for (int id = 1; id <= 20; ++id) EXPECT_EQ(last[std::to_string(id)], id <= 10 ? "0" : id == 11 ? "3" : "2") << id;
}

TEST_F(HookMigrations, DuringTheFirstCopyOldValuesAreLookedUp) {
  source_keys = ", copy: {rate_limit: 10}";
  launch();
  node.await_state("shop", "copying");
  source("update orders set n = 1; update orders set status = 'paid' where id in (100, 199, 200)");
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() >= 2; }));
  EXPECT_EQ(node.status_of("shop")["state"].text(), "copying");
  drain("hook");
  EXPECT_THAT(received(), UnorderedElementsAre("u 199", "u 200"));
  expect_healthy();
}

TEST_F(HookMigrations, AnOldValueThatCannotBeKnownIsAGapWithItsKey) {
  start();
  stop();
  source("alter table orders alter status type varchar(16) using case status when 'new' then 'paid' else 'new' end");
  source("update orders set status = 'paid' where id in (7, 107); update orders set status = 'void' where id = 8");
  start();
  sync();
  ASSERT_TRUE(eventually([&] {
    const base::Json gaps = node.status_of("hook")["gaps"];
    return gaps.items().size() == 1 && gaps.items()[0]["keys"].items().size() == 2;
  })) << node.status_of("hook").dump();
  const base::Json status = node.status_of("hook");
  EXPECT_THAT(status["error"].text(), testing::AllOf(HasSubstr(R"({"id":7})"), HasSubstr(R"({"id":107})")));
  EXPECT_EQ(endpoint.request_count(), 0);
  ASSERT_EQ(command({"resume", "hook", "--accept-gap"}).status, 0);
  source("update orders set status = 'paid' where id = 9");
  await_requests(1);
  EXPECT_THAT(received(), ElementsAre("u 9"));
  expect_healthy();
}

TEST_F(HookMigrations, ALostRowStoreIsRebuiltFromTheLog) {
  start();
  source(
      "alter table orders rename to purchases; alter table purchases rename id to number; alter table purchases add id "
      "int default 0");
  source("update purchases set status = 'paid' where number = 101; delete from purchases where number = 1");
  await_requests(1);
  stop();
  std::filesystem::remove_all(node.data_dir() + "/rows");
  source("update purchases set n = 1; update purchases set status = 'paid', id = 102 where number = 102");
  start();
  await_requests(2);
  EXPECT_THAT(received(), ElementsAre("u 0", "u 102"));
  expect_healthy();
}

}  // namespace
}  // namespace e2e
