#include <gtest/gtest.h>

#include "tests/controller/raft_cluster.h"
#include "tests/support/expect.h"

namespace controller::raft {
namespace {

using base::Millis;
using base::Seconds;

bool is_vote(const Message& message) {
  return std::holds_alternative<RequestVote>(message.body) || std::holds_alternative<VoteReply>(message.body);
}

TEST(Raft, ALoneVoterLeadsAtOnceButCommitsOnlyWhatIsDurable) {
  Raft raft({.self = NodeId(1)}, {.snapshot = {.members = {{NodeId(1)}}}}, {});
  EXPECT_EQ(raft.role(), Role::kLeader);
  ASSERT_TRUE(raft.propose("a"));

  const Effects first = raft.take_effects();
  EXPECT_EQ(first.write.hard_state, (HardState{Term(1), NodeId(1)}));
  EXPECT_EQ(first.write.entries.size(), 2);
  EXPECT_TRUE(first.committed.empty());

  raft.propose("proposed during the write");
  raft.persisted();
  EXPECT_EQ(raft.take_effects().committed, first.write.entries);
}

TEST(Raft, ElectsALeaderAndReplicates) {
  Cluster cluster(3);
  cluster.run(Seconds(2));
  const int leader = cluster.leader();
  ASSERT_NE(leader, 0);
  EXPECT_FALSE(cluster[leader % 3 + 1].propose("to a follower"));
  cluster[leader].propose("a");
  cluster[leader].propose("b");
  cluster.run(Millis(100));
  for (int id = 1; id <= 3; ++id) EXPECT_EQ(cluster.applied(id), "a b ");
}

TEST(Raft, ALeaderCutOffStepsDownAndLosesWhatItCouldNotCommit) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster.isolate(1);
  cluster[1].propose("lost");
  cluster.run(Seconds(3));
  EXPECT_NE(cluster[1].role(), Role::kLeader);
  EXPECT_EQ(cluster.applied(1), "");

  ASSERT_GT(cluster.leader(), 1);
  cluster[cluster.leader()].propose("kept");
  cluster.heal();
  cluster.run(Seconds(1));
  for (int id = 1; id <= 3; ++id) EXPECT_EQ(cluster.applied(id), "kept ");
}

TEST(Raft, ANodeThatCannotHearTheLeaderDoesNotDeposeIt) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  const Term term = cluster[1].term();
  cluster.passes = [](const Message& message) { return !(message.from == NodeId(1) && message.to == NodeId(3)); };
  cluster.run(Seconds(5));
  EXPECT_EQ(cluster[3].role(), Role::kPreCandidate);
  cluster.heal();
  cluster.run(Seconds(1));
  EXPECT_EQ(cluster.leader(), 1);
  for (int id = 1; id <= 3; ++id) EXPECT_EQ(cluster[id].term(), term);
}

TEST(Raft, ANodeThatLacksCommittedEntriesIsNotElected) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster.isolate(3);
  cluster[1].propose("a");
  cluster.settle();
  ASSERT_EQ(cluster.applied(1), "a ");
  cluster.crash(1);
  cluster.heal();
  EXPECT_FALSE(cluster.elect(3));
  EXPECT_TRUE(cluster.elect(2));
  cluster.run(Millis(100));
  EXPECT_EQ(cluster.applied(3), "a ");
}

TEST(Raft, AVoteOutlastsARestart) {
  const DurableState fresh{.snapshot = {.members = {{NodeId(1)}, {NodeId(2)}, {NodeId(3)}}}};
  const auto ask = [](Raft& raft, int candidate) {
    raft.receive({NodeId(candidate), NodeId(1), Term(1), RequestVote{}}, {});
    return raft.take_effects();
  };
  Raft before({.self = NodeId(1)}, fresh, {});
  const Effects voted = ask(before, 2);
  EXPECT_TRUE(std::get<VoteReply>(voted.messages.at(0).body).granted);
  ASSERT_TRUE(voted.write.hard_state);

  Raft after({.self = NodeId(1)}, {*voted.write.hard_state, fresh.snapshot}, {});
  EXPECT_FALSE(std::get<VoteReply>(ask(after, 3).messages.at(0).body).granted);
  EXPECT_TRUE(std::get<VoteReply>(ask(after, 2).messages.at(0).body).granted);
}

