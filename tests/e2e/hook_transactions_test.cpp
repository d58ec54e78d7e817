#include <random>

#include "tests/e2e/hook_rig.h"

namespace e2e {
namespace {

using base::Json;
using testing::ElementsAre;

class HookTransactions : public HookRig {
 protected:
  void SetUp() override {
    source(
        R"(create table customers (id int primary key, address text); insert into customers values (1, 'York'), (2, 'Bath');
      create table orders (id int primary key, status text, customer_id int);
      create table items (id int primary key, order_id int, note text); insert into orders values (0, 'paid', 1))");
  }

  void set_transaction_hook(const std::string& keys, const std::string& webhook_keys = {}) {
    set_hook("from: [shop.public.orders, shop.public.items], per: transaction" + keys, webhook_keys);
  }

  /// The op, the table's initial and the id of each event, as in "c-o1 u-i2".
  static std::string outline(const Json& transaction) {
    std::string text;
    for (const Json& event : transaction["events"].items()) {
      const Json& row = event["after"].is_null() ? event["before"] : event["after"];
      text += fmt::format("{}{}-{}{}", text.empty() ? "" : " ", event["op"].text(), event["source"]["table"].text()[0],
                          row["id"].text());
    }
    return text;
  }

  std::vector<std::string> outlines() const {
    std::vector<std::string> all;
    for (const std::string& body : endpoint.accepted()) all.push_back(outline(must(Json::parse(body))));
    return all;
  }

  void expect_changes_of_every_kind() {
    source("insert into orders values (1, 'new'), (2, 'new'); insert into items values (1, 1)");
    const std::string xid =
        source.value(R"(insert into items values (2, 1), (3, 1); update items set id = 4 where id = 1;
      delete from items where id = 3; update customers set address = 'Hull'; update orders set status = 'paid' where id = 1
      returning xmin)");
    source("begin; insert into orders values (3, 'paid'); rollback");
    source("truncate items; update orders set status = 'paid'");
    await_requests(2);
    const Json first = must(Json::parse(endpoint.accepted().at(0)));
    EXPECT_EQ(first["id"].text(), endpoint.requests()[0].header("webhook-id"));
    EXPECT_EQ(first["source"]["txId"].text(), xid);
    EXPECT_EQ(first["source"]["db"].text(), "shop");
    EXPECT_EQ(first["source"]["ts_ms"], first["events"].items().at(0)["source"]["ts_ms"]);
    EXPECT_EQ(first["events"].items().at(2)["before"]["id"].integer(), 1);
    EXPECT_TRUE(first["part"] == Json(1) && first["last"].boolean());
    expect_healthy();
  }
};

TEST_F(HookTransactions, AMatchBringsAllItsTransactionsChangesAndPreviewShowsThat) {
  set_transaction_hook(R"(, becomes: "status = 'paid'")");
  start();
  expect_changes_of_every_kind();
  EXPECT_THAT(outlines(), ElementsAre("c-i2 c-i3 u-i4 d-i3 u-o1", "t-i u-o0 u-o2 u-o1"));
  const base::Finished preview =
      support::run_waltide({"preview", pipeline_file(), "hook", "--brokers", node.brokers()});
  EXPECT_THAT(preview.output, testing::AllOf(HasSubstr(endpoint.accepted().at(0)), HasSubstr("That makes 2 requests")))
      << preview.errors;
  EXPECT_THAT(command({"replay", "hook", "--since", "start"}).output, HasSubstr("will send 9 events again"));
  await_requests(4);
  EXPECT_EQ(endpoint.accepted().at(2), endpoint.accepted().at(0));
}

TEST_F(HookTransactions, InDebeziumsFormat) {
  // The replica, by which the rig tells that all has arrived, cannot read that format.
  node.launch({"run", node.write_pipeline(fmt::format(R"(
sources:
  shop: {{postgres: '{0}'}}
  dbz: {{postgres: '{0}', format: debezium, debezium: {{skipped.operations: none}}}}
sinks:
  replica: {{from: shop, postgres: '{1}'}}
  hook: {{from: [dbz.public.orders, dbz.public.items], per: transaction, becomes: "status = 'paid'", webhook: '{2}'}}
)",
                                                      source_url, target.url(), endpoint.url()))});
  for (const char* name : {"shop", "dbz"}) node.await_state(name, "streaming");
  expect_changes_of_every_kind();
  EXPECT_THAT(outlines(), ElementsAre("c-i2 c-i3 u-i4 d-i3 u-o1", "t-i u-o0 u-o2 u-o1"));
}

TEST_F(HookTransactions, LookupsRunForTheTablesThatHaveTheirColumns) {
  set_transaction_hook(
      R"(, where: "lookup.customer.address = 'Bath'", lookups: {
      customer: {sql: 'select address from customers where id = {{ customer_id }}', timeout: 1s},
      parent: 'select status from orders where id = {{ order_id }}'})",
      R"(, body: '{"to": {{ lookup.customer.address }}, "events": {{ event.transaction -> ''events'' }} }')");
  start();
  source("insert into orders values (1, 'new', 1); insert into items values (1, 1)");
  source("insert into items values (2, 2); insert into orders values (2, 'new', 2)");
  await_requests(1);
  Database migration(source.url());
  migration("begin; lock customers");
  source("insert into orders values (3, 'new', 2)");
  EXPECT_TRUE(eventually([&] { return node.status_of("hook")["error"].text().contains("lookup customer"); }));
  migration("commit");
  await_requests(2);
  ASSERT_THAT(outlines(), ElementsAre("c-i2 c-o2", "c-o3"));
  const Json body = must(Json::parse(endpoint.accepted()[0]));
  EXPECT_EQ(body["to"].text(), "Bath");
  EXPECT_EQ(body["events"].items()[0]["lookups"].dump(), R"({"parent":{"status":"new"}})");
  EXPECT_EQ(body["events"].items()[1]["lookups"].dump(), R"({"customer":{"address":"Bath"}})");
}

