#include "sinks/hook/render/validation.h"
#include "stream/marks.h"
#include "stream/topics.h"
#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using schemas::Op;
using stream::Mark;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

/// The test writes each record and mark, to make the logs that crashes leave.
class TransactionLog : public HookTest {
 protected:
  TransactionLog() {
    options.per_transaction = true;
    commit_ms = base::unix_ms();
    publish(shop::products());
  }

  /// Inserts rows `first` to `last` in the transaction at `lsn`. A row's id is its ordinal.
  void add(uint64_t lsn, int first, int last) {
    for (int id = first; id <= last; ++id) {
      write({{generation, schemas::Lsn(lsn), static_cast<uint64_t>(id)}, epoch, 1, Op::kInsert}, {},
            {std::to_string(id), "Mug", "1"});
    }
  }

  stream::Offsets ends() {
    flush();
    return must(client.offsets_at(
        {{{kTopic, 0}, stream::kLatest}, {{kTopic, 1}, stream::kLatest}, {{kTopic, 2}, stream::kLatest}}));
  }

  void mark(uint64_t lsn, Mark::Kind kind = Mark::Kind::kCommit) {
    Mark written{.kind = kind, .epoch = epoch, .lsn = schemas::Lsn(lsn)};
    if (kind == Mark::Kind::kCommit) written.origin = {.database = "shop", .generation = generation};
    for (const auto& [partition, end] : ends()) written.tables[kTopic].ends.push_back(end);
    produce(stream::marks_topic("shop"), "", stream::encode_mark(written));
  }

  void replace_source() {
    epoch = schemas::Epoch(epoch.value + 1);
    mark(0, Mark::Kind::kFence);
  }

  /// The ids of the rows in each accepted request.
  Texts transactions() const {
    Texts all;
    for (const std::string& body : endpoint.accepted()) {
      std::string& ids = all.emplace_back();
      for (const base::Json transaction = json(body); const base::Json& event : transaction["events"].items())
        ids += (ids.empty() ? "" : " ") + event["after"]["id"].text();
    }
    return all;
  }

  static constexpr const char* kTopic = "shop.public.products";
  uint32_t generation = 1;
  schemas::Epoch epoch{0};
};

TEST_F(TransactionLog, OnlyWhatAMarkCoversIsSentAndWhatAReplacedSourceWroteIsNot) {
  const auto hook = start();
  add(10, 1, 3);
  mark(12);
  add(20, 4, 5);
  ASSERT_TRUE(accepts(1));
  replace_source();
  const schemas::Epoch successor = std::exchange(epoch, schemas::Epoch(0));
  add(20, 6, 7);
  add(30, 8, 9);
  epoch = successor;
  add(20, 6, 7);
  mark(22);
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(transactions(), ElementsAre("1 2 3", "4 5 6 7"));
  add(30, 8, 12);
  mark(32);
  ASSERT_TRUE(caught_up());
  const Texts first = endpoint.accepted();
  EXPECT_THAT(transactions(), ElementsAre("1 2 3", "4 5 6 7", "8 9 10 11 12"));

  EXPECT_EQ(must(hook_admin()->count_replay(0)).events, 12);
  must(hook_admin()->replay(0));
  ASSERT_TRUE(accepts(6));
  const Texts all = endpoint.accepted();
  EXPECT_EQ(Texts(all.begin() + 3, all.end()), first);
}

TEST_F(TransactionLog, ATransactionThatALostSlotHasCutShortIsNotSent) {
  const auto hook = start();
  add(10, 1, 2);
  mark(12);
  add(20, 3, 4);
  ++generation;
  replace_source();
  add(6, 5, 6);
  mark(8);
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(transactions(), ElementsAre("1 2", "5 6"));
}

TEST_F(TransactionLog, AStartInsideATransactionSendsItWhole) {
  add(10, 1, 2);
  mark(12);
  add(14, 3, 3);
  add(20, 4, 8);
  const auto hook = start();
  add(20, 9, 9);
  mark(22);
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(transactions(), ElementsAre("4 5 6 7 8 9"));
}

