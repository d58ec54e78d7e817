#include "sinks/hook/lookup/sql.h"
#include "tests/sinks/hook/hook_fixture.h"
#include "tests/support/database.h"

namespace sinks {
namespace {

using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

class HookLookups : public HookTest {
 protected:
  HookLookups() {
    publish(shop::products());
    database("create table makers (id int primary key, name text); insert into makers values (1, 'Ann'), (2, 'Bob')");
  }

  void look_up(const std::string& sql) {
    options.lookups = {{{.name = "maker", .sql = must(hook::parse_lookup_sql(sql)), .url = database.url()}},
                       {database.url()}};
  }

  std::unique_ptr<base::ScratchPostgres> server = support::start_shop_server();
  support::Database database{server->url("shop")};
};

TEST_F(HookLookups, AnOutageShowsAndKeepsTheOrderAndEventsThatARuleRejectsNeedNoQuery) {
  look_up("select name from makers where id = {{ stock % 2 + 1 }}");
  options.filter.where = must(rules::Rule::parse("stock >= 0 and lookup.maker.name = 'Ann'"));
  options.batch = HookBatch{.size = 500};
  webhook().body = must(rules::Template::parse("{{ stock }}"));
  must(server->stop(base::ScratchPostgres::Shutdown::kFast));
  const auto hook = start();
  insert({"1", "Mug", "-1"});
  ASSERT_TRUE(caught_up());

  Texts expected;
  for (int stock = 0; stock < 600; ++stock) {
    const Values before = {stock <= 300 ? "1" : "2", "Mug", std::to_string(stock - 1)};
    const Values after = {stock < 300 ? "1" : "2", "Mug", std::to_string(stock)};
    stock == 300 ? change_key(before, after) : update(before, after);
    if (stock % 2 == 0) expected.push_back(std::to_string(stock));
  }
  flush();
  ASSERT_TRUE(hook->reaches(base::WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("lookup maker: cannot connect to PostgreSQL"));
  must(server->resume());
  ASSERT_TRUE(caught_up());
  Texts received;
  for (const std::string& body : endpoint.accepted())
    std::ranges::copy(json(body).texts(), std::back_inserter(received));
  EXPECT_EQ(received, expected);
  EXPECT_TRUE(hook->reaches(base::WorkerState::kStreaming));
}

TEST_F(HookLookups, WhatACooldownHeldBackIsLookedUpWhenItIsSent) {
  look_up("select name from makers where id = {{ id }}");
  options.cooldown = base::Seconds(2);
  webhook().body = must(rules::Template::parse(R"("{{ stock }} {{ lookup.maker.name }}")"));
  auto hook = start();
  commit_ms = base::unix_ms();
  insert({"1", "Mug", "5"});
  update({"1", "Mug", "5"}, {"1", "Mug", "4"});
  ASSERT_TRUE(caught_up());
  hook.reset();
  const bool was_held_back = endpoint.accepted().size() == 1;
  database("update makers set name = 'Eve'");
  hook = start();
  ASSERT_TRUE(accepts(2));
  EXPECT_THAT(endpoint.accepted(), ElementsAre(R"("5 Ann")", was_held_back ? R"("4 Eve")" : R"("4 Ann")"));
}

TEST_F(HookLookups, APlainRecordWaitsForTheTransactionInItsHeader) {
  look_up("select name from makers where id = {{ maker }}");
  options.lookups.queries[0].timeout = base::Millis(300);
  const stream::NewTopic topic{"outbox", 1};
  must(client.create_topics({&topic, 1}));
  spec = {"store", "hook", {}, {"outbox"}};
  const auto hook = start();
  const std::string xid = database.value("begin; insert into makers values (3, 'Eve'); select pg_current_xact_id()");
  const auto producer = must(client.produce([](uintptr_t, int64_t) {}));
  const schemas::Header headers[] = {{"waltide-xid", xid}};
  must(
      producer->send_and_wait(producer->topic("outbox"), {.key = "k", .value = R"({"maker": 3})", .headers = headers}));
  for (const char* value : {"{}", "[1]", R"({"maker":1,"lookups":0})"}) produce("outbox", "k", value);
  EXPECT_TRUE(support::eventually([&] { return hook->error().contains("is not yet visible"); })) << hook->error();
  EXPECT_EQ(endpoint.request_count(), 0);
  database("commit");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(),
              ElementsAre(R"({"maker": 3,"lookups":{"maker":{"name":"Eve"}}})", R"({"lookups":{"maker":null}})",
                          R"({"value":[1],"lookups":{"maker":null}})",
                          R"({"value":{"maker":1,"lookups":0},"lookups":{"maker":{"name":"Ann"}}})"));
}

}  // namespace
}  // namespace sinks
