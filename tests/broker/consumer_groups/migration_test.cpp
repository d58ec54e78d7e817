#include "tests/broker/consumer_groups/membership_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using base::Millis;
using testing::ElementsAre;
using testing::HasSubstr;

class GroupMigration : public MembershipFixture {
 protected:
  /// A cooperative member of the classic protocol.
  struct Classic {
    std::string name;
    std::optional<std::string> instance;
    std::string type = "consumer";
    std::string assignor = "cooperative-sticky";
    Blob user_data = {"history"};

    std::string id;
    int32_t generation = -1;
    std::vector<int32_t> owned;
    std::optional<JoinGroupResponse> joined;

    [[nodiscard]] MemberClaim claim() const { return {generation, id, instance}; }
  };

  ErrorCode join(Classic& member) {
    member.joined.reset();
    const Blob subscription = ClassicSubscription{{"t"}, member.user_data, {{"t", member.owned}}}.encode();
    const JoinGroupRequest request{
        "g",         Millis(kSession).count(),         Millis(kRebalance).count(), member.id, member.instance,
        member.type, {{member.assignor, subscription}}};
    const auto hear = [&member](const JoinGroupResponse& response) {
      member.joined = response;
      if (response.error != kNone) return;
      member.id = response.member_id;
      member.generation = response.generation;
    };
    group.join(request, {.fresh_member_id = member.name}, hear, now);
    drive();
    return member.joined ? member.joined->error : kRequestTimedOut;
  }

  /// The member then owns just what it is assigned. A leader hands out `shares`.
  ErrorCode sync(Classic& member, const std::map<std::string, std::vector<int32_t>>& shares = {}) {
    SyncGroupRequest request{.claim = member.claim()};
    for (const auto& [id, share] : shares)
      request.assignments.push_back({id, ClassicAssignment{{{"t", share}}}.encode()});
    std::optional<SyncGroupResponse> synced;
    group.sync(request, [&](const SyncGroupResponse& response) { synced = response; }, now);
    drive();
    if (synced.value().error != kNone) return synced->error;
    const ClassicAssignment assignment = ClassicAssignment::parse(synced->assignment).value();
    member.owned = assignment.topics.empty() ? std::vector<int32_t>() : assignment.topics[0].partitions;
    return kNone;
  }

  void rejoin(Classic& member) {
    ASSERT_EQ(group.heartbeat(member.claim(), now), kRebalanceInProgress);
    ASSERT_EQ(join(member), kNone);
    ASSERT_EQ(sync(member), kNone);
  }

  void start_classic_group() {
    ASSERT_EQ(join(x), kNone);
    ASSERT_EQ(sync(x, {{"x", {0, 1, 2, 3}}}), kNone);
  }

  Classic x{"x"};
  Classic y{"y"};
};

TEST_F(GroupMigration, ClassicMembersKeepTheirPartitionsUntilTheyGiveThemUp) {
  start_classic_group();
  ASSERT_EQ(beat(a), kNone);
  fail_over();
  EXPECT_EQ(commit(x.claim(), 3), kNone);
  rejoin(x);
  EXPECT_EQ(x.joined->leader, "");
  EXPECT_THAT(x.owned, ElementsAre(0, 1));
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "");

  const MemberClaim old = x.claim();
  rejoin(x);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "t2 t3");
  EXPECT_EQ(group.heartbeat(x.claim(), now), kNone);
  EXPECT_EQ(commit(old, 3), kIllegalGeneration);

  ASSERT_EQ(group.leave("x", {}, now), kNone);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "t0 t1 t2 t3");
}

TEST_F(GroupMigration, InTheMiddleOfARebalanceMembersHoldWhatTheyOwned) {
  start_classic_group();
  join(y);
  join(x);
  ASSERT_EQ(group.classic_state(), GroupState::kCompletingRebalance);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "");
  EXPECT_EQ(sync(y), kRebalanceInProgress);
  rejoin(y);
  EXPECT_THAT(y.owned, ElementsAre());
}