TEST_F(HookTransactions, FollowsNewAndRenamedTablesAndWaitsWhenNoTableFits) {
  set_hook("from: shop, per: transaction, where: \"status IS NOT NULL\"");
  start();
  source("create table refunds (id int primary key, status text); insert into refunds values (1, 'open'), (2, 'open')");
  await_requests(2);
  EXPECT_TRUE(
      eventually([&] { return node.status_of("hook")["gaps"].dump().contains("apart from the transactions"); }));
  EXPECT_EQ(command({"gap", "accept", "hook", node.status_of("hook")["gaps"].items().at(0)["id"].text()}).status, 0);
  source(
      "insert into items values (1); alter table orders rename to sales; insert into sales values (1, 'new'); insert "
      "into refunds values (3)");
  await_requests(3);
  std::vector<std::string> got = outlines();
  std::sort(got.begin(), got.end() - 1);
  EXPECT_THAT(got, ElementsAre("c-r1", "c-r2", "c-i1 c-s1 c-r3"));
  EXPECT_TRUE(must(Json::parse(endpoint.accepted()[0]))["source"]["txId"].is_null());

  source("alter table refunds drop status; insert into refunds values (4)");
  EXPECT_TRUE(
      eventually([&] { return node.status_of("hook").dump().contains("table public.refunds has lost a column"); }));
  source("alter table sales drop status; insert into sales values (2)");
  EXPECT_THAT(node.await_state("hook", "failed")["error"].text(), HasSubstr("has no column status"));
  source("alter table sales add status text; insert into sales (id, status) values (3, 'new')");
  await_requests(4);
  EXPECT_EQ(outlines().back(), "c-s3");
}

