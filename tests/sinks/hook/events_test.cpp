#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using base::WorkerState;
using schemas::Op;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

/// Which events a hook gets.
using HookEvents = HookTest;

TEST_F(HookEvents, BecomesFiresOncePerCrossing) {
  options.filter.becomes = must(rules::Rule::parse("stock < 10"));
  options.target =
      SlackTarget{endpoint.url(), must(rules::Template::parse("{{ name }} is down to {{stock}} (was {{old.stock}})"))};
  const auto hook = start();
  publish(shop::products());
  const std::string name = "<!channel> \"Mug\" & co";
  Values row = {"1", name, "12"};
  insert(row);
  for (const char* stock : {"9", "8", "15", "3"}) {
    update(row, {"1", name, stock});
    row[2] = stock;
  }
  write(stamp(Op::kDelete), row, {});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(),
              ElementsAre(R"json({"text":"&lt;!channel&gt; \"Mug\" &amp; co is down to 9 (was 12)"})json",
                          R"json({"text":"&lt;!channel&gt; \"Mug\" &amp; co is down to 3 (was 15)"})json"));
  EXPECT_EQ(hook->status().events, 2U);
  EXPECT_EQ(hook->status().state, WorkerState::kStreaming);
}

TEST_F(HookEvents, SkipsCopiesResyncsAndRepeats) {
  publish(shop::products());
  const auto hook = start();
  write(stamp(Op::kRead), {}, {"1", "copied", "0"});
  const schemas::Stamp first = stamp(Op::kInsert);
  write(first, {}, {"1", "first", "0"});
  insert({"1", "second", "0"});
  write(first, {}, {"1", "first", "0"});
  schemas::Stamp resync = stamp(Op::kDelete);
  resync.resync = true;
  write(resync, {"1", "swept", "0"}, {});
  truncate();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("first", "second", ""));
}

TEST_F(HookEvents, DropsARepeatThatArrivesAfterARestart) {
  publish(shop::products());
  auto hook = start("one");
  const schemas::Stamp first = stamp(Op::kInsert);
  write(first, {}, {"1", "first", "0"});
  ASSERT_TRUE(caught_up());
  hook.reset();
  write(first, {}, {"1", "first", "0"});
  insert({"1", "second", "0"});
  hook = start("one");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("first", "second"));
}

TEST_F(HookEvents, KeyChangeIsOneUpdate) {
  publish(shop::products());
  options.filter = {.ops = {Op::kUpdate, Op::kDelete}, .where = must(rules::Rule::parse("old.id = 1"))};
  const auto hook = start();
  change_key({"1", "Mug", "5"}, {"2", "Mug", "5"});
  ASSERT_TRUE(caught_up());
  ASSERT_EQ(endpoint.request_count(), 1U);
  const base::Json event = json(endpoint.accepted()[0]);
  EXPECT_EQ(event["op"].text(), "u");
  EXPECT_EQ(event["before"].dump(), R"({"id":1,"name":"Mug","stock":5})");
  EXPECT_EQ(event["after"]["id"].integer(), 2);
}

TEST_F(HookEvents, InitialCoversCopiedRowsAndAnUnknownOldRowIsAGap) {
  publish(shop::products());
  options.filter = {.becomes = must(rules::Rule::parse("stock < 10")), .initial = true};
  const auto hook = start();
  write(stamp(Op::kRead), {}, {"1", "low", "3"});
  write(stamp(Op::kRead), {}, {"2", "high", "30"});
  update({"1", shop::kUnknown, shop::kUnknown}, {"1", "lower", "2"});
  ASSERT_TRUE(caught_up());
  ASSERT_THAT(accepted("name"), ElementsAre("low"));
  EXPECT_FALSE(json(endpoint.accepted()[0]).has("old_unknown"));
  EXPECT_TRUE(support::eventually([&] { return hook->error().contains(R"(for keys {"id":1})"); })) << hook->error();
}