TEST_F(GroupMigration, APartitionThatIsBeingGivenUpIsNotYetFree) {
  start_classic_group();
  join(x);
  sync(x, {{"x", {0, 1}}});
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "");
  rejoin(x);
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "t2 t3");
}

TEST_F(GroupMigration, AWaitingJoinIsAskedToRepeat) {
  start_classic_group();
  ASSERT_EQ(join(y), kRequestTimedOut);
  beat(a);
  EXPECT_EQ(y.joined.value().error, kRebalanceInProgress);
}

TEST_F(GroupMigration, AClassicMemberThatDoesNotRejoinIsRemovedAndCannotBringPartitionsBack) {
  start_classic_group();
  beat(a);
  for (int count = 0; count < 2; ++count) {
    ASSERT_EQ(group.heartbeat(x.claim(), now), kRebalanceInProgress);
    beat(a);
    pass(kRebalance / 2);
  }
  beat(a);
  EXPECT_EQ(text_of(a.assigned), "t0 t1 t2 t3");
  EXPECT_EQ(join(x), kUnknownMemberId);
}

TEST_F(GroupMigration, AStaticMemberChangesProtocolInPlace) {
  x.instance = a.instance = "one";
  start_classic_group();
  ASSERT_EQ(beat(a), kNone);
  EXPECT_EQ(text_of(a.assigned), "t0 t1 t2 t3");
  EXPECT_EQ(group.heartbeat(x.claim(), now), kFencedInstanceId);
}

TEST_F(GroupMigration, WithoutItsLastNewMemberAGroupIsClassicAgainAndFencesNobody) {
  beat(a);
  ASSERT_EQ(join(x), kNone);
  ASSERT_EQ(sync(x), kNone);
  EXPECT_EQ(group.heartbeat(x.claim(), now), kNone) << "Nothing is free for it yet.";
  settle({&a});
  rejoin(x);
  EXPECT_THAT(x.owned, ElementsAre(2, 3));

  leave(a);
  for (int count = 0; count < 2; ++count) {
    EXPECT_EQ(group.consumer_group(), nullptr);
    EXPECT_TRUE(log.consumers.empty());
    EXPECT_EQ(commit(x.claim(), 3), kNone);
    EXPECT_EQ(group.heartbeat(x.claim(), now), kRebalanceInProgress);
    fail_over();
  }
  ASSERT_EQ(join(x), kNone);
  EXPECT_EQ(x.joined->leader, "x");
}

TEST_F(GroupMigration, AFailedSaveOfTheChangeIsRepeatedWhole) {
  beat(a);
  join(x);
  holds_saves = true;
  leave(a);
  finish_saves(kCoordinatorNotAvailable);
  group.retry_save();
  drive();
  finish_saves(kNone);
  EXPECT_TRUE(log.consumers.empty());
  EXPECT_EQ(std::get<StoredGroup>(log.group).members.at(0).id, "x");
}

TEST_F(GroupMigration, AnEmptyGroupTakesEitherProtocol) {
  beat(a);
  leave(a);
  x.type = "connect";
  start_classic_group();
  EXPECT_EQ(group.protocol_type(), "connect");
  group.leave("x", {}, now);
  ASSERT_EQ(beat(b), kNone);
  fail_over();
  EXPECT_EQ(beat(b), kNone);
}

TEST_F(GroupMigration, MembersThatTheBrokerCannotAssignToDoNotMix) {
  x.assignor = "stream";
  start_classic_group();
  ASSERT_EQ(beat(a), kGroupIdNotFound);
  EXPECT_THAT(a.answer->error().message, HasSubstr("data of its own"));
  EXPECT_EQ(group.heartbeat(x.claim(), now), kNone);

  group.leave("x", {}, now);
  ASSERT_EQ(beat(a), kNone);
  ASSERT_EQ(join(y), kNone);
  for (Classic other : {Classic{.name = "z", .assignor = "stream"}, Classic{.name = "z", .type = "connect"},
                        Classic{.name = "z", .assignor = "range"}}) {
    EXPECT_EQ(join(other), kInconsistentGroupProtocol);
  }
}

}  // namespace
}  // namespace broker
