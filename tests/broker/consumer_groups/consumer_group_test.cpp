#include "tests/broker/consumer_groups/membership_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using base::Millis;
using base::Seconds;
using Beat = ConsumerGroupHeartbeatRequest;

using ConsumerGroups = MembershipFixture;

TEST_F(ConsumerGroups, APartitionMovesOnlyAfterItsOwnerHasGivenItUp) {
  ASSERT_EQ(beat(a), kNone);
  EXPECT_EQ(text_of(a.assigned), "t0 t1 t2 t3");
  const int32_t first_epoch = a.epoch;
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "");
  EXPECT_EQ(b.answer.value()->heartbeat_interval_ms, 250);

  for (int count = 0; count < 2; ++count) {
    beat(a);
    send(a, {"g", "a", a.epoch});
    beat(b);
  }
  EXPECT_EQ(text_of(a.assigned), "t0 t1");
  EXPECT_EQ(a.epoch, first_epoch);
  EXPECT_EQ(text_of(b.assigned), "");
  EXPECT_EQ(group.consumer_group()->state(), "Reconciling");

  give_up(a);
  send(b, {"g", "b", b.epoch});
  EXPECT_EQ(text_of(b.assigned), "t2 t3");
  EXPECT_EQ(a.epoch, b.epoch);
  EXPECT_EQ(b.answer.value()->heartbeat_interval_ms, 5000);
  EXPECT_EQ(group.consumer_group()->state(), "Stable");
}

TEST_F(ConsumerGroups, AnIdleHeartbeatWritesNothingAndGetsNoAssignment) {
  settle({&a, &b});
  holds_saves = true;
  ASSERT_EQ(send(a, {"g", "a", a.epoch}), kNone);
  EXPECT_FALSE(a.answer.value()->assignment);
  ASSERT_EQ(beat(a), kNone);
  EXPECT_TRUE(a.answer.value()->assignment);
  EXPECT_TRUE(saves.empty());
}

TEST_F(ConsumerGroups, ASilentMemberIsRemovedAfterItsSession) {
  settle({&a, &b});
  pass(kSession - Millis(1));
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t2 t3");
  pass(Millis(1));
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t0 t1 t2 t3");
  EXPECT_EQ(beat(a), kUnknownMemberId);
  EXPECT_EQ(commit(a.claim(), 0), kUnknownMemberId);
}

TEST_F(ConsumerGroups, AMemberThatKeepsPartitionsIsRemovedAfterItsRebalanceTimeout) {
  beat(a);
  beat(b);
  for (int count = 0; count < 2; ++count) {
    ASSERT_EQ(beat(a), kNone);
    beat(b);
    EXPECT_EQ(text_of(b.assigned), "");
    pass(kRebalance / 2);
  }
  EXPECT_EQ(beat(a), kUnknownMemberId);
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t0 t1 t2 t3");
}

TEST_F(ConsumerGroups, AWrongEpochIsFencedButALostAnswerIsRepeated) {
  beat(a);
  beat(b);
  beat(a);
  Consumer unaware = a;
  give_up(a);
  ASSERT_GT(a.epoch, unaware.epoch);
  EXPECT_EQ(beat(unaware), kFencedMemberEpoch) << "It claims partitions that it has given up.";
  EXPECT_EQ(send(unaware, {"g", "a", a.epoch + 1}), kFencedMemberEpoch);

  // The group moves on meanwhile, which must not leave the member two epochs behind.
  leave(b);
  Consumer still_unaware = unaware;
  EXPECT_EQ(give_up(still_unaware), kNone);
  EXPECT_EQ(give_up(unaware), kNone);
  EXPECT_EQ(unaware.epoch, a.epoch);
  settle({&unaware});
  EXPECT_EQ(text_of(unaware.assigned), "t0 t1 t2 t3");
}

