#include <set>

#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

class Hooks : public Rig {
 protected:
  void SetUp() override {
    source(
        R"(create table orders (id int primary key, status text, note text); alter table orders replica identity full;
      create table products (id int primary key, name text, stock int); alter table products replica identity full;
      insert into orders values (1, 'paid'), (2, 'new'); insert into products values (1, 'Mug <!channel> & co', 12), (2, 'Rare', 1))");
    more_sinks = fmt::format(R"yaml(
  payment: {{from: shop.public.orders, ops: [insert], webhook: '{}'}}
  shipping: {{from: shop.public.orders, becomes: "status = 'paid'", webhook: '{}'}}
  notify: {{from: shop.public.orders, where: changed(status), webhook: '{}'}}
  low_stock:
    from: shop.public.products
    becomes: stock < 10
    slack: {{url: '{}', text: "{{{{ name }}}} is down to {{{{ stock }}}} (was {{{{ old.stock }}}})"}}
)yaml",
                             payment.url(), shipping.url(), notify.url(), slack.url());
  }

  void settle() {
    sync();
    for (const char* sink : {"payment", "shipping", "notify", "low_stock"}) drain(sink);
  }

  static std::vector<std::string> orders_at(const support::Endpoint& endpoint) {
    std::vector<std::string> lines;
    for (const std::string& body : endpoint.accepted()) {
      const base::Json event = must(base::Json::parse(body));
      lines.push_back(
          fmt::format("{} {} {}", event["op"].text(), event["after"]["id"].text(), event["after"]["status"].text()));
    }
    return lines;
  }

  support::Endpoint payment;
  support::Endpoint shipping;
  support::Endpoint notify;
  support::Endpoint slack;
};

TEST_F(Hooks, EachServiceGetsExactlyItsEvents) {
  start();
  for (const char* statement :
       {"insert into orders values (3, 'new'), (4, 'paid')", "update orders set status = 'paid' where id in (2, 3)",
        "update orders set note = 'gift'", "update orders set id = 40 where id = 4",
        "update orders set status = 'shipped' where id = 3", "delete from orders where id = 1",
        "begin; insert into orders values (5, 'paid'); rollback"}) {
    source(statement);
  }
  settle();
  stop();
  // A copy that is repeated charges nobody.
  source("alter table orders add channel text default 'web'");
  start();
  settle();
  EXPECT_THAT(orders_at(payment), UnorderedElementsAre("c 3 new", "c 4 paid"));
  EXPECT_THAT(orders_at(shipping), UnorderedElementsAre("c 4 paid", "u 2 paid", "u 3 paid"));
  EXPECT_THAT(orders_at(notify), UnorderedElementsAre("u 2 paid", "u 3 paid", "u 3 shipped"));
  EXPECT_EQ(slack.request_count(), 0);
}

TEST_F(Hooks, StockAlertsOncePerCrossing) {
  start();
  for (const int stock : {9, 8, 15, 3}) source(fmt::format("update products set stock = {} where id = 1", stock));
  settle();
  std::vector<std::string> texts;
  for (const std::string& body : slack.accepted()) texts.push_back(must(base::Json::parse(body))["text"].text());
  EXPECT_THAT(texts, ElementsAre("Mug &lt;!channel&gt; &amp; co is down to 9 (was 12)",
                                 "Mug &lt;!channel&gt; &amp; co is down to 3 (was 15)"));
}

TEST_F(Hooks, KillsLoseNoEventAndChangeNoId) {
  start();
  payment.answer(200, base::Millis(5));
  for (int round = 0; round < 3; ++round) {
    const size_t before = payment.request_count();
    source(fmt::format("insert into orders select n, 'new' from generate_series({0}00, {0}99) n", round + 1));
    ASSERT_TRUE(eventually([&] { return payment.request_count() > before; }));
    kill();
    start();
  }
  settle();
  std::set<std::string> orders;
  std::set<std::string> ids;
  for (const std::string& body : payment.accepted()) {
    const base::Json event = must(base::Json::parse(body));
    orders.insert(event["after"]["id"].text());
    ids.insert(event["id"].text());
  }
  EXPECT_EQ(orders.size(), 300);
  EXPECT_EQ(ids.size(), 300);
}

TEST_F(Hooks, ADeadServiceHarmsNobodyElse) {
  payment.answer(503);
  start();
  source("insert into orders values (3, 'paid')");
  EXPECT_THAT(node.await_state("payment", "retrying")["error"].text(), HasSubstr("503"));
  sync();
  drain("shipping");
  EXPECT_THAT(orders_at(shipping), ElementsAre("c 3 paid"));
  EXPECT_EQ(node.status_of("payment")["lag_events"].integer(), 1);
  payment.answer(200);
  settle();
  EXPECT_THAT(orders_at(payment), ElementsAre("c 3 paid"));
}

