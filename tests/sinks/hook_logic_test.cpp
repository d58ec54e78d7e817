#include <gmock/gmock.h>

#include "sinks/hook/outbox.h"
#include "sinks/hook/progress.h"
#include "sinks/slack/slack.h"
#include "sinks/webhook/signature.h"
#include "tests/support/expect.h"

namespace sinks::hook {
namespace {

using base::Millis;
using base::Seconds;
using support::must;
using testing::ElementsAre;
using testing::IsEmpty;

/// An outbox on a clock that the test moves. A delivery's id is its key, a letter, and then anything.
class OutboxTest : public testing::Test {
 protected:
  void add(std::initializer_list<std::string> ids, int32_t partition = 0) {
    for (const std::string& id : ids) outbox.add({{"topic", partition}, 0, id.substr(0, 1), id});
  }

  std::vector<std::string> start() {
    std::vector<std::string> ids;
    while (const auto attempt = outbox.next(now)) tickets_[ids.emplace_back(attempt->delivery->id)] = attempt->ticket;
    return ids;
  }

  void reply(const std::string& id, int status, std::optional<Seconds> retry_after = {}) {
    const auto setback = setback_of({.status = status, .retry_after = retry_after}, "");
    setback ? outbox.failed(tickets_.at(id), *setback, now) : void(outbox.succeeded(tickets_.at(id)));
  }

  /// Moves on to when the outbox has something to do, and says how long that was.
  Millis wait() {
    const base::Instant then = std::exchange(now, std::max(now, outbox.wake_at().value()));
    return std::chrono::duration_cast<Millis>(now - then);
  }

  base::Instant now = base::Instant() + Seconds(1);
  Outbox outbox{Gate(3, {}), std::nullopt, support::test_seed()};