TEST_F(HookTransactions, ChangesFromBeforeARulesColumnWasAddedAreAGap) {
  start();
  source("insert into orders values (1, 'new')");
  source("alter table orders add urgent bool; insert into orders values (2, 'new', 1, true)");
  sync();
  stop();
  set_transaction_hook(", where: urgent, start: earliest");
  start();
  await_requests(1);
  EXPECT_THAT(outlines(), ElementsAre("c-o2"));
  EXPECT_TRUE(
      eventually([&] { return node.status_of("hook")["gaps"].dump().contains("lacked a column that a rule names"); }));
}

TEST_F(HookTransactions, CheckSaysWhatFitsNoTable) {
  const auto check = [&] {
    const base::Finished done = support::run_waltide({"check", pipeline_file(), "--data-dir", node.data_dir()});
    return done.output + done.errors;
  };
  set_transaction_hook(R"(, where: "statu = 'paid' AND customer_id = 1")");
  EXPECT_THAT(check(), HasSubstr("none of the sink's tables has all that its rules and templates name: where: table "
                                 "public.orders has no column statu"));
  set_transaction_hook("", ", headers: {X-Status: '{{ status }}'}");
  EXPECT_THAT(check(), HasSubstr("table public.items lacks what the templates name"));
  set_transaction_hook(R"(, where: "status = 'paid' OR event.table = 'items'")");
  EXPECT_THAT(check(), HasSubstr("`where` names table public.items, but no change of it can match"));
}

/// Each order's status is the number of its items, which come before it.
TEST_F(HookTransactions, EachIsWholeInOrderAndTheSameThroughKills) {
  constexpr int kLargeItems = 6000;
  constexpr int kKills = 4;
  set_transaction_hook(R"(, ops: [insert], where: "event.table = 'orders'", batch: 20, workers: 2)");
  source("create sequence numbers");
  start();
  std::mt19937_64 random(support::test_seed());
  int orders = 0;
  for (int round = 0; round < kKills; ++round) {
    const size_t requests = endpoint.request_count();
    endpoint.answer(200, base::Millis(20));
    for (int count = 0; count < 40; ++count) {
      source(fmt::format(R"(insert into items select nextval('numbers'), {0}, 'note' from generate_series(1, {1});
        insert into orders values ({0}, '{1}'))",
                         ++orders, count == 39 ? kLargeItems : 1 + random() % 5));
    }
    // Every other kill comes while the source writes the large one, and the rest while the hook sends it.
    const auto has_part = [&] {
      const std::vector<support::Endpoint::Request> all = endpoint.requests();
      return std::any_of(all.begin() + static_cast<int64_t>(requests), all.end(),
                         [](const auto& request) { return request.body.contains(R"("last":false)"); });
    };
    ASSERT_TRUE(round % 2 == 0 || eventually(has_part));
    kill();
    start();
  }
  endpoint.answer(200);
  settle();

  std::map<std::pair<std::string, int64_t>, Json> parts;
  std::vector<const Json*> in_order;
  for (const std::string& body : endpoint.accepted()) {
    for (const Json batch = must(Json::parse(body)); const Json& part : batch.items()) {
      const auto [first, is_new] = parts.try_emplace({part["id"].text(), part["part"].integer()}, part);
      if (is_new) in_order.push_back(&first->second);
      ASSERT_TRUE(first->second == part) << "part " << part["part"].text() << " of " << part["id"].text()
                                         << " has changed";
    }
  }
  int64_t order = 1;
  int64_t number = 1;
  int64_t items = 0;
  for (const Json* part : in_order) {
    ASSERT_EQ((*part)["part"].integer(), number++);
    for (const Json& event : (*part)["events"].items()) items += event["after"]["order_id"] == Json(order) ? 1 : 0;
    if (!(*part)["last"].boolean()) continue;
    const Json& row = (*part)["events"].items().back()["after"];
    ASSERT_EQ(row["id"].integer(), order++);
    ASSERT_EQ(row["status"].text(), std::to_string(std::exchange(items, 0)));
    number = 1;
  }
  EXPECT_EQ(order - 1, orders);
  EXPECT_GT(std::ssize(parts), orders + kKills);
}

}  // namespace
}  // namespace e2e