TEST_F(TransactionLog, WhatRetentionHasCutIsAGapAndIsNotSent) {
  options.stop_on_gap = true;
  mark(2);
  start().reset();
  add(10, 1, 9);
  mark(12);
  must(client.delete_records_before({kTopic, 0}, ends().at({kTopic, 0})));
  add(20, 10, 15);
  mark(22);
  const auto hook = start();
  ASSERT_TRUE(hook->reaches(base::WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("retention removed them"));
  EXPECT_EQ(endpoint.request_count(), 0);
  must(hook_admin()->accept_gaps());
  ASSERT_TRUE(accepts(1) && caught_up());
  EXPECT_THAT(transactions(), ElementsAre("10 11 12 13 14 15"));
}

TEST_F(TransactionLog, AHookFarBehindFindsItsMark) {
  mark(2);
  start().reset();
  add(10, 1, 3);
  mark(12);
  add(20, 4, 5);
  ++generation;
  replace_source();
  mark(4);
  const std::string idle = stream::encode_mark({.epoch = epoch, .lsn = schemas::Lsn(4)});
  must(client.append(stream::marks_topic("shop"), std::vector<schemas::Record>(3000, {.value = idle})));
  add(6, 6, 7);
  mark(8);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(transactions(), ElementsAre("1 2 3", "6 7"));
}

TEST_F(TransactionLog, AFailingOneHoldsBackTheRestUntilItIsADeadLetterWhichCanBeRetried) {
  options.dead_letter_after = base::Millis(300);
  options.workers = 2;
  webhook().url = endpoint.url("/{{ id }}");
  refuse_bodies_with(R"("id":2,)");
  const auto hook = start();
  add(10, 1, 3);
  add(20, 4, 5);
  mark(22);
  ASSERT_TRUE(caught_up());
  const std::vector<support::Endpoint::Request> requests = endpoint.requests();
  ASSERT_GE(requests.size(), 3);
  EXPECT_EQ(requests.back().path, "/4");
  EXPECT_THAT(transactions(), ElementsAre("4 5"));
  const base::Json letter = must(hook_admin()->list_dead(10)).oldest.at(0);
  EXPECT_EQ(letter["id"].text(), requests[0].header("webhook-id"));
  EXPECT_EQ(letter["transaction"]["events"].integer(), 3);

  endpoint.answer(200);
  must(hook_admin()->retry_dead({}));
  ASSERT_TRUE(accepts(2));
  EXPECT_EQ(endpoint.requests().back().path, "/1");
  EXPECT_EQ(endpoint.requests().back().body, requests[0].body);
  EXPECT_EQ(endpoint.requests().back().header("webhook-id"), letter["id"].text());
}

TEST_F(TransactionLog, ALetterIsNotRetriedAsOneOfItsEvents) {
  options.dead_letter_after = base::Millis(0);
  endpoint.answer(400);
  auto hook = start();
  add(10, 1, 3);
  mark(12);
  ASSERT_TRUE(caught_up());
  hook.reset();
  endpoint.answer(200);
  options.per_transaction = false;
  must(hook_admin()->retry_dead({}));
  hook = start();
  ASSERT_TRUE(support::eventually([&] { return must(hook_admin()->list_dead(1)).total == 1; }));
  const base::Json letter = must(hook_admin()->list_dead(1)).oldest.at(0);
  EXPECT_THAT(letter["error"].text(), HasSubstr("holds a transaction"));
  EXPECT_EQ(letter["transaction"]["events"].integer(), 3);
  EXPECT_TRUE(endpoint.accepted().empty());
}

TEST_F(TransactionLog, ALetterWhoseRuleHadFailedIsSentOnlyIfItMatchesNow) {
  options.dead_letter_after = base::Millis(0);
  options.filter.where = must(rules::Rule::parse("id / 0 = 1"));
  auto hook = start();
  add(10, 1, 2);
  add(20, 3, 4);
  mark(22);
  ASSERT_TRUE(caught_up());
  hook.reset();
  options.filter.where = must(rules::Rule::parse("id = 3"));
  EXPECT_EQ(must(hook_admin()->retry_dead({})).events, 2);
  hook = start();
  ASSERT_TRUE(accepts(1) && support::eventually([&] { return must(hook_admin()->list_dead(1)).total == 1; }));
  EXPECT_THAT(must(hook_admin()->list_dead(1)).oldest.at(0)["error"].text(), HasSubstr("does not match now"));
  EXPECT_THAT(transactions(), ElementsAre("3 4"));
}

TEST_F(TransactionLog, TheWorkerThatStoodByGoesOnWhereTheOtherStopped) {
  auto first = start();
  add(10, 1, 2);
  mark(12);
  ASSERT_TRUE(caught_up());
  auto second = start();
  ASSERT_TRUE(second->reaches(base::WorkerState::kStreaming));
  add(20, 3, 4);
  mark(22);
  ASSERT_TRUE(caught_up());
  (second->status().events > 0 ? second : first).reset();
  add(30, 5, 6);
  mark(32);
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(transactions(), ElementsAre("1 2", "3 4", "5 6"));
}

TEST_F(TransactionLog, ATemplateWithoutTheEventsIsSentOnceForAllParts) {
  webhook().body = must(rules::Template::parse(R"({"first": {{ id }}})"));
  options.filter.where = must(rules::Rule::parse("id > 7000"));
  const auto hook = start();
  add(10, 1, 8000);
  mark(12);
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(endpoint.accepted(), ElementsAre(R"({"first": 7001})"));
}

TEST(TransactionSettings, ThoseThatCannotWorkAreRefused) {
  HookOptions options{.target = WebhookTarget{"http://127.0.0.1:1/"}};
  options.target.get_if<WebhookTarget>()->body = must(rules::Template::parse("{{ event.transaction }}"));
  EXPECT_THAT(support::error_of(validate(options)), HasSubstr("add `per: transaction`"));
  options.per_transaction = true;
  EXPECT_TRUE(validate(options));
  EXPECT_THAT(support::error_of(validate_for_topics(options)), HasSubstr("in no transaction"));
  EXPECT_THAT(support::error_of(validate({.target = SlackTarget{"http://127.0.0.1:1/"}, .per_transaction = true})),
              HasSubstr("add `text`"));
  options.cooldown = base::Seconds(1);
  EXPECT_THAT(support::error_of(validate(options)), HasSubstr("cooldown silences a row"));
  options.filter.where = must(rules::Rule::parse("event.transaction IS NULL"));
  EXPECT_THAT(support::error_of(validate(options)), HasSubstr("one change at a time"));
}

}  // namespace
}  // namespace sinks
