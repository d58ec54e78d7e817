#include <gtest/gtest.h>

#include "tests/controller/raft_cluster.h"

namespace controller::raft {
namespace {

using base::Millis;
using base::Seconds;

Members with(Members members, int id, MemberType type) {
  members.at(id - 1).type = type;
  return members;
}

TEST(RaftMembers, ChangeOneAtATimeAndCountOnlyVoters) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster[1].change_members(with(cluster[1].members(), 3, MemberType::kObserver));
  EXPECT_FALSE(cluster[1].may_change_members());
  cluster.run(Millis(100));
  EXPECT_TRUE(cluster[1].may_change_members());

  cluster.isolate(2);
  cluster[1].propose("a");
  cluster.run(Seconds(3));
  EXPECT_EQ(cluster[3].log().last(), cluster[1].log().last());
  EXPECT_EQ(cluster.applied(1), "");
  EXPECT_EQ(cluster.leader(), 0);
  EXPECT_EQ(cluster[3].role(), Role::kFollower);
}

TEST(RaftMembers, GoBackWithAChangeThatIsOverwritten) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster.isolate(1);
  cluster[1].change_members(with(cluster[1].members(), 3, MemberType::kObserver));
  EXPECT_EQ(count_voters(cluster[1].members()), 2);
  cluster.run(Seconds(3));
  cluster.heal();
  cluster.run(Seconds(1));
  EXPECT_EQ(count_voters(cluster[1].members()), 3);
}

TEST(RaftMembers, OutlastCompactionAndARestart) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster[1].change_members(with(cluster[1].members(), 2, MemberType::kLearner));
  cluster.run(Millis(100));
  cluster.compact(3);
  cluster.restart(3);
  EXPECT_EQ(cluster[3].members(), cluster[1].members());
  EXPECT_EQ(cluster[3].members().at(1).type, MemberType::kLearner);
}

TEST(RaftMembers, DoNotCountAVoteFromAnotherDisk) {
  const Uuid disk{1, 1};
  Raft raft({.self = NodeId(1)}, {.snapshot = {.members = {{NodeId(1)}, {NodeId(2), disk}, {NodeId(3)}}}}, {});
  const base::Instant now = base::Instant() + Seconds(1);
  raft.tick(now);
  raft.receive({NodeId(2), NodeId(1), Term(1), VoteReply{true, true}, Uuid{2, 2}}, now);
  EXPECT_EQ(raft.role(), Role::kPreCandidate);
  raft.receive({NodeId(2), NodeId(1), Term(1), VoteReply{true, true}, disk}, now);
  EXPECT_EQ(raft.role(), Role::kCandidate);
}

TEST(RaftLeaders, HandOverWithNoTimePassing) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster.isolate(2);
  cluster[1].propose("a");
  cluster.settle();
  ASSERT_TRUE(cluster[1].transfer_leadership());
  cluster.settle();
  EXPECT_EQ(cluster.leader(), 3);
  EXPECT_EQ(cluster.applied(3), "a ");
}

TEST(RaftLeaders, AreNotDeposedByOneFalseSuspicion) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  const Term term = cluster[1].term();
  cluster.passes = [](const Message& message) { return !(message.from == NodeId(1) && message.to == NodeId(2)); };
  cluster[2].suspect(NodeId(1), cluster.now());
  cluster.run(Millis(160));
  EXPECT_EQ(cluster[2].role(), Role::kPreCandidate);
  EXPECT_EQ(cluster[1].term(), term);
  EXPECT_EQ(cluster.leader(), 1);
}

}  // namespace
}  // namespace controller::raft