TEST_F(Hooks, AServiceThatIsAddedLaterIsNotSentOldOrders) {
  const std::string hooks = std::exchange(more_sinks, "");
  start();
  source("insert into orders values (3, 'new')");
  sync();
  stop();
  source("insert into orders values (30, 'waits in the slot'); update orders set id = 31 where id = 30");
  more_sinks = hooks;
  start();
  source("insert into orders values (4, 'new')");
  settle();
  EXPECT_THAT(orders_at(payment), ElementsAre("c 4 new"));
  ASSERT_EQ(support::run_waltide({"replay", "payment", "--since", "start", "--server", node.server()}).status, 0);
  EXPECT_TRUE(eventually([&] { return payment.accepted().size() == 4; }));
}

TEST_F(Hooks, AHookOfAllTablesIsNotSentARenamedTablesRowsAgain) {
  support::Endpoint all;
  more_sinks += fmt::format("  all: {{from: shop, ops: [read], webhook: '{}'}}\n", all.url());
  start();
  ASSERT_TRUE(eventually([&] { return all.accepted().size() == 4; }));
  source("alter table orders rename to purchases");
  ASSERT_TRUE(eventually([&] { return node.status_of("payment")["warnings"].dump().contains("public.purchases"); }));
  EXPECT_EQ(node.get("/v1/health").first, 200);
  sync();
  drain("all");
  EXPECT_EQ(all.accepted().size(), 4);
  EXPECT_TRUE(node.status_of("all")["error"].is_null());
}

TEST_F(Hooks, ANewTableIsAGapOnlyIfRowsChangedBeforeItWasPublished) {
  more_sinks = fmt::format("  all: {{from: shop, webhook: '{}'}}\n", notify.url());
  source("create table unselected (id int primary key); insert into unselected values (1)");
  source_keys = ", exclude_tables: [unselected]";
  start();
  stop();
  source_keys = "";
  source(R"(create table blank (id int primary key, note text); create table late_key (id int);
    create table refunds (id int primary key); insert into refunds values (1), (2); delete from refunds where id = 2;
    insert into late_key values (1); update late_key set id = 2;
    create table only_added (id int primary key); insert into only_added values (1))");
  start();
  source("alter table late_key add primary key (id)");
  const auto gap_tables = [&] {
    std::vector<std::string> tables;
    const base::Json status = node.status_of("all");
    for (const base::Json& gap : status["gaps"].items())
      std::ranges::copy(gap["tables"].texts(), std::back_inserter(tables));
    return tables;
  };
  ASSERT_TRUE(eventually([&] { return gap_tables().size() >= 2; }));
  sync();
  EXPECT_THAT(gap_tables(), testing::UnorderedElementsAre("public.refunds", "public.late_key"));
  EXPECT_EQ(node.get("/v1/health").first, 503);
}

TEST_F(Hooks, CheckWarnsOfRulesThatCannotWorkAsMeant) {
  source("create table visits (page text); alter table visits replica identity full");
  source_keys = ", mask_columns: {orders.status: null}";
  more_sinks += fmt::format("  calm: {{from: shop.public.visits, cooldown: 1m, webhook: '{}'}}\n", notify.url());
  EXPECT_THAT(
      support::run_waltide({"check", pipeline_file()}).output,
      testing::AllOf(HasSubstr("column status of table public.orders is masked"), HasSubstr("`cooldown` takes")));
}

TEST_F(Hooks, FixNeverGivesATableAnIdentityThatWouldBreakItsUpdates) {
  source("alter table products replica identity default, add twice int generated always as (stock * 2) stored");
  source_keys = ", before: keys";
  const std::string hooks = std::exchange(more_sinks, "");
  start();
  stop();
  more_sinks = hooks;
  support::run_waltide({"check", "--fix", pipeline_file(), "--data-dir", node.data_dir()});
  EXPECT_EQ(source.value_or_error("update products set stock = 5 where id = 1 returning twice"), "10");
}

TEST_F(Hooks, ARuleThatNeedsOldRowsIsRefusedUntilTheTableHasThem) {
  source_keys = ", before: keys";
  source("alter table products replica identity default");
  const std::string fix = "REPLICA IDENTITY FULL";
  const base::Finished checked = support::run_waltide({"check", pipeline_file()});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.output, testing::AllOf(HasSubstr("sink low_stock"), HasSubstr(fix)));
  const base::Finished ran = support::run_waltide(node.with_flags({"run", pipeline_file()}));
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.errors, HasSubstr(fix));
  EXPECT_TRUE(source("select from pg_replication_slots").empty());

  EXPECT_EQ(support::run_waltide({"check", "--fix", pipeline_file()}).status, 0);
  EXPECT_EQ(source.value("select relreplident from pg_class where relname = 'products'"), "f");
}

}  // namespace
}  // namespace e2e
