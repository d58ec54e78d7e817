#include <array>
#include <map>
#include <random>
#include <span>

#include "tests/e2e/hook_rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using base::Json;
using Rows = std::map<std::string, std::string>;

/// One hook keeps a key-value service equal to a table. The parameter is the source's format.
class HookMirror : public Rig, public testing::WithParamInterface<const char*> {
 protected:
  /// What the service holds after the requests that it has accepted.
  Rows service_rows() const {
    Rows rows;
    const std::vector<support::Endpoint::Request> requests = service.requests();
    for (const support::Endpoint::Request& request : std::span(requests).subspan(forgotten)) {
      const std::string key = request.path.substr(request.path.rfind('/') + 1);
      if (request.status != 200) continue;
      if (request.method == "PUT") rows[key] = must(Json::parse(request.body)).dump();
      if (request.method == "DELETE") key == "all" ? rows.clear() : void(rows.erase(key));
    }
    return rows;
  }

  void expect_equal() {
    Rows expected;
    const auto stored =
        source("select id, row_to_json(i) from (select id, name, price, data, long, null as email from items) i");
    for (int at = 0; at < stored.size(); ++at)
      expected[stored.text(at, 0)] = must(Json::parse(stored.text(at, 1))).dump();
    ASSERT_TRUE(eventually([&] { return service_rows() == expected; }))
        << testing::PrintToString(service_rows()) << " is not " << testing::PrintToString(expected);
  }

  support::Endpoint service;
  size_t forgotten = 0;  ///< How many of its first requests the service has lost.
};

TEST_P(HookMirror, KeepsAServiceEqualToATable) {
  source(
      R"(create table items (id int primary key, name text, price numeric(8, 2), data jsonb, long text, email text, card text);
    alter table items alter long set storage external;
    insert into items select n, 'é "' || n, n * 1.5, '{"a": [1, null]}', repeat('x', 3000), 'ann@example.com', '4242'
      from generate_series(1, 8) n)");
  const bool is_debezium = std::string_view(GetParam()) == "debezium";
  node.launch(
      {"run", node.write_pipeline(fmt::format(
                  R"yaml(
sources:
  shop:
    postgres: '{}'
    format: {}
    before: complete
    exclude_columns: [public.items.card]
    mask_columns: {{public.items.email: null}}
    {}
sinks:
  mirror:
    from: shop.public.items
    ops: [insert, update, delete, truncate]
    initial: true
    max_backoff: 20ms
    webhook:
      url: "{}items/{{{{ coalesce(id::text, 'all') }}}}"
      method: "{{{{ CASE WHEN event.new IS NULL THEN 'DELETE' ELSE 'PUT' END }}}}"
      body: "{{{{ event.new }}}}"
)yaml",
                  source_url, GetParam(), is_debezium ? "debezium: {topic.prefix: shop, skipped.operations: none}" : "",
                  service.url()))});
  ASSERT_NO_FATAL_FAILURE(expect_equal());

  service.script([count = 0](const auto&) mutable { return support::Endpoint::Reply{++count % 7 == 0 ? 422 : 200}; });
  std::mt19937_64 random(support::test_seed());
  for (int step = 0; step < 120; ++step) {
    const std::array<std::string, 4> changes = {
        "insert into items values ({0}, 'new', {1}, null, repeat('y', 3000)) on conflict do nothing",
        "update items set price = price + 1 where id = {0}", "delete from items where id = {0}",
        "update items set id = {1} where id = {0} and not exists (select from items where id = {1})"};
    source(fmt::format(fmt::runtime(changes.at(random() % changes.size())), random() % 10, random() % 10));
    if (step == 80) {
      ASSERT_NO_FATAL_FAILURE(expect_equal());
      source("truncate items");
    }
  }
  source("insert into items (id) values (100)");
  ASSERT_NO_FATAL_FAILURE(expect_equal());

  // A service that has lost its rows gets them again.
  service.script({});
  forgotten = service.request_count();
  ASSERT_EQ(support::run_waltide({"backfill", "mirror", "--server", node.server()}).status, 0);
  ASSERT_NO_FATAL_FAILURE(expect_equal());
}

using WholeRows = HookRig;

TEST_F(WholeRows, AnUpdateOfARowThatIsNotCopiedYetHasItsLargeValues) {
  source(R"(create table items (id int primary key, stock int, long text);
    alter table items alter long set storage external;
    insert into items select n, 0, repeat('x', 3000) from generate_series(1, 1000) n)");
  source_keys = ", copy: {rate_limit: 5}";
  set_hook("from: shop.public.items", R"(, body: "{{ event.new }}")");
  launch();
  node.await_state("shop", "copying");
  source("update items set stock = 7 where id = 1000");
  ASSERT_TRUE(eventually([&] { return !endpoint.accepted().empty(); }));
  EXPECT_EQ(must(Json::parse(endpoint.accepted()[0]))["long"].text(), std::string(3000, 'x'));
}

INSTANTIATE_TEST_SUITE_P(Formats, HookMirror, testing::Values("waltide", "debezium"),
                         [](const auto& format) { return std::string(format.param); });

}  // namespace
}  // namespace e2e
