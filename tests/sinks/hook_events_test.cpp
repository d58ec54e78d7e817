#include "tests/sinks/hook_fixture.h"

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
  options.filter.becomes = must(Rule::parse("stock < 10"));
  options.target =
      SlackTarget{endpoint.url(), must(Template::parse("{{ name }} is down to {{stock}} (was {{old.stock}})"))};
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
  for (schemas::Stamp truncate = stamp(Op::kTruncate); truncate.position.sub < 3; ++truncate.position.sub) {
    write(truncate, {}, {});
  }
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), UnorderedElementsAre("first", "second", ""));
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
  options.filter = {.ops = {Op::kUpdate, Op::kDelete}, .where = must(Rule::parse("old.id = 1"))};
  const auto hook = start();
  schemas::Stamp half = stamp(Op::kDelete);
  half.key_change = true;
  write(half, {"1", "Mug", "5"}, {});
  half.op = Op::kInsert;
  ++half.position.sub;
  write(half, {}, {"2", "Mug", "5"}, {"1", "Mug", "5"});
  ASSERT_TRUE(caught_up());
  ASSERT_EQ(endpoint.request_count(), 1U);
  const base::Json event = json(endpoint.accepted()[0]);
  EXPECT_EQ(event["op"].text(), "u");
  EXPECT_EQ(event["before"].dump(), R"({"id":1,"name":"Mug","stock":5})");
  EXPECT_EQ(event["after"]["id"].integer(), 2);
}

TEST_F(HookEvents, InitialCoversCopiedRowsAndAnUnknownOldRowIsMarked) {
  publish(shop::products());
  options.filter = {.becomes = must(Rule::parse("stock < 10")), .initial = true};
  const auto hook = start();
  write(stamp(Op::kRead), {}, {"1", "low", "3"});
  write(stamp(Op::kRead), {}, {"2", "high", "30"});
  update({"1", shop::kUnknown, shop::kUnknown}, {"1", "lower", "2"});
  ASSERT_TRUE(caught_up());
  ASSERT_THAT(accepted("name"), ElementsAre("low", "lower"));
  EXPECT_FALSE(json(endpoint.accepted()[0]).has("old_unknown"));
  EXPECT_TRUE(json(endpoint.accepted()[1])["old_unknown"].boolean());
}

TEST_F(HookEvents, ANewSinkStartsWhereItWasFirstEstablished) {
  publish(shop::products());
  insert({"1", "old", "0"});
  flush();
  must(establish_start(cluster, spec, false));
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
  must(admin.delete_records_before({table.topic, 0}, 1));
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
  options.filter.where = must(Rule::parse("stock < 10"));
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

TEST_F(HookEvents, AnUndecidedRuleStopsTheSinkUntilItsSettingsChange) {
  schemas::TableSchema table = shop::products();
  table.has_old_rows = false;
  publish(table);
  options.filter = {.ops = {Op::kUpdate}, .where = must(Rule::parse("name LIKE 'M%'"))};
  auto hook = start();
  update({"1", shop::kUnknown, shop::kUnknown}, {"1", shop::kUnknown, "4"});
  flush();
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("does not hold column name"));
  EXPECT_THAT(hook->error(), HasSubstr("REPLICA IDENTITY FULL"));
  hook.reset();
  EXPECT_EQ(endpoint.request_count(), 0U);
  options.filter.where.reset();
  hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("stock"), ElementsAre("4"));
}

TEST_F(HookEvents, AGapInTheLogIsAFailure) {
  schemas::TableSchema table = shop::products();
  table.partitions = 1;
  publish(table);
  must(establish_start(cluster, spec, false));
  insert({"1", "expired", "0"});
  insert({"2", "kept", "0"});
  flush();
  must(admin.delete_records_before({table.topic, 0}, 1));
  const auto hook = start();
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("would skip events. Fix: "));
  EXPECT_EQ(endpoint.request_count(), 0U);
  EXPECT_EQ(lag(), 2);
}

}  // namespace
}  // namespace sinks
