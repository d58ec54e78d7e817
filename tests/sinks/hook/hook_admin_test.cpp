#include "stream/control_records.h"
#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using base::WorkerState;
using support::eventually;
using support::must;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Dead letters, replays and gaps, on a table of one partition.
class HookAdminTest : public HookTest {
 protected:
  HookAdminTest() {
    schemas::TableSchema table = shop::products();
    table.partitions = 1;
    publish(table);
  }

  void write_gap(const std::string& id, const std::string& table) {
    must(stream::write_gap(client, "shop", id,
                           {{{"public", table}}, 1'700'000'000'000, 1'700'000'060'000, "the slot was lost"}));
  }
  void expire_before(int64_t offset) {
    flush();
    must(client.delete_records_before({"shop.public.products", 0}, offset));
  }
  /// A time after every event so far, and not after any to come.
  int64_t next_millisecond() {
    flush();
    const int64_t next = base::unix_ms() + 1;
    EXPECT_TRUE(eventually([&] { return base::unix_ms() >= next; }));
    return next;
  }
};

TEST_F(HookAdminTest, ADeadLetterHasTheEventItsAttemptsAndTheLastResponseButNoSecret) {
  options.dead_letter_after = base::Millis(300);
  webhook().body = must(rules::Template::parse(R"({"token": "private-token", "after": {"name": {{ name }}}})"));
  refuse_bodies_with("poison");
  const auto hook = start();
  insert({"1", "poison", "0"});
  insert({"1", "next", "0"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("next"));
  EXPECT_TRUE(hook->reaches(WorkerState::kStreaming));

  const auto stream = must(client.read({{{"_waltide.store.hook.dead", 0}, 0}}));
  const stream::Message record = must(stream->next(base::Seconds(30)));
  ASSERT_TRUE(record);
  const base::Json letter = json(record.value());
  EXPECT_EQ(record.key(), R"({"id":1})");
  EXPECT_EQ(letter["format"].integer(), 1);
  EXPECT_EQ(letter["event"]["after"]["name"].text(), "poison");
  EXPECT_EQ(letter["attempts"].unsigned_integer(), endpoint.request_count() - 1);
  EXPECT_EQ(letter["response"].dump(), R"({"status":400,"body":"? no *************"})");
  EXPECT_THAT(letter.dump(), Not(HasSubstr("private")));
}

TEST_F(HookAdminTest, TwoOperatorsWhoDropLettersAtOnceUndoNothing) {
  options.dead_letter_after = base::Millis(0);
  refuse_bodies_with("poison");
  const auto hook = start();
  for (const char* stock : {"0", "1", "2"}) insert({"1", "poison", stock});
  ASSERT_TRUE(caught_up());
  const auto first = hook_admin();
  const auto second = hook_admin();
  const std::vector<base::Json> letters = must(first->list_dead(10)).oldest;
  EXPECT_EQ(must(first->drop_dead({letters.at(1)["id"].text()})), 1);
  EXPECT_EQ(must(second->drop_dead({letters.at(2)["id"].text()})), 1);
  EXPECT_EQ(must(hook_admin()->list_dead(10)).total, 1);
}

TEST_F(HookAdminTest, DeadLettersAreRetriedAndDroppedOneByOneOrAll) {
  options.dead_letter_after = base::Millis(0);
  refuse_bodies_with("poison");
  const auto hook = start();
  for (const char* stock : {"0", "1", "2"}) insert({"1", "poison", stock});
  ASSERT_TRUE(caught_up());
  const auto ids = [&] {
    Texts found;
    for (const base::Json& letter : must(hook_admin()->list_dead(10)).oldest) found.push_back(letter["id"].text());
    return found;
  };
  const Texts dead = ids();
  ASSERT_EQ(dead.size(), 3U);
  EXPECT_THAT(support::error_of(hook_admin()->drop_dead({dead[0], "nope"})), HasSubstr("no dead letter nope"));
  EXPECT_EQ(must(hook_admin()->drop_dead({dead[1]})), 1);
  EXPECT_THAT(ids(), ElementsAre(dead[0], dead[2]));

  EXPECT_EQ(must(hook_admin()->retry_dead({dead[2]})), 1);
  ASSERT_TRUE(eventually([&] { return ids() == Texts{dead[0], dead[2]}; }));
  EXPECT_EQ(must(hook_admin()->list_dead(10)).oldest[1]["attempts"].integer(), 2);

  endpoint.answer(200);
  EXPECT_EQ(must(hook_admin()->retry_dead({})), 2);
  ASSERT_TRUE(accepts(2));
  EXPECT_THAT(endpoint.accepted(), ElementsAre(endpoint.requests()[0].body, endpoint.requests()[2].body));
  EXPECT_EQ(endpoint.requests().back().header("webhook-id"), dead[2]);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(HookAdminTest, AReplayCountsWhatPassesTheFilterAndRewindsTheLiveSinkOnce) {
  options.filter.where = must(rules::Rule::parse("stock < 10"));
  insert({"1", "before the sink", "0"});
  auto hook = start("one");
  insert({"1", "early", "0"});
  const int64_t since_ms = next_millisecond();
  insert({"1", "late", "0"});
  insert({"1", "filtered", "50"});
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(must(hook_admin()->count_replay(since_ms)).events, 1);
  EXPECT_EQ(must(hook_admin()->count_replay(0)).events, 3);
  must(hook_admin()->replay(since_ms));
  ASSERT_TRUE(accepts(3));
  hook.reset();
  hook = start("one");
  insert({"1", "last", "0"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("early", "late", "late", "last"));
  EXPECT_EQ(endpoint.accepted()[1], endpoint.accepted()[2]);
}

TEST_F(HookAdminTest, AReplayNeverMovesASinkForward) {
  must(establish_start(client, spec, {}));
  insert({"1", "waiting", "0"});
  const int64_t since_ms = next_millisecond();
  insert({"1", "also waiting", "0"});
  flush();
  EXPECT_EQ(must(hook_admin()->count_replay(since_ms)).events, 0);
  must(hook_admin()->replay(since_ms));
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("waiting", "also waiting"));
}

TEST_F(HookAdminTest, ASourcesGapConcernsTheHooksThatReadItsTablesAtTheTime) {
  spec.from = {{"shop", "public.products"}};
  write_gap("before the sink", "products");
  must(establish_start(client, spec, {}));
  write_gap("before it read that table", "orders");
  spec.from = {{"shop"}};
  auto hook = start("one");
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  EXPECT_EQ(hook->error(), "");

  write_gap("ours", "products");
  insert({"1", "after", "0"});
  ASSERT_TRUE(caught_up());
  hook.reset();
  hook = start("one");
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  EXPECT_THAT(hook->error(),
              HasSubstr("public.products from 2023-11-14T22:13:20Z to 2023-11-14T22:14:20Z (the slot was lost)"));
  EXPECT_EQ(must(hook_admin()->accept_gaps()).size(), 1U);
  EXPECT_TRUE(eventually([&] { return hook->error().empty(); }));
  write_gap("another", "products");
  EXPECT_TRUE(eventually([&] { return hook->status().details_as<hook::HookStatus>()->gaps.size() == 1; }));
}

TEST_F(HookAdminTest, OnGapStopSendsNothingThatFollowsAGapUntilItIsAccepted) {
  options.stop_on_gap = true;
  const auto hook = start("one");
  for (size_t round = 0; round < 3; ++round) {
    ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
    write_gap(std::to_string(round), "products");
    insert({"1", "after", "0"});
    flush();
    ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
    EXPECT_THAT(hook->error(), HasSubstr("waltide resume hook --accept-gap"));
    EXPECT_EQ(lag(), 1);
    EXPECT_EQ(endpoint.request_count(), round);
    must(hook_admin()->accept_gaps());
    ASSERT_TRUE(caught_up());
  }
  EXPECT_EQ(endpoint.request_count(), 3U);
}

TEST_F(HookAdminTest, ASinkThatRetentionOvertookReportsTheGapAndGoesOn) {
  must(establish_start(client, spec, {}));
  insert({"1", "expired", "0"});
  insert({"2", "kept", "0"});
  expire_before(1);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("kept"));
  EXPECT_THAT(hook->error(), AllOf(HasSubstr("events of public.products from 2"), HasSubstr("retention removed them")));
  must(hook_admin()->accept_gaps());
  EXPECT_TRUE(eventually([&] { return hook->error().empty(); }));
}

TEST_F(HookAdminTest, AGapCanBeAcceptedBeforeAWorkerHasMetIt) {
  options.stop_on_gap = true;
  must(establish_start(client, spec, {}));
  insert({"1", "expired", "0"});
  insert({"2", "kept", "0"});
  expire_before(1);
  EXPECT_EQ(must(hook_admin()->accept_gaps()).size(), 1U);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("kept"));
  EXPECT_EQ(hook->error(), "");
}

TEST_F(HookAdminTest, ARunningSinkThatIsOvertakenFirstDeliversWhatItHolds) {
  endpoint.answer(503);
  options.max_backoff = base::Millis(50);
  const auto hook = start("one");
  // The sink stops reading after 16 MB.
  const std::string large(1 << 20, 'x');
  for (int stock = 0; stock < 30; ++stock) insert({"1", large, std::to_string(stock)});
  flush();
  const stream::TopicPartition partition{"shop.public.products", 0};
  ASSERT_TRUE(eventually([&] {
    return must(hook::Progress::resume(must(client.committed(spec.group()))[partition])).clearance().read_to == 16;
  }));
  expire_before(29);
  endpoint.answer(200);
  ASSERT_TRUE(caught_up());
  const Texts stocks = accepted("stock");
  ASSERT_THAT(stocks, testing::SizeIs(17));
  EXPECT_EQ(stocks[15], "15");
  EXPECT_EQ(stocks[16], "29");
  EXPECT_THAT(hook->error(), HasSubstr("retention removed them"));
}

}  // namespace
}  // namespace sinks