TEST_F(HookEvents, ANewSinkStartsWhereItWasFirstEstablished) {
  publish(shop::products());
  insert({"1", "old", "0"});
  flush();
  must(establish_start(client, spec, {}));
  insert({"2", "while down", "0"});
  publish(shop::products("later"));
  insert({"3", "new table", "0"});
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), UnorderedElementsAre("while down", "new table"));
}

TEST_F(HookEvents, EarliestStartsAtWhatTheLogStillHolds) {
  schemas::TableSchema table = shop::products();
  table.partitions = 1;
  publish(table);
  insert({"1", "expired", "0"});
  insert({"2", "old", "0"});
  flush();
  must(client.delete_records_before({table.topic, 0}, 1));
  options.start_earliest = true;
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("old"));
}

TEST_F(HookEvents, FollowsTheSelectedTablesAsTheyAppear) {
  spec.from = {{"shop", "public.p*"}};
  auto hook = start("one");
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  for (const char* name : {"products", "orders", "parts"}) {
    publish(shop::products(name));
    insert({"1", name, "0"});
    ASSERT_TRUE(caught_up());
  }
  hook.reset();
  publish(shop::products("prices"));
  insert({"1", "prices", "0"});
  hook = start("one");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("products", "parts", "prices"));
}

TEST_F(HookEvents, ADroppedColumnStopsTheSinkAfterTheEventsBeforeIt) {
  schemas::TableSchema table = shop::products();
  publish(table);
  options.filter.where = must(rules::Rule::parse("stock < 10"));
  const auto hook = start();
  insert({"1", "before", "1"});
  table.columns.pop_back();
  publish(table);
  insert({"1", "after"});
  flush();
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("where: table public.products has no column stock"));
  ASSERT_TRUE(support::eventually([&] { return lag() == 1; }));
  EXPECT_THAT(accepted("name"), ElementsAre("before"));
}

TEST_F(HookEvents, ADroppedColumnShowsBeforeAnyEventLacksIt) {
  schemas::TableSchema table = shop::products();
  publish(table);
  options.filter.becomes = must(rules::Rule::parse("stock < 10"));
  const auto hook = start();
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  table.columns.pop_back();
  publish(table);
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("has no column stock"));
}

TEST_F(HookEvents, AValueThatIsUnknownIsMarkedAndHoldsNothingUp) {
  publish(shop::products());
  options.filter.where = must(rules::Rule::parse("changed(stock) OR name LIKE 'M%'"));
  webhook().body =
      must(rules::Template::parse(R"({"was": {{ old.stock }}, "id": {{ id }}, "unsure": {{ event.old_unknown }}})"));
  const auto hook = start();
  update({"1", shop::kUnknown, shop::kUnknown}, {"1", "Cup", "4"});
  update({"1", shop::kUnknown, "4"}, {"1", shop::kUnknown, "4"});
  update({"1", "Cup", "4"}, {"1", "Cup", "4"});
  update({"1", "Cup", "4"}, {"1", "Cup", "3"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(),
              ElementsAre(R"({ "id": 1, "unsure": true})", R"({"was": 4, "id": 1, "unsure": true})",
                          R"({"was": 4, "id": 1, "unsure": false})"));
}

TEST_F(HookEvents, GoesOnByItselfOnceItsTableHasOldRows) {
  schemas::TableSchema table = shop::products();
  table.has_old_rows = false;
  publish(table);
  options.filter.becomes = must(rules::Rule::parse("stock < 10"));
  const auto hook = start("one");
  update({"1", shop::kUnknown, shop::kUnknown}, {"1", "Mug", "4"});
  flush();
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("set `before: complete`"));
  publish(shop::products());
  update({"2", "Cup", "12"}, {"2", "Cup", "4"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("Cup"));
  EXPECT_TRUE(support::eventually([&] { return hook->error().contains(R"(for keys {"id":1})"); })) << hook->error();
}

TEST_F(HookEvents, AFailedCalculationHoldsBackOnlyItsKey) {
  publish(shop::products());
  options.filter.where = must(rules::Rule::parse("10 / stock > 1"));
  const auto hook = start();
  insert({"1", "zero", "0"});
  insert({"1", "behind it", "1"});
  for (int key = 2; key < 12; ++key) insert({std::to_string(key), "other", "1"});
  flush();
  ASSERT_TRUE(accepts(10));
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("division by zero"));
  EXPECT_THAT(accepted("name"), testing::Each("other"));
}

