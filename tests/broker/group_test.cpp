#include "broker/groups/group.h"

#include <gmock/gmock.h>

#include "tests/broker/batches.h"

namespace broker {
namespace {

using enum ErrorCode;
using enum GroupState;
using base::Millis;
using base::Seconds;

/// A consumer's metadata: its topic, and then whatever else it has to say.
Blob subscription(const std::string& topic, const std::string& rest = "") {
  std::string bytes("\0\1\0\0\0\1", 6);
  base::append_be(bytes, static_cast<int16_t>(topic.size()));
  return {bytes + topic + rest};
}

/// A member as its client sees it. The group gives it its name as its id.
struct Client {
  std::string name;
  std::optional<std::string> instance;
  std::vector<GroupProtocol> protocols = {{"range", subscription("t")}};

  std::string id;
  int32_t generation = -1;
  std::optional<JoinGroupResponse> joined;
  std::optional<SyncGroupResponse> synced;

  [[nodiscard]] MemberClaim claim() const { return {generation, id, instance}; }
};

class Groups : public testing::Test {
 protected:
  static constexpr Seconds kSession{10};
  static constexpr Seconds kRebalance{60};
  static constexpr Millis kGrace{500};

  void join(Client& client, bool learns_id_first = false) {
    client.joined.reset();
    const JoinGroupRequest request{
        "g",        Millis(kSession).count(), Millis(kRebalance).count(), client.id, client.instance,
        "consumer", client.protocols};
    const auto hear = [&client](const JoinGroupResponse& response) {
      client.joined = response;
      client.id = response.member_id;
      client.generation = response.generation;
    };
    group.join(request, {.fresh_member_id = client.name, .learns_id_first = learns_id_first}, hear, now);
  }

  /// A leader assigns each member "for ID".
  void sync(Client& client) {
    client.synced.reset();
    SyncGroupRequest request{.claim = client.claim()};
    for (const auto& member : client.joined.value().members)
      request.assignments.push_back({member.id, {"for " + member.id}});
    group.sync(request, [&client](const SyncGroupResponse& response) { client.synced = response; }, now);
  }

  void save(ErrorCode outcome = kNone) {
    stored = group.take_unsaved().value();
    group.saved(stored.generation, outcome, now);
  }

  /// Brings the group to rest with `a` as its leader and `b` as its other member.
  void form() {
    join(a);
    join(b);
    join(a);
    sync(a);
    sync(b);
    save();
    ASSERT_EQ(group.state(), kStable);
  }

  void restart() { group = Group(stored, now, kGrace); }
  ErrorCode heartbeat(const Client& client) { return group.heartbeat(client.claim(), now); }

  void pass(Millis time) {
    const base::Instant until = now + time;
    for (auto due = group.next_deadline(); due && *due <= until; due = group.next_deadline()) {
      now = std::max(now, *due);
      group.tick(now);
    }
    now = until;
  }