 private:
  std::map<std::string, Outbox::Ticket> tickets_;
};

TEST_F(OutboxTest, SendsOneEventOfEachKeyUpToTheConcurrency) {
  add({"a1", "a2", "b1", "c1", "d1"});
  EXPECT_THAT(start(), ElementsAre("a1", "b1", "c1"));
  EXPECT_EQ(outbox.wake_at(), std::nullopt);
  reply("b1", 200);
  EXPECT_THAT(start(), ElementsAre("d1"));
  reply("a1", 299);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(OutboxTest, BacksOffAFailingKeyAloneAndUpToThirtySeconds) {
  add({"a1", "a2"});
  Millis full(200);
  for (int attempt = 0; attempt < 80; ++attempt, full = std::min<Millis>(full * 2, Seconds(30))) {
    ASSERT_THAT(start(), ElementsAre("a1"));
    reply("a1", 500);
    EXPECT_THAT(wait(), testing::AllOf(testing::Ge(full / 2), testing::Le(full)));
  }
  add({"b1", "c1"});
  EXPECT_THAT(start(), testing::UnorderedElementsAre("a1", "b1", "c1"));
  reply("b1", 200);
  EXPECT_NE(outbox.error(), nullptr);
  reply("a1", 200);
  EXPECT_EQ(outbox.error(), nullptr);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(OutboxTest, RetryAfterHoldsTheWholeEndpointOnlyIfItIsOverloaded) {
  add({"a1"});
  start();
  reply("a1", 500, Seconds(100));
  add({"b1"});
  EXPECT_THAT(start(), ElementsAre("b1"));
  reply("b1", 429, Seconds(45));
  add({"c1"});
  EXPECT_THAT(start(), IsEmpty());
  EXPECT_EQ(wait(), Seconds(45));
  EXPECT_THAT(start(), ElementsAre("b1", "c1"));
  EXPECT_EQ(wait(), Seconds(55));
  EXPECT_THAT(start(), ElementsAre("a1"));
  reply("a1", 410);
  EXPECT_EQ(outbox.error()->kind, base::ErrorKind::kPermanent);
  EXPECT_EQ(wait(), Seconds(30));
}

TEST_F(OutboxTest, ProbesADeadEndpointGentlyAndRecoversAtOnce) {
  for (char key = 'a'; key <= 'z'; ++key) add({std::string(1, key)});
  size_t requests = 0;
  for (const base::Instant end = now + Seconds(100); now < end; wait()) {
    for (const std::string& id : start()) {
      reply(id, 0);
      ++requests;
    }
  }
  EXPECT_LE(requests, 110U);
  add({"A"});
  ASSERT_THAT(start(), ElementsAre("A"));
  reply("A", 200);
  EXPECT_EQ(start().size(), 3U);
}

TEST_F(OutboxTest, PacesSlackToOneMessageASecond) {
  outbox = Outbox(Gate(16, must(slack::make_target({"https://slack.invalid/"}))->spacing()), std::nullopt, 1);
  add({"a1", "b1"});
  EXPECT_THAT(start(), ElementsAre("a1"));
  reply("a1", 200);
  EXPECT_THAT(start(), IsEmpty());
  EXPECT_EQ(wait(), Seconds(1));
  EXPECT_THAT(start(), ElementsAre("b1"));
}

TEST_F(OutboxTest, GivesUpOnAnEventWhenItsTimeIsUp) {
  outbox = Outbox(Gate(3, {}), Seconds(10), 1);
  add({"a1", "a2"});
  start();
  reply("a1", 500, Seconds(60));
  EXPECT_FALSE(outbox.take_overdue(now));
  EXPECT_EQ(wait(), Seconds(10));
  const Casualty casualty = outbox.take_overdue(now).value();
  EXPECT_EQ(casualty.delivery.id, "a1");
  EXPECT_EQ(casualty.last.reply.status, 500);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(OutboxTest, StartsNothingMoreForAWithdrawnPartition) {
  add({"a1", "a2", "b1", "c1", "d1"});
  add({"e1"}, 1);
  start();
  reply("c1", 500);
  outbox.withdraw(std::vector<base::kafka::TopicPartition>{{"topic", 0}});
  EXPECT_EQ(outbox.stragglers().size(), 2U);
  reply("a1", 200);
  reply("b1", 500);
  now += Seconds(60);
  EXPECT_THAT(outbox.stragglers(), IsEmpty());
  EXPECT_THAT(start(), ElementsAre("e1"));
  EXPECT_EQ(outbox.error(), nullptr);
}

schemas::Position change(int64_t number) { return {1, schemas::Lsn(2 * number + 2)}; }

TEST(Progress, CommitsBelowTheFirstUnfinishedRecordAndRemembersTheRest) {
  Progress progress = must(Progress::resume({10}));
  for (int64_t offset = 10; offset < 17; ++offset) progress.hold(offset, change(offset), 100);
  for (const int64_t offset : {10, 12, 13, 16}) progress.finish(offset);
  EXPECT_EQ(progress.held_bytes(), 300U);
  EXPECT_EQ(progress.commit().offset, 11);
  EXPECT_EQ(progress.commit().metadata, "1 11 " + change(10).text() + " 1 2 2 1");

  Progress resumed = must(Progress::resume(progress.commit()));
  EXPECT_EQ(resumed.commit().metadata, progress.commit().metadata);
  std::vector<int64_t> to_send;
  for (int64_t offset = 11; offset < 18; ++offset) {
    if (!resumed.is_handled(offset, change(offset))) to_send.push_back(offset);
    resumed.pass(offset, change(offset));
  }
  EXPECT_THAT(to_send, ElementsAre(11, 14, 15, 17));
  EXPECT_FALSE(must(Progress::resume({0, progress.commit().metadata})).is_handled(1, change(1)));
}

TEST(Progress, DropsRepeatedChangesButNeverCopiedRows) {
  Progress progress = must(Progress::resume({}));
  progress.pass(0, change(5));
  progress.pass(1, {1, schemas::Lsn(1001)});
  EXPECT_TRUE(progress.is_handled(2, change(5)));
  EXPECT_FALSE(progress.is_handled(2, change(6)));
  EXPECT_FALSE(progress.is_handled(2, {1, schemas::Lsn(1)}));
}

TEST(Progress, KeepsItsMetadataSmallAndVersioned) {
  Progress progress = must(Progress::resume({}));
  for (int64_t offset = 0; offset < 10'000; offset += 2) progress.hold(offset, change(offset), 1);
  EXPECT_LE(progress.commit().metadata.size(), 4096U);
  EXPECT_THAT(support::error_of(Progress::resume({0, "2 0"})), testing::HasSubstr("has format 2"));
}

TEST(Signer, MatchesSignaturesMadeElsewhere) {
  const std::string secrets[] = {"whsec_" + std::string(32, 'A'), "whsec_" + std::string(32, 'B')};
  EXPECT_EQ(must(webhook::Signer::make(secrets)).sign("shop-1", 1700000000, R"({"a":1})"),
            "v1,DvMQhKmPBVkE5dI3RuZivEyvYMwwBntJwGGE+D/1Fqw= v1,kjAifEoHNuXHPClHrjbA1vFosPjyDSorN/y341SvWSg=");
}

}  // namespace
}  // namespace sinks::hook
