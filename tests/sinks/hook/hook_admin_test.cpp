#include <future>

#include "sinks/hook/state/dead_letters.h"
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
  /// Runs a hook, and has it set aside an insert for each of these keys.
  std::unique_ptr<RunningHook> start_with_letters(std::initializer_list<const char*> keys) {
    options.dead_letter_after = base::Millis(0);
    refuse_bodies_with("poison");
    auto hook = start();
    for (const char* key : keys) {
      insert({key, "poison", "0"});
      EXPECT_TRUE(caught_up());
    }
    return hook;
  }
  Texts listed(std::string_view member, std::string_view filter = "", size_t skip = 0, size_t limit = 100) {
    Texts found;
    for (const base::Json& letter : must(hook_admin()->list_dead(limit, hook::LetterFilter(filter), skip)).oldest)
      found.push_back(letter[member].text());
    return found;
  }
  Texts gap_ids() {
    Texts ids;
    for (const hook::Gap& gap : must(hook_admin()->gaps())) ids.push_back(gap.id());
    return ids;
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
  EXPECT_EQ(letter["response"].dump(), R"({"status":400,"body":"� no *************"})");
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
  EXPECT_EQ(must(first->drop_dead({.ids = {letters.at(1)["id"].text()}})).count, 1);
  EXPECT_EQ(must(second->drop_dead({.ids = {letters.at(2)["id"].text()}})).count, 1);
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
  EXPECT_THAT(support::error_of(hook_admin()->drop_dead({.ids = {dead[0], "nope"}})), HasSubstr("no dead letter nope"));
  EXPECT_EQ(must(hook_admin()->drop_dead({.ids = {dead[1]}})).count, 1);
  EXPECT_THAT(ids(), ElementsAre(dead[0], dead[2]));

  EXPECT_EQ(must(hook_admin()->retry_dead({.ids = {dead[2]}})).count, 1);
  ASSERT_TRUE(eventually([&] { return ids() == Texts{dead[0], dead[2]}; }));
  EXPECT_EQ(must(hook_admin()->list_dead(10)).oldest[1]["attempts"].integer(), 2);

  endpoint.answer(200);
  EXPECT_EQ(must(hook_admin()->retry_dead({})).count, 2);
  ASSERT_TRUE(accepts(2));
  EXPECT_THAT(endpoint.accepted(), ElementsAre(endpoint.requests()[0].body, endpoint.requests()[2].body));
  EXPECT_EQ(endpoint.requests().back().header("webhook-id"), dead[2]);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST(DeadLetterReply, KeepsItsTextAndMarksWhatIsNotUtf8) {
  EXPECT_EQ(hook::sanitized_reply("Zoë: 日本語 🙂", {}), "Zoë: 日本語 🙂");
  EXPECT_EQ(hook::sanitized_reply("caf\xE9, cut \xE6\x97", {}), "caf\uFFFD, cut \uFFFD\uFFFD");
  const std::string secrets[] = {"pässwörd-1"};
  EXPECT_EQ(hook::sanitized_reply("é pässwörd-1 é", secrets), "é ************ é");
}

TEST(LetterSummary, ReadsEitherFormatAndPlainRecords) {
  const auto summary = [](std::string_view letter, std::string_view key) {
    const hook::LetterSummary made = hook::LetterSummary::of(0, must(base::Json::parse(letter)), key);
    return std::vector{made.table, made.operation, made.key};
  };
  EXPECT_THAT(summary(R"({"event": {"op": "r", "source": {"schema": "a", "table": "b"}}})",
                      R"({"t":"é","id":9007199254740993})"),
              ElementsAre("a.b", "copy", "t=é, id=9007199254740993"));
  EXPECT_THAT(summary(R"({"event": {"schema": {}, "payload": {"op": "d", "source": {"schema": "a", "table": "b"}}}})",
                      R"({"schema":{},"payload":{"id":1}})"),
              ElementsAre("a.b", "delete", "id=1"));
  EXPECT_THAT(summary(R"({"value": "{\"op\": \"d\"}"})", R"({"id":1})"), ElementsAre("", "", R"({"id":1})"));
  EXPECT_THAT(summary(R"({"value": ""})", "\xFF*"), ElementsAre("", "", "0xff2a"));
}

TEST_F(HookAdminTest, LettersAreFilteredByWhatTheirRowsShowAndPaged) {
  const auto hook = start_with_letters({"71", "72", "83"});
  update({"72", "poison", "0"}, {"72", "poison", "1"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(listed("key", "INSERT products 400"), ElementsAre("id=71", "id=72", "id=83"));
  EXPECT_THAT(listed("operation", "id=72"), ElementsAre("insert", "update"));
  for (const char* part : {"id=7", "d=72", "7", "40"}) EXPECT_THAT(listed("key", part), IsEmpty()) << part;
  EXPECT_THAT(listed("number", listed("id")[2]), ElementsAre("2"));
  EXPECT_THAT(listed("key", "000"), IsEmpty()) << "every id has those digits";
  EXPECT_THAT(listed("key", "insert", 1, 1), ElementsAre("id=72"));
  EXPECT_THAT(listed("number", "", 3), ElementsAre("3"));
  const auto page = must(hook_admin()->list_dead(0, hook::LetterFilter("id=7*")));
  EXPECT_THAT((std::vector{page.total, page.matching, page.below}), ElementsAre(4, 3, 4));
}

TEST_F(HookAdminTest, AnActionIsForJustTheLettersThatWereCounted) {
  const auto hook = start_with_letters({"71", "72", "83"});
  const hook::LetterFilter filter("id=7*");
  const auto shown = must(hook_admin()->list_dead(0, filter));
  insert({"74", "poison", "0"});
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(must(hook_admin()->drop_dead({.numbers = {1}})).named.at(0).key, "id=72");

  EXPECT_THAT(
      support::error_of(hook_admin()->drop_dead({.filter = filter, .below = shown.below, .count = shown.matching})),
      HasSubstr("nothing was done, since sink hook has 1 of those dead letters now, and not 2"));
  EXPECT_THAT(support::error_of(hook_admin()->retry_dead({.numbers = {0, 1}})), HasSubstr("no dead letter number 1"));
  EXPECT_THAT(listed("number"), ElementsAre("0", "2", "3"));
  EXPECT_EQ(must(hook_admin()->drop_dead({.filter = filter, .below = shown.below, .count = 1})).count, 1);
  EXPECT_THAT(listed("key"), ElementsAre("id=83", "id=74"));
}

TEST_F(HookAdminTest, ManyLettersThatAreDroppedBehindAnotherTakeFewControlRecords) {
  must(hook::create_dead_letter_topics(client, spec));
  hook::Journal letters(client, hook::dead_letter_topic(spec));
  for (int number = 0; number < 5000; ++number)
    must(letters.append(number % 2 == 0 ? "even" : "odd", fmt::format(R"({{"format": 1, "id": "{}"}})", number)));
  must(letters.flush());
  const auto control = [&] { return must(stream::ControlLog::open(client)); };
  EXPECT_EQ(must(hook_admin()->drop_dead({.filter = hook::LetterFilter("odd")})).count, 2500);
  EXPECT_EQ(must(hook::count_dead(client, control(), spec)), 2500);
  EXPECT_THAT(listed("number", "", 2498), ElementsAre("4996", "4998"));
  EXPECT_EQ(control().with_prefix("settled/").size(), 3U);

  EXPECT_EQ(must(hook_admin()->drop_dead({.below = 3000})).count, 1500);
  EXPECT_EQ(must(hook::count_dead(client, control(), spec)), 1000);
  EXPECT_THAT(listed("key", "odd"), IsEmpty());
  EXPECT_EQ(control().find("settled/store.hook/1")->body.dump(), "{}");
}

TEST_F(HookAdminTest, AnEventThatIsListedTwiceHasTwoLettersAndOneRetrySendsItOnce) {
  const auto hook = start_with_letters({"1", "2"});
  must(hook_admin()->replay(0));
  ASSERT_TRUE(eventually([&] { return listed("id").size() == 4; }));
  const Texts ids = listed("id");
  endpoint.answer(200);
  EXPECT_EQ(must(hook_admin()->retry_dead({.numbers = {0}})).count, 1);
  EXPECT_EQ(std::ranges::count(listed("id"), ids[0]), 1);

  const auto both = must(hook_admin()->retry_dead({.ids = {ids[1]}}));
  EXPECT_EQ(both.count, 2);
  EXPECT_EQ(both.events, 1);
  EXPECT_EQ(must(client.offset_at({hook::retry_topic(spec), 0}, stream::kLatest)), 2);
  ASSERT_TRUE(accepts(2));
  EXPECT_THAT(accepted("id"), testing::UnorderedElementsAre("1", "2"));
}

TEST_F(HookAdminTest, OfOperatorsWhoRetryOneLetterAtOnceOnlyOneSendsIt) {
  const auto hook = start_with_letters({"1", "2", "3"});
  endpoint.answer(200);
  // The first stays in the topic behind another letter, and the second is removed from it.
  for (const int64_t number : {1, 0}) {
    std::array<std::unique_ptr<hook::HookAdmin>, 4> operators;
    std::ranges::generate(operators, [&] { return hook_admin(); });
    std::vector<std::future<bool>> retried;
    retried.reserve(operators.size());
    for (const auto& each : operators) {
      retried.push_back(
          std::async(std::launch::async, [&] { return each->retry_dead({.numbers = {number}}).has_value(); }));
    }
    EXPECT_EQ(std::ranges::count_if(retried, [](auto& outcome) { return outcome.get(); }), 1);
  }
  EXPECT_EQ(must(client.offset_at({hook::retry_topic(spec), 0}, stream::kLatest)), 2);
  EXPECT_THAT(listed("key"), ElementsAre("id=3"));
}

TEST_F(HookAdminTest, TheLockOfAnOperatorWhoseNodeDiedHoldsUntilItExpires) {
  const auto hook = start_with_letters({"1"});
  const int64_t until_ms = base::unix_ms() + 500;
  const base::Json::Member held[] = {{"settling/store.hook/dead", base::Json::object({{"until_ms", until_ms}})}};
  must(stream::write_control_records(client, held));
  EXPECT_EQ(must(hook_admin()->drop_dead({})).count, 1);
  EXPECT_GE(base::unix_ms(), until_ms);
}

TEST_F(HookAdminTest, LettersOutliveTheSettingAndCanBeDroppedButNotRetried) {
  start_with_letters({"1"}).reset();
  options.dead_letter_after.reset();
  EXPECT_THAT(support::error_of(hook_admin()->retry_dead({})), HasSubstr("no longer has `dead_letter`"));
  EXPECT_THAT(listed("key"), ElementsAre("id=1"));
  EXPECT_EQ(must(hook_admin()->drop_dead({})).count, 1);
}

TEST_F(HookAdminTest, RetriesThatAreQueuedOutliveTheSetting) {
  start_with_letters({"1"}).reset();
  EXPECT_EQ(must(hook_admin()->retry_dead({})).count, 1);
  options.dead_letter_after.reset();
  endpoint.answer(200);
  const auto hook = start();
  ASSERT_TRUE(accepts(1));
  EXPECT_THAT(accepted("id"), ElementsAre("1"));
}

TEST_F(HookAdminTest, AcceptingAGapByItsIdLeavesOthersOpenAndIsRefusedOnceItHasGrown) {
  must(establish_start(client, spec, {}));
  write_gap("first", "products");
  const std::string first = gap_ids().at(0);
  write_gap("second", "products");
  const std::string second = gap_ids().at(1);
  EXPECT_THAT(gap_ids(), ElementsAre(first, second));
  write_gap("second", "products");
  EXPECT_THAT(support::error_of(hook_admin()->accept_gaps({first, second})), HasSubstr("nothing was accepted"));
  const std::string grown = gap_ids().at(1);
  EXPECT_NE(grown, second);
  write_gap("third", "products");

  const auto one = hook_admin();
  const auto other = hook_admin();
  EXPECT_EQ(must(one->accept_gaps({gap_ids().at(2)})).size(), 1U);
  EXPECT_EQ(must(other->accept_gaps({first})).size(), 1U);
  EXPECT_THAT(gap_ids(), ElementsAre(grown));
  EXPECT_THAT(support::error_of(hook_admin()->accept_gaps({first})), HasSubstr("no open gap '" + first));
}

TEST_F(HookAdminTest, ALossToRetentionIsAcceptedOnlyAsFarAsItWasShown) {
  must(establish_start(client, spec, {}));
  for (const char* name : {"shown", "shown later", "never shown", "kept"}) insert({"1", name, "0"});
  expire_before(1);
  const std::string shown = gap_ids().at(0);
  expire_before(2);
  EXPECT_THAT(support::error_of(hook_admin()->accept_gaps({shown})), HasSubstr("nothing was accepted"));
  must(hook_admin()->accept_gaps({gap_ids().at(0)}));
  EXPECT_THAT(gap_ids(), IsEmpty());
  expire_before(3);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(hook::open_gap_statuses(must(stream::ControlLog::open(client)), spec, nullptr).size(), 1U);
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
    EXPECT_THAT(hook->error(), HasSubstr("waltide gap accept store.hook "));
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
