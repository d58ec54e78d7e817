#include <gmock/gmock.h>

#include <set>

#include "base/text/text.h"
#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/render/target.h"
#include "sinks/hook/state/progress.h"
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

/// A delivery queue on a clock that the test moves. A delivery's id is its key, a letter, and then anything.
class DeliveryQueueTest : public testing::Test {
 protected:
  void add(std::initializer_list<std::string> ids, int32_t partition = 0) {
    for (const std::string& id : ids) {
      delivery_queue.add({.partition = {"topic", partition}, .key = id.substr(0, 1), .id = id, .read_at = now});
    }
  }

  /// A batch goes by its deliveries' ids, joined by spaces.
  std::vector<std::string> start() {
    std::vector<std::string> ids;
    while (const auto attempt = delivery_queue.next(now)) {
      std::vector<std::string> parts(attempt->deliveries.size());
      std::ranges::transform(attempt->deliveries, parts.begin(), &Delivery::id);
      tickets_[ids.emplace_back(base::join(parts, " "))] = attempt->id;
    }
    return ids;
  }

  void reply(const std::string& id, int status, std::optional<Seconds> retry_after = {}) {
    const auto failed_attempt = failed_attempt_of({.status = status, .retry_after = retry_after}, "");
    failed_attempt ? delivery_queue.failed(tickets_.at(id), *failed_attempt, now)
                   : void(delivery_queue.succeeded(tickets_.at(id), now));
  }

  /// Moves on to when the delivery queue has something to do, and says how long that was.
  Millis wait() {
    const base::Instant then = std::exchange(now, std::max(now, delivery_queue.wake_at().value()));
    return std::chrono::duration_cast<Millis>(now - then);
  }

  base::Instant now = base::Instant() + Seconds(1);
  DeliveryQueue delivery_queue{{.pacing = {3}}, support::test_seed()};

 private:
  std::map<std::string, DeliveryQueue::RequestId> tickets_;
};

