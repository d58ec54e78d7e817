#include <thread>

#include "tests/e2e/hook_rig.h"

namespace e2e {
namespace {

using testing::UnorderedElementsAre;

class Backfill : public HookRig {
 protected:
  void SetUp() override {
    source(
        R"(create table items (id int primary key, n int default 0); insert into items select generate_series(1, 300);
      create table tags (id int); alter table tags replica identity full; insert into tags values (1), (1), (2))");
    set_hook("from: shop.public.items, ops: [update]");
  }

  void backfill(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "backfill");
    const base::Finished finished = command(arguments);
    EXPECT_EQ(finished.status, 0) << finished.errors;
  }

  void expect_no_second_copy() {
    const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.items");
    EXPECT_EQ(std::ranges::count(events, "r", &LoggedEvent::op), 300);
    EXPECT_EQ(std::ranges::count(events, "t", &LoggedEvent::op), 0);
  }
};

TEST_F(Backfill, AHookGetsTheRowsThatMatchAndNobodyElseDoes) {
  const support::Endpoint other;
  more_sinks += fmt::format("  other: {{from: shop.public.items, ops: [read], webhook: '{}'}}\n", other.url());
  start();
  ASSERT_TRUE(eventually([&] { return other.request_count() == 300; }));
  backfill({"hook", "--table", "items", "--where", "id > 298", "--wait"});
  await_requests(2);
  drain("other");
  EXPECT_THAT(received(), UnorderedElementsAre("r 299", "r 300"));
  EXPECT_EQ(other.request_count(), 300);
  expect_no_second_copy();
}

TEST_F(Backfill, RowsComeOnceAndInOrderWithChangesThroughAKillAndARename) {
  set_hook("from: shop.public.items, workers: 2");
  source_keys = ", copy: {rate_limit: 100}";
  source("create view current_items as table items");
  start();
  {
    const std::jthread load([url = source.url()](const std::stop_token& stop) {
      Database session(url);
      while (!stop.stop_requested())
        session("update public.current_items set n = n + 1 where id % 30 = 0; select pg_sleep(0.02)");
    });
    backfill({"hook"});
    ASSERT_TRUE(eventually([&] {
      const base::Json all = node.status_of("shop")["backfills"];
      return !all.items().empty() && all.items()[0]["rows"].integer() > 50;
    }));
    EXPECT_THAT(command({"status"}).output, HasSubstr("for sink store.hook, backfill of public.items: "));
    kill();
    start();
    source("alter table items rename to articles");
    ASSERT_TRUE(eventually([&] { return node.status_of("shop")["backfills"].dump().contains(R"("finished":true)"); }));
  }
  settle();
  std::map<int64_t, int64_t> last;
  std::set<std::string> ids;
  size_t rows = 0;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json event = must(base::Json::parse(body));
    if (!ids.insert(event["id"].text()).second) continue;
    const bool is_row = event["op"].text() == "r";
    rows += is_row ? 1 : 0;
    ASSERT_EQ(event["after"]["n"].integer(), last[event["after"]["id"].integer()] += is_row ? 0 : 1) << body;
  }
  EXPECT_EQ(last.size(), 300);
  EXPECT_EQ(rows, 300);
}

TEST_F(Backfill, AReplicaIsRepairedWithoutACopyForOthers) {
  start();
  sync();
  target(
      "update public.items set n = 9 where id < 10; insert into public.items values (999); delete from public.tags "
      "where id = 2");
  backfill({"replica", "--where", "id < 5", "--table", "public.items", "--wait"});
  EXPECT_TRUE(eventually([&] { return target.value("select min(id) from public.items where n = 9") == "5"; }));
  backfill({"replica"});
  sync();
  // The sink notices this by itself.
  target("truncate public.items");
  settle();
  EXPECT_EQ(endpoint.request_count(), 0);
  expect_no_second_copy();
}

TEST_F(Backfill, AHookWithInitialThatIsAddedLateGetsTheCurrentRows) {
  more_sinks.clear();
  start();
  source("delete from items where id > 2; update items set n = 5 where id = 2");
  sync();
  stop();
  set_hook("from: shop.public.items, initial: true");
  for (int run = 0; run < 2; ++run) {
    start();
    await_requests(2);
    EXPECT_THAT(received("n"), UnorderedElementsAre("r 1 0", "r 2 5"));
    stop();
  }
}

TEST_F(Backfill, ItFailsAtARowThatItsRuleCannotDecideAndWhenItsTableIsDropped) {
  start();
  const base::Finished undecided = command({"backfill", "hook", "--where", "10 / (id - 2) > 0", "--wait"});
  EXPECT_NE(undecided.status, 0);
  EXPECT_THAT(undecided.errors, HasSubstr(R"(its rule cannot be decided for row {"id":2})"));
  stop();
  source_keys = ", copy: {rate_limit: 1}";
  start();
  backfill({"hook"});
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["backfills"].dump().contains(R"("finished":false)"); }));
  source("drop table items");
  EXPECT_TRUE(eventually([&] { return command({"status"}).output.contains("has failed: the table was dropped"); }));
}

TEST_F(Backfill, ABadRequestIsRefusedWithItsFix) {
  start();
  sync();
  const auto refusal = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "backfill");
    const base::Finished finished = command(arguments);
    EXPECT_NE(finished.status, 0);
    return finished.errors;
  };
  EXPECT_THAT(refusal({"shop"}), HasSubstr("waltide resync"));
  EXPECT_THAT(refusal({"hook", "--table", "tags"}), HasSubstr("sink hook gets no table tags"));
  EXPECT_THAT(refusal({"hook", "--where", "m > 1"}), HasSubstr("does not fit table public.items"));
  EXPECT_THAT(refusal({"hook", "--where", "changed(n)"}), HasSubstr("only current rows"));
  EXPECT_THAT(refusal({"replica", "--table", "tags", "--where", "id = 1"}), HasSubstr("has no key"));
  EXPECT_TRUE(node.status_of("shop")["backfills"].is_null());
}

}  // namespace
}  // namespace e2e