TEST_F(ConsumerGroups, AnOlderEpochCommitsOnlyToPartitionsThatWereHeldEverSince) {
  beat(a);
  const MemberClaim old = a.claim();
  beat(b);
  beat(a);
  EXPECT_EQ(commit(old, 3), kNone) << "It commits before it gives a partition up.";
  settle({&a, &b});
  EXPECT_EQ(commit(old, 0), kNone);
  EXPECT_EQ(commit(old, 3), kStaleMemberEpoch);
  leave(b);
  settle({&a});
  EXPECT_EQ(commit(old, 3), kStaleMemberEpoch) << "Another has read it meanwhile.";
  EXPECT_EQ(commit(a.claim(), 3), kNone);
  EXPECT_EQ(commit({a.epoch + 1, "a"}, 0), kStaleMemberEpoch);
  EXPECT_EQ(commit({}, 0), kUnknownMemberId);
  EXPECT_EQ(group.consumer_group()->check_fetch(old), kStaleMemberEpoch);
  EXPECT_EQ(group.consumer_group()->check_fetch(a.claim()), kNone);
  leave(a);
  EXPECT_EQ(commit({}, 0), kNone);
}

TEST_F(ConsumerGroups, AStaticMemberReturnsToItsPartitionsWithoutARebalance) {
  a.instance = "one";
  settle({&a, &b});
  const int32_t epoch = b.epoch;
  Consumer next{"next", "one"};
  EXPECT_EQ(beat(next), kUnreleasedInstanceId);
  const MemberClaim old = a.claim();
  ASSERT_EQ(leave(a, Beat::kStaticLeaveEpoch), kNone);
  EXPECT_EQ(commit(old, 0), kStaleMemberEpoch);
  fail_over();
  settle({&b});
  EXPECT_EQ(text_of(b.assigned), "t2 t3");

  ASSERT_EQ(beat(next), kNone);
  EXPECT_EQ(text_of(next.assigned), "t0 t1");
  EXPECT_EQ(next.epoch, epoch);
  EXPECT_EQ(send(a, {"g", "a", epoch, "one"}), kFencedInstanceId);
  EXPECT_EQ(commit(old, 0), kFencedInstanceId);
  EXPECT_FALSE(log.consumers.contains("a"));
}

TEST_F(ConsumerGroups, NobodyWaitsForAStaticMemberThatIsAwayAndItsPlaceExpires) {
  a.instance = "one";
  beat(a);
  leave(a, Beat::kStaticLeaveEpoch);
  pass(Seconds(10));
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t2 t3");
  pass(kSession - Seconds(10));
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t0 t1 t2 t3");
}

TEST_F(ConsumerGroups, AnOperatorRemovesAMemberByItsInstanceId) {
  a.instance = "one";
  settle({&a, &b});
  EXPECT_EQ(group.leave("", "other", now), kUnknownMemberId);
  EXPECT_EQ(group.leave("", "one", now), kNone);
  beat(b);
  EXPECT_EQ(text_of(b.assigned), "t0 t1 t2 t3");
}

TEST_F(ConsumerGroups, AssignmentsFollowTopicsAsTheyAppearGrowAndAreReplaced) {
  a.topics = {"u"};
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "");
  EXPECT_TRUE(group.subscribes("u"));
  grow("u", 1);
  beat(a);
  grow("u", 2);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "u0 u1");

  const int32_t epoch = a.epoch;
  grow("t", 5);
  beat(a);
  EXPECT_EQ(a.epoch, epoch);
  remove("u");
  grow("u", 1);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "");
  give_up(a);
  EXPECT_EQ(text_of(a.assigned), "u0");
}

TEST_F(ConsumerGroups, ARegexMatchesWholeNamesOfTopicsThatEachMemberMayDescribe) {
  const auto allow = [&](const char* user, const char* topic, bool exists = true) {
    change(controller::AclChanged{{std::string("User:") + user, controller::Resource::kTopic, topic,
                                   controller::Pattern::kLiteral, "*", controller::Operation::kRead},
                                  exists});
  };
  for (const char* name : {"shop.a", "shop.b", "my-shop.a", "__consumer_offsets"}) grow(name, 2);
  a = {.id = "a", .topics = {}, .regex = R"(shop\..*|__.*)", .caller = {{"ann"}}};
  b = {.id = "b", .topics = {}, .regex = a.regex, .caller = {{"bob"}}};
  allow("ann", "*");
  settle({&a, &b});
  EXPECT_EQ(text_of(a.assigned), "shop.a0 shop.a1 shop.b0 shop.b1");
  EXPECT_EQ(text_of(b.assigned), "");
  EXPECT_TRUE(group.subscribes("shop.b"));

  allow("bob", "shop.b");
  fail_over();
  settle({&a, &b});
  EXPECT_EQ(text_of(b.assigned), "shop.b0 shop.b1");
  allow("bob", "shop.b", false);
  a.regex = "";
  a.topics = {"t"};
  settle({&a, &b});
  EXPECT_EQ(text_of(a.assigned), "t0 t1 t2 t3");
  EXPECT_EQ(text_of(b.assigned), "");
}

