#include <set>

#include "tests/e2e/hook_rig.h"

namespace e2e {
namespace {

using testing::AllOf;
using testing::ElementsAre;

class Lookups : public HookRig {
 protected:
  void SetUp() override {
    source(R"(create table customers (id int primary key, name text, credit numeric, ssn text);
              create table orders (id int primary key, customer_id int, email text);
              create table items (id serial primary key, order_id int, sku text);
              insert into customers values (1, 'Ann', 150.5, 'secret-1'), (2, 'Bob', 20, 'secret-2'))");
  }

  void look_up(const std::string& lookups, const std::string& more_keys = {}) {
    set_hook(fmt::format("from: shop.public.orders, ops: [insert], lookups: {{{}}}{}", lookups, more_keys));
  }

  /// It has no replica, which could neither read Debezium's format nor equal a source with masks.
  std::string hook_file() {
    return node.write_pipeline(
        fmt::format("sources:\n  shop: {{postgres: '{}'{}}}\nsinks:\n{}", source_url, source_keys, more_sinks));
  }

  void run_hook() {
    node.launch({"run", hook_file()});
    node.await_state("shop", "streaming");
  }

  void await_accepted(size_t count) {
    EXPECT_TRUE(eventually([&] { return endpoint.accepted().size() >= count; })) << node.status_of("hook").dump();
  }

  /// What `check` says, if it fails.
  std::string complaint() {
    const base::Finished checked = support::run_waltide({"check", hook_file()});
    return checked.status == 0 ? "none" : checked.output + checked.errors;
  }

  void await_error(const std::string& text) {
    EXPECT_TRUE(eventually([&] { return node.status_of("hook")["error"].text().contains(text); }))
        << node.status_of("hook").dump();
  }

  std::vector<std::string> results() const {
    std::vector<std::string> all;
    for (const std::string& body : endpoint.accepted()) all.push_back(must(base::Json::parse(body))["lookups"].dump());
    return all;
  }

  static constexpr const char* kCustomer =
      "customer: 'SELECT name, credit FROM customers WHERE id = {{ customer_id }}'";
};

TEST_F(Lookups, EachOrderComesWithItsCustomerAndItemsThroughAKill) {
  look_up(fmt::format("{}, {}", kCustomer,
                      "items: {sql: 'SELECT sku FROM items WHERE order_id = {{ id }} ORDER BY id', many: true}"),
          ", where: lookup.customer.credit > 100");
  run_hook();
  constexpr int kOrdersEach = 200;
  constexpr int kRounds = 2;
  for (int round = 0; round < kRounds; ++round) {
    source(fmt::format(R"(do $$ begin for n in {}..{} loop
        insert into orders values (n, n % 2 + 1); insert into items (order_id, sku) values (n, 'b' || n), (n, 'a'); commit;
      end loop; end $$)",
                       round * kOrdersEach, (round + 1) * kOrdersEach - 1));
    if (round + 1 == kRounds) break;
    ASSERT_TRUE(eventually([&] { return std::ssize(endpoint.accepted()) > round * kOrdersEach / 2; }));
    kill();
    run_hook();
  }
  const auto order_count = [&] {
    std::set<int64_t> orders;
    for (const std::string& body : endpoint.accepted())
      orders.insert(must(base::Json::parse(body))["after"]["id"].integer());
    return orders.size();
  };
  ASSERT_TRUE(eventually([&] { return order_count() >= kRounds * kOrdersEach / 2; }));
  drain("hook");
  for (const std::string& body : endpoint.accepted()) {
    const base::Json event = must(base::Json::parse(body));
    const int64_t id = event["after"]["id"].integer();
    ASSERT_EQ(
        event["lookups"].dump(),
        fmt::format(R"({{"customer":{{"name":"Ann","credit":150.5}},"items":[{{"sku":"b{}"}},{{"sku":"a"}}]}})", id));
  }
  EXPECT_EQ(order_count(), kRounds * kOrdersEach / 2);
}

TEST_F(Lookups, ABadRowBecomesADeadLetterThatIsLookedUpAgainInDebeziumsFormatToo) {
  source_keys = ", format: debezium";
  look_up("item: 'SELECT sku FROM items WHERE order_id = {{ id }}'", ", dead_letter: {after: 1h}");
  run_hook();
  source("insert into items values (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c'); insert into orders values (1), (2)");
  await_accepted(1);
  ASSERT_TRUE(eventually([&] { return command({"dead", "list", "hook"}).output.contains("more than one row"); }));
  source("delete from items where sku = 'a'");
  EXPECT_EQ(command({"dead", "retry", "hook"}).status, 0);
  await_accepted(2);
  EXPECT_THAT(results(), ElementsAre(R"({"item":{"sku":"c"}})", R"({"item":{"sku":"b"}})"));
}

TEST_F(Lookups, CheckTriesTheQueriesAndWhatUsesThem) {
  source_keys = ", exclude_tables: [items], mask_columns: {customers.ssn: null, orders.email: {text: x}}";
  for (const auto& [lookups, more, expected] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {kCustomer, ", where: lookup.customer.credit > 100", "none"},
           {kCustomer, ", where: lookup.customer.credt > 100", "lookup customer has no column credt"},
           {kCustomer, ", becomes: lookup.customer.credit > 100", "a lookup sees only the present"},
           {"c: SELECT nam FROM customers", "", "lookup c: column \"nam\" does not exist"},
           {"c: 'SELECT 1 FROM customers WHERE id = {{ custom }}'", "", "has no column custom"},
           {"c: 'SELECT 1 FROM customers WHERE name = {{ email }}'", "", "would be given only the mask"},
           {"c: SELECT * FROM customers", "", "column ssn of table public.customers, which source shop hides"},
           {"c: SELECT sku FROM items", "", "table public.items, which source shop hides"},
           {"c: {sql: SELECT * FROM customers, unmasked: true}", "", "none"},
           {"c: {sql: SELECT 1, max_rows: 5}", "", "add `many: true`"},
           {"Big: SELECT 1", "", "cannot be a lookup's name"}}) {
    look_up(lookups, more);
    EXPECT_THAT(complaint(), HasSubstr(expected)) << lookups << more;
  }
  set_hook("from: 'topic:events', lookups: {c: SELECT ssn FROM customers}");
  EXPECT_THAT(complaint(), HasSubstr("which source shop hides"));
}

TEST_F(Lookups, AMaskHoldsThroughRenamesAndLaterViewsAndAtTheNextStart) {
  source_keys = ", mask_columns: {customers.ssn: null}";
  source("create view shown as select id, name from customers");
  look_up("customer: 'SELECT name FROM shown WHERE id = {{ customer_id }}'");
  run_hook();
  source("insert into orders values (1, 1)");
  await_accepted(1);
  source(
      R"(alter table customers rename ssn to code; create or replace view shown as select id, code as name from customers;
            insert into orders values (2, 2))");
  await_error("column code of table public.customers, which source shop hides");
  stop();
  EXPECT_THAT(complaint(), AllOf(HasSubstr("which source shop hides"), HasSubstr("unmasked: true")));
  run_hook();
  await_error("which source shop hides");

  source("create or replace view shown as select id, name from customers");
  await_accepted(2);
  EXPECT_THAT(results(), ElementsAre(R"({"customer":{"name":"Ann"}})", R"({"customer":{"name":"Bob"}})"));
}

}  // namespace
}  // namespace e2e