  base::Instant now;
  Client a{"a"};
  Client b{"b"};
  Client c{"c"};
  Group group;
  StoredGroup stored;
};

TEST_F(Groups, LetALoneMemberInAtOnceAndHandOutOnlyASavedAssignment) {
  join(a, true);
  EXPECT_EQ(a.joined->error, kMemberIdRequired);
  EXPECT_EQ(group.state(), kEmpty);
  join(a, true);
  EXPECT_EQ(a.joined->leader, "a");
  EXPECT_EQ(a.generation, 1);
  sync(a);
  EXPECT_FALSE(a.synced);
  save();
  EXPECT_EQ(a.synced->assignment.bytes, "for a");
}

TEST_F(Groups, RebalanceOnceEveryMemberHasJoinedAgain) {
  form();
  join(c);
  EXPECT_EQ(heartbeat(a), kRebalanceInProgress);
  EXPECT_EQ(group.check_commit(a.claim(), now), kNone);
  const MemberClaim outdated = a.claim();
  join(a);
  EXPECT_FALSE(c.joined);
  join(b);
  EXPECT_EQ(a.joined->members.size(), 3);
  EXPECT_TRUE(c.joined->members.empty());
  EXPECT_EQ(group.check_commit(outdated, now), kIllegalGeneration);
  EXPECT_EQ(group.check_commit(a.claim(), now), kRebalanceInProgress);
  sync(c);
  sync(a);
  save();
  sync(b);
  EXPECT_EQ(b.synced->assignment.bytes, "for b");
  EXPECT_EQ(c.synced->assignment.bytes, "for c");
}

TEST_F(Groups, RebalanceForAFollowerOnlyIfItAsksForSomethingNew) {
  form();
  join(b);
  EXPECT_EQ(b.generation, a.generation);
  EXPECT_EQ(group.state(), kStable);
  b.protocols = {{"range", subscription("t", "has given up a partition")}};
  join(b);
  EXPECT_EQ(group.state(), kPreparingRebalance);
}

TEST_F(Groups, DropAMemberThatFallsSilentOrLeaves) {
  form();
  pass(kSession - Millis(1));
  EXPECT_EQ(heartbeat(a), kNone);
  pass(Millis(1));
  EXPECT_EQ(heartbeat(a), kRebalanceInProgress);
  EXPECT_EQ(heartbeat(b), kUnknownMemberId);
  EXPECT_EQ(group.check_commit({}, now), kUnknownMemberId);
  EXPECT_EQ(group.leave("a", {}, now), kNone);
  EXPECT_EQ(group.state(), kEmpty);
  EXPECT_TRUE(group.take_unsaved().value().members.empty());
  EXPECT_EQ(group.check_commit({}, now), kNone);
  EXPECT_FALSE(group.next_deadline());
}

TEST_F(Groups, GoOnWithoutAMemberThatBeatsButNeverJoins) {
  form();
  join(a);
  for (Seconds waited{0}; waited < kRebalance; waited += Seconds(5)) {
    ASSERT_EQ(heartbeat(b), kRebalanceInProgress);
    ASSERT_FALSE(a.joined);
    pass(Seconds(5));
  }
  EXPECT_EQ(a.joined.value().members.size(), 1);
}

TEST_F(Groups, StartOverIfTheLeaderNeverAssignsOrTheAssignmentIsNotSaved) {
  form();
  join(a);
  join(b);
  sync(b);
  pass(kSession);
  EXPECT_EQ(b.synced.value().error, kRebalanceInProgress);
  join(b);
  EXPECT_EQ(b.joined.value().leader, "b");
  sync(b);
  save(kCoordinatorNotAvailable);
  EXPECT_EQ(b.synced.value().error, kCoordinatorNotAvailable);
  EXPECT_EQ(group.state(), kPreparingRebalance);
}

TEST_F(Groups, ChooseAProtocolThatAllSupportAndRefuseAMemberWithNone) {
  a.protocols = {{"sticky"}, {"range"}};
  form();
  EXPECT_EQ(a.joined->protocol, "range");
  c.protocols = {{"sticky"}};
  join(c);
  EXPECT_EQ(c.joined->error, kInconsistentGroupProtocol);
  EXPECT_EQ(group.state(), kStable);
}

TEST_F(Groups, GiveAStaticMembersPlaceToItsSuccessorWithoutARebalance) {
  a.instance = c.instance = "one";
  form();
  c.protocols = {{"range", subscription("t", "owns nothing yet")}};
  join(c);
  EXPECT_EQ(c.generation, b.generation);
  EXPECT_NE(c.joined->leader, "c");
  sync(c);
  EXPECT_EQ(c.synced->assignment.bytes, "for a");
  EXPECT_EQ(heartbeat(b), kNone);
  EXPECT_EQ(heartbeat(a), kFencedInstanceId);
  EXPECT_EQ(group.take_unsaved().value().leader, "c");
  EXPECT_EQ(group.leave("", "one", now), kNone);
  EXPECT_EQ(heartbeat(c), kUnknownMemberId);
}

TEST_F(Groups, RebalanceIfAStaticMemberReturnsWithOtherTopics) {
  a.instance = c.instance = "one";
  form();
  c.protocols = {{"range", subscription("other")}};
  join(c);
  EXPECT_EQ(heartbeat(b), kRebalanceInProgress);
  join(b);
  EXPECT_EQ(c.joined.value().members.size(), 2);
}

TEST_F(Groups, CarryOnAfterARestartWithTheMembersThatAreStillThere) {
  form();
  restart();
  pass(kSession / 2);
  EXPECT_EQ(heartbeat(a), kNone);
  EXPECT_EQ(heartbeat(b), kNone);
  join(c);
  pass(kGrace * 2);
  EXPECT_FALSE(c.joined);
}

TEST_F(Groups, WaitOnlyBrieflyForMembersThatDiedWithTheBroker) {
  form();
  restart();
  join(c);
  pass(kGrace - Millis(1));
  EXPECT_FALSE(c.joined);
  pass(Millis(1));
  EXPECT_EQ(c.joined.value().members.size(), 1);

  restart();
  EXPECT_EQ(group.check_commit({}, now), kUnknownMemberId);
  pass(kGrace);
  EXPECT_EQ(group.check_commit({}, now), kNone);
}

TEST_F(Groups, LetARestartedStaticMemberBackInAtOnce) {
  a.instance = c.instance = "one";
  join(a);
  sync(a);
  save();
  restart();
  EXPECT_EQ(group.heartbeat({1, "an unsaved successor", "one"}, now), kUnknownMemberId);
  join(c);
  EXPECT_EQ(c.joined.value().leader, "c");
  EXPECT_EQ(c.joined->members.size(), 1);
}

TEST_F(Groups, LetARestartedProgramChangeItsProtocol) {
  form();
  restart();
  c.protocols = {{"cooperative-sticky"}};
  join(c);
  EXPECT_EQ(c.joined.value().protocol, "cooperative-sticky");
}

}  // namespace
}  // namespace broker