TEST_F(DeliveryQueueTest, SendsOneEventOfEachKeyUpToTheConcurrency) {
  add({"a1", "a2", "b1", "c1", "d1"});
  EXPECT_THAT(start(), ElementsAre("a1", "b1", "c1"));
  EXPECT_EQ(delivery_queue.wake_at(), std::nullopt);
  reply("b1", 200);
  EXPECT_THAT(start(), ElementsAre("d1"));
  reply("a1", 299);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(DeliveryQueueTest, BacksOffAFailingKeyAloneAndUpToThirtySeconds) {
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
  EXPECT_NE(delivery_queue.error(), nullptr);
  reply("a1", 200);
  EXPECT_EQ(delivery_queue.error(), nullptr);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(DeliveryQueueTest, RetryAfterHoldsTheWholeEndpointOnlyIfItIsOverloaded) {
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
  EXPECT_EQ(delivery_queue.error()->kind, base::ErrorKind::kPermanent);
  EXPECT_EQ(wait(), Seconds(30));
}

TEST_F(DeliveryQueueTest, ProbesADeadEndpointGentlyAndRecoversAtOnce) {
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

TEST_F(DeliveryQueueTest, ABacklogDoesNotStarveTheRetriesOfAnEndpointThatSeemsDown) {
  for (char key = 'a'; key <= 'z'; ++key) add({std::string(1, key)});
  std::set<std::string> tried;
  for (bool delivered = false; !delivered; wait()) {
    for (const std::string& id : start()) {
      const bool is_retry = !tried.insert(id).second;
      reply(id, is_retry ? 200 : 500);
      delivered = delivered || is_retry;
    }
  }
  EXPECT_LT(tried.size(), 10U);
}

TEST_F(DeliveryQueueTest, AnEndpointThatRefusesSomeRowsIsNotTakenForDown) {
  for (char key = 'a'; key <= 'z'; ++key) add({std::string(1, key)});
  for (int round = 0; round < 8; ++round) {
    const std::vector<std::string> ids = start();
    ASSERT_EQ(ids.size(), 3U);
    for (const std::string& id : ids) reply(id, 422);
  }
}

TEST_F(DeliveryQueueTest, PacesSlackToOneMessageASecond) {
  const HookOptions options{.target = slack::SlackTarget{"https://slack.invalid/"}};
  delivery_queue = DeliveryQueue(policy_of(options, *must(make_target(options))), 1);
  DeliveryQueue same_channel(policy_of(options, *must(make_target(options))), 1);
  same_channel.add({});
  add({"a1", "b1"});
  EXPECT_THAT(start(), ElementsAre("a1"));
  reply("a1", 200);
  EXPECT_THAT(start(), IsEmpty());
  EXPECT_FALSE(same_channel.next(now));
  EXPECT_EQ(wait(), Seconds(1));
  EXPECT_THAT(start(), ElementsAre("b1"));
  reply("b1", 429, Seconds(30));
  EXPECT_FALSE(same_channel.next(now + Seconds(29)));
  EXPECT_TRUE(same_channel.next(now + Seconds(30)));
}

TEST_F(DeliveryQueueTest, GivesUpOnAnEventWhenItsTimeIsUp) {
  delivery_queue = DeliveryQueue({.pacing = {3}, .give_up_after = Seconds(10)}, 1);
  add({"a1", "a2"});
  start();
  reply("a1", 500, Seconds(60));
  EXPECT_FALSE(delivery_queue.take_overdue(now));
  EXPECT_EQ(wait(), Seconds(10));
  const AbandonedDelivery abandoned = delivery_queue.take_overdue(now).value();
  EXPECT_EQ(abandoned.delivery.id, "a1");
  EXPECT_EQ(abandoned.last.reply.status, 500);
  EXPECT_THAT(start(), ElementsAre("a2"));
}

TEST_F(DeliveryQueueTest, StartsNothingMoreOnceWithdrawn) {
  add({"a1", "a2", "b1", "c1", "d1"});
  start();
  reply("c1", 500);
  delivery_queue.withdraw();
  reply("a1", 200);
  EXPECT_TRUE(delivery_queue.oldest_request());
  reply("b1", 500);
  now += Seconds(60);
  EXPECT_FALSE(delivery_queue.oldest_request());
  EXPECT_THAT(start(), IsEmpty());
  EXPECT_EQ(delivery_queue.error(), nullptr);
}

TEST_F(DeliveryQueueTest, StillSaysWhyItWaitsAfterAHandover) {
  add({"a1"});
  start();
  reply("a1", 429, Seconds(600));
  delivery_queue.withdraw();
  add({"a1"});
  ASSERT_NE(delivery_queue.error(), nullptr);
  EXPECT_EQ(wait(), Seconds(600));
  start();
  reply("a1", 200);
  add({"b1"});
  EXPECT_EQ(delivery_queue.error(), nullptr);
}

TEST_F(DeliveryQueueTest, ABatchGoesWhenItIsFullOrHasWaited) {
  delivery_queue = DeliveryQueue({.pacing = {3}, .batching = {.events = 3, .wait = Seconds(2)}}, 1);
  add({"a1", "b1"});
  EXPECT_THAT(start(), IsEmpty());
  add({"a2", "c1"});
  EXPECT_THAT(start(), ElementsAre("a1 b1 a2"));
  add({"a3"});
  EXPECT_EQ(wait(), Seconds(2));
  EXPECT_THAT(start(), ElementsAre("c1"));
  reply("a1 b1 a2", 200);
  EXPECT_THAT(start(), ElementsAre("a3"));
}

TEST_F(DeliveryQueueTest, ABatchIsRetriedWholeUnlessItsContentMayBeToBlame) {
  delivery_queue = DeliveryQueue({.pacing = {4}, .batching = {.events = 4}, .give_up_after = Seconds(5)}, 1);
  add({"a1", "b1", "c1", "d1"});
  start();
  reply("a1 b1 c1 d1", 503);
  add({"a2"});
  wait();
  ASSERT_THAT(start(), ElementsAre("a1 b1 c1 d1"));
  reply("a1 b1 c1 d1", 400);
  now += Seconds(60);
  EXPECT_FALSE(delivery_queue.take_overdue(now));
  ASSERT_THAT(start(), ElementsAre("a1 b1", "c1 d1"));
  reply("a1 b1", 200);
  reply("c1 d1", 400);
  now += Seconds(1);
  ASSERT_THAT(start(), testing::UnorderedElementsAre("a2", "c1", "d1"));
  reply("d1", 400);
  EXPECT_EQ(delivery_queue.take_overdue(now).value().delivery.id, "d1");
}

TEST_F(DeliveryQueueTest, ABatchThatGetsNoAnswerWhileOthersDoIsHalved) {
  delivery_queue = DeliveryQueue({.pacing = {4}, .batching = {.events = 4}}, 1);
  add({"a1", "b1", "c1", "d1"});
  for (int attempt = 0; attempt < 2; ++attempt, wait()) {
    ASSERT_THAT(start(), ElementsAre("a1 b1 c1 d1"));
    reply("a1 b1 c1 d1", 0);
  }
  add({"e1"});
  ASSERT_THAT(start(), testing::UnorderedElementsAre("a1 b1 c1 d1", "e1"));
  reply("e1", 200);
  reply("a1 b1 c1 d1", 0);
  wait();
  EXPECT_THAT(start(), ElementsAre("a1 b1", "c1 d1"));
}

TEST(FailedAttempts, ARowWhoseOwnUrlIsGoneHoldsBackNoOther) {
  const FailedAttempt own = failed_attempt_of({.status = 410}, "", true).value();
  EXPECT_FALSE(own.whole_endpoint);
  EXPECT_EQ(own.error.kind, base::ErrorKind::kTransient);
  EXPECT_TRUE(failed_attempt_of({.status = 410}, "", false).value().whole_endpoint);
}

TEST_F(DeliveryQueueTest, AWorkerKeepsToItsShareOfTheRate) {
  delivery_queue = DeliveryQueue({.pacing = {100, Millis(100)}}, 1);
  delivery_queue.set_rate_share(0.5);
  for (char key = 'a'; key <= 'z'; ++key) add({std::string(1, key)});
  size_t requests = 0;
  for (const base::Instant end = now + Millis(1900); now < end; wait()) requests += start().size();
  EXPECT_EQ(requests, 10U);
}

RecordLocation change(int64_t offset, int64_t number) {
  return {offset, schemas::Position{1, schemas::Lsn(2 * number + 2)}, 1000 + offset};
}
RecordLocation change(int64_t offset) { return change(offset, offset); }

/// The offsets up to `end` that a progress has yet to send.
std::vector<int64_t> unsent(Progress progress, int64_t end) {
  std::vector<int64_t> offsets;
  for (int64_t offset = progress.next(); offset < end; ++offset) {
    if (!progress.is_handled(change(offset))) offsets.push_back(offset);
    progress.pass(change(offset));
  }
  return offsets;
}

TEST(Progress, CommitsBelowTheFirstUnfinishedRecordAndRemembersTheRest) {
  Progress progress = must(Progress::resume({10}));
  progress.set_bookmark(4);
  for (int64_t offset = 10; offset < 17; ++offset) progress.hold(change(offset), 100);
  for (const int64_t offset : {10, 12, 13, 16}) progress.finish(offset);
  EXPECT_EQ(progress.held_bytes(), 300U);
  EXPECT_EQ(progress.commit().offset, 11);
  EXPECT_EQ(progress.commit().metadata, "1 11 4 1011 " + change(10).change->text() + " 1 2 2 1");

  Progress resumed = must(Progress::resume(progress.commit()));
  EXPECT_EQ(resumed.commit().metadata, progress.commit().metadata);
  EXPECT_EQ(resumed.count_ahead(), 3);
  EXPECT_THAT(unsent(resumed, 18), ElementsAre(11, 14, 15, 17));
  EXPECT_FALSE(must(Progress::resume({0, progress.commit().metadata})).is_handled(change(1)));
  resumed.rewind(13, 0);
  EXPECT_THAT(unsent(resumed, 17), ElementsAre(11, 13, 14, 15, 16));
  resumed.rewind(9, 0);
  EXPECT_THAT(unsent(resumed, 13), ElementsAre(9, 10, 11, 12));
}

TEST(Progress, DropsRepeatedChangesButNeverCopiedRows) {
  Progress progress = must(Progress::resume({}));
  progress.pass(change(0, 5));
  progress.pass({1});
  EXPECT_TRUE(progress.is_handled(change(2, 5)));
  EXPECT_FALSE(progress.is_handled(change(2, 6)));
  EXPECT_FALSE(progress.is_handled({2}));
}

TEST(Progress, KeepsItsMetadataSmallAndVersionedAndThenClaimsLess) {
  Progress progress = must(Progress::resume({}));
  BarrierClearance clearance{change(10'000).change, {}, 10'000};
  for (int64_t offset = 0; offset < 10'000; offset += 2) {
    progress.hold(change(offset), 1);
    clearance.pending.insert(*change(offset).change);
  }
  EXPECT_LE(progress.commit(&clearance).metadata.size(), 4096U);
  const BarrierClearance read_back = must(Progress::resume(progress.commit(&clearance))).clearance();
  ASSERT_GT(read_back.pending.size(), 50U);
  EXPECT_EQ(read_back.horizon, *read_back.pending.rbegin());
  EXPECT_EQ(read_back.read_to, -1);
  EXPECT_THAT(support::error_of(Progress::resume({0, "2 0"})), testing::HasSubstr("has format version 2"));
}

TEST(Signer, MatchesSignaturesMadeElsewhere) {
  const std::string secrets[] = {"whsec_" + std::string(32, 'A'), "whsec_" + std::string(32, 'B')};
  EXPECT_EQ(must(webhook::Signer::make(secrets)).sign("shop-1", 1700000000, R"({"a":1})"),
            "v1,DvMQhKmPBVkE5dI3RuZivEyvYMwwBntJwGGE+D/1Fqw= v1,kjAifEoHNuXHPClHrjbA1vFosPjyDSorN/y341SvWSg=");
}

}  // namespace
}  // namespace sinks::hook