TEST(Raft, AnEarlierTermsEntryIsNotCommittedByCountingReplicas) {
  Cluster cluster(3, 1, 0);  // One entry to a message.
  ASSERT_TRUE(cluster.elect(1));
  cluster.isolate(1);
  const EntryId old = *cluster[1].propose("old");
  cluster.settle();
  cluster.restart(1);

  // The followers get the old entry, but not the one that opens the new term.
  cluster.passes = [&](const Message& message) {
    const auto* append = std::get_if<AppendEntries>(&message.body);
    return is_vote(message) || append == nullptr || cluster[message.to.value].log().last() < old;
  };
  ASSERT_TRUE(cluster.elect(1));
  ASSERT_EQ(cluster[2].log().last(), old);
  ASSERT_EQ(cluster[3].log().last(), old);
  EXPECT_LT(cluster[1].commit_index(), old.index);

  cluster.heal();
  cluster.run(Millis(200));
  EXPECT_EQ(cluster.applied(2), "old ");
}

TEST(Raft, AFollowerBehindTheSnapshotIsSentIt) {
  Cluster cluster(3);
  ASSERT_TRUE(cluster.elect(1));
  cluster.crash(3);
  cluster[1].propose("a");
  cluster[1].propose("b");
  cluster.run(Millis(100));
  cluster.compact(1);
  cluster[1].propose("c");
  cluster.restart(3);
  cluster.run(Millis(300));
  EXPECT_EQ(cluster.applied(3), "a b c ");
  EXPECT_EQ(cluster[3].log().snapshot().state, "a b ");
  EXPECT_EQ(cluster[3].log().snapshot().members.size(), 3);

  cluster.restart(3);
  cluster.run(Millis(100));
  EXPECT_EQ(cluster.applied(3), "a b c ");
}

void inject_fault(Cluster& cluster, int id, std::mt19937_64& random) {
  const uint64_t fault = random() % 6;
  if (!cluster.is_up(id) || fault == 0) return cluster.restart(id);
  if (fault == 1) cluster.crash(id);
  if (fault == 2) cluster.compact(id);
  if (fault == 3) cluster.isolate(cluster.leader());
  if (fault == 4) cluster.heal();
}

TEST(Raft, StaysSafeUnderRandomFaultsAndRecoversOnceTheyStop) {
  std::mt19937_64 random(support::test_seed());
  size_t committed_bytes = 0;
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    const int size = round % 2 == 0 ? 3 : 5;
    Cluster cluster(size, random(), round % 3 == 0 ? 0 : 1 << 20);
    for (int step = 0; step < 5000; ++step) {
      cluster.step_at_random(random);
      if (random() % 20 == 0 && cluster.leader() != 0) cluster[cluster.leader()].propose(std::to_string(step));
      if (random() % 100 == 0) inject_fault(cluster, static_cast<int>(1 + random() % size), random);
    }
    cluster.heal();
    for (int id = 1; id <= size; ++id) {
      if (!cluster.is_up(id)) cluster.restart(id);
    }
    cluster.run(Seconds(5));
    ASSERT_NE(cluster.leader(), 0);
    cluster[cluster.leader()].propose("end");
    cluster.run(Millis(200));
    for (int id = 1; id <= size; ++id) EXPECT_TRUE(cluster.applied(id).ends_with("end ")) << "node " << id;
    committed_bytes += cluster.applied(1).size();
  }
  EXPECT_GT(committed_bytes, 3000) << "the faults left too little progress to check";
}

}  // namespace
}  // namespace controller::raft