TEST_F(HookEvents, ATableThatAWiderFromAddsStartsThenAndNotAtItsOldEvents) {
  const auto run_with = [&](const char* tables, const char* name) {
    spec.from = {{"shop", "public.products"}, {"shop", tables}};
    const auto hook = start("one");
    ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
    publish(shop::products("orders"));
    const size_t before = endpoint.request_count();
    insert({"1", name, "0"});
    flush();
    ASSERT_TRUE(accepts(before + (spec.selects("shop", {"public", "orders"}) ? 1 : 0)));
  };
  publish(shop::products());
  run_with("public.none", "before");
  run_with("public.orders", "selected");
  run_with("public.none", "left out");
  run_with("*", "selected again");
  EXPECT_THAT(accepted("name"), ElementsAre("selected", "selected again"));
}

TEST_F(HookEvents, ANewGenerationIsNoRepeatEvenIfItsLsnsAreLower) {
  publish(shop::products());
  const auto hook = start();
  schemas::Stamp restored = stamp(Op::kInsert);
  insert({"1", "first", "0"});
  restored.position.generation = 2;
  write(restored, {}, {"1", "restored", "0"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("first", "restored"));
}

/// A hook on topic `carts`, which an application writes.
class PlainTopic : public HookTest {
 protected:
  PlainTopic() { spec = {"store", "hook", {}, {"shop.carts"}}; }

  void create() {
    const stream::NewTopic topic{"shop.carts", 1};
    must(client.create_topics({&topic, 1}));
  }
  void send(std::string_view value, std::string_view key = "k") { produce("shop.carts", key, value); }
};

TEST_F(PlainTopic, RulesAndTemplatesReadTheRecordsFields) {
  create();
  send(R"({"total": 1000, "userId": "before the sink"})");
  options.filter.where = must(rules::Rule::parse("total > 100.10 AND coupon IS NULL OR cart -> 0 ->> 'sku' = 'gift'"));
  webhook().body = must(rules::Template::parse(R"({"user": {{ userid }}, "total": {{ total }}, "cart": {{ cart }}})"));
  const auto hook = start();
  send(R"({"total": 100.100000000000000001, "userId": "a\"b"})");
  send(R"({"total": 100.1, "userId": "too little"})");
  send(R"({"total": 500, "coupon": 5, "userId": "coupon"})");
  send(R"([1, 2])");
  send(R"({"userId": 7, "cart": [{"sku": "gift"}]})");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(), ElementsAre(R"({"user": "a\"b", "total": 100.100000000000000001, "cart": null})",
                                               R"({"user": 7, "total": null, "cart": [{"sku":"gift"}]})"));
  EXPECT_THAT(endpoint.requests()[0].header("webhook-id"), testing::MatchesRegex("shop_carts-0-1-[0-9]{13}"));
}

TEST_F(PlainTopic, ARecordThatIsNotJsonIsAFailedDelivery) {
  auto hook = start("one");
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  create();
  send("{\xff");
  send(R"({"behind": "it"})");
  send("", "");
  send(R"({ "no": "key" })", "");
  ASSERT_TRUE(accepts(1));
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("of topic shop.carts: not valid JSON"));
  hook.reset();
  options.dead_letter_after = std::chrono::hours(1);
  hook = start("one");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(), ElementsAre(R"({ "no": "key" })", R"({"behind": "it"})"));
  const hook::HookAdmin::DeadLetterList letters = must(hook_admin()->list_dead(10));
  ASSERT_EQ(letters.total, 2);
  EXPECT_EQ(letters.oldest[0]["value_base64"].text(), "e/8=");
}

}  // namespace
}  // namespace sinks