TEST_F(ConsumerGroups, TheAssignorIsTheOneThatMostAskFor) {
  grow("u", 4);
  a.topics = b.topics = {"u", "t"};
  settle({&b, &a});
  EXPECT_EQ(group.consumer_group()->describe().assignor, "uniform");
  b.assignor = "range";
  settle({&b, &a});
  EXPECT_EQ(group.consumer_group()->describe().assignor, "range");
  EXPECT_EQ(text_of(a.assigned), "t0 t1 u0 u1");
}

TEST_F(ConsumerGroups, NoAnswerRevealsWhatIsNotDurable) {
  beat(a);
  beat(b);
  beat(a);
  holds_saves = true;
  EXPECT_EQ(give_up(a), kRequestTimedOut);
  EXPECT_EQ(beat(b), kRequestTimedOut);
  Consumer retry = b;
  EXPECT_EQ(beat(retry), kRequestTimedOut) << "It changes nothing, but would tell of the change before it.";
  finish_saves(kCoordinatorNotAvailable);
  for (const Consumer* consumer : {&a, &b, &retry}) EXPECT_EQ(code_of(*consumer->answer), kCoordinatorNotAvailable);
  Consumer newcomer{"c"};
  EXPECT_EQ(beat(newcomer), kCoordinatorNotAvailable);

  EXPECT_EQ(send(b, {"g", "b", b.epoch}), kRequestTimedOut);
  finish_saves(kNone);
  EXPECT_EQ(text_of(b.assigned), "t2 t3");
  EXPECT_EQ(log.consumers.at("b").ownership.assigned.size(), 2);
  EXPECT_TRUE(log.consumers.at("a").ownership.revoking.empty());
}

TEST_F(ConsumerGroups, ANewCoordinatorKnowsWhoStillHoldsWhat) {
  beat(a);
  beat(b);
  beat(a);
  holds_saves = true;
  Consumer newcomer{"c"};
  beat(newcomer);
  holds_saves = false;
  fail_over();
  EXPECT_EQ(code_of(newcomer.answer.value()), kNotCoordinator);
  const int32_t epoch = b.epoch;
  pass(Seconds(30));
  ASSERT_EQ(beat(b), kNone);
  EXPECT_EQ(text_of(b.assigned), "");
  settle({&a, &b});
  EXPECT_EQ(text_of(b.assigned), "t2 t3");
  EXPECT_EQ(b.epoch, epoch);
}

TEST_F(ConsumerGroups, MalformedHeartbeatsAreRefusedWithTheirCause) {
  const auto code_with = [&](const std::function<void(Beat&)>& spoil) {
    Beat request = request_of(a);
    spoil(request);
    return code_of(validate(request));
  };
  EXPECT_EQ(code_with([](Beat&) {}), kNone);
  EXPECT_EQ(code_with([](Beat& request) { request.group_id = " "; }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.member_id = ""; }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.member_epoch = -3; }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.topics.reset(); }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.owned = {{Uuid{0, 1}, {0}}}; }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.topics->assign(30'000, std::string(200, 't')); }), kInvalidRequest);
  EXPECT_EQ(code_with([](Beat& request) { request.assignor = "sticky"; }), kUnsupportedAssignor);
  for (const std::string& regex : {std::string("(t"), std::string("(?!t).*"), std::string(20'000, 't')}) {
    EXPECT_EQ(code_with([&](Beat& request) { request.regex = regex; }), kInvalidRegularExpression);
  }
}

}  // namespace
}  // namespace broker
