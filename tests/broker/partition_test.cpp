#include <gmock/gmock.h>

#include "broker/groups/coordinator.h"
#include "broker/replication/replicas.h"
#include "tests/broker/batches.h"
#include "tests/broker/fake_disk.h"
#include "tests/support/expect.h"
#include "tests/support/manual_scheduler.h"

namespace broker {
namespace {

using enum ErrorCode;
using support::must;
using testing::Each;
using testing::ElementsAre;

/// A broker's replicas and groups in one thread, with no network, on a fake disk and clock.
class Simulated : public testing::Test {
 protected:
  Simulated() {
    must(disk.create_folder("data/logs"));
    must(disk.sync_folder("data"));
    change([](auto& proposal) { proposal.register_broker({NodeId(1)}); });
    change([](auto& proposal) { std::ignore = proposal.create_topic(offsets_topic_definition()); });
    change([](auto& proposal) { std::ignore = proposal.create_topic({"t"}); });
    start();
  }

  void change(const std::function<void(controller::Proposal&)>& decide) {
    controller::Proposal proposal(metadata, random);
    decide(proposal);
    for (const controller::Record& record : proposal.records()) metadata.replay(record);
    if (replicas) replicas->follow(proposal.records());
  }

  void start() {
    groups.reset();
    replicas.emplace(ReplicaHost{NodeId(1), scheduler, disk, [this] { ++failures; }}, "data", metadata);
    replicas->open(must(find_logs(disk, "data", false, scheduler.unix_ms())));
    groups.emplace(GroupOptions{}, scheduler, *replicas, metadata);
    must(groups->refresh());
  }

  void cut_power_and_start() {
    disk.changes_left = 0;
    scheduler.run_all();
    disk.lose_power();
    disk.changes_left = SIZE_MAX;
    start();
  }

  Partition& partition() { return *replicas->leader_of("t", 0).value(); }

  void produce(const std::string& batch = batch_of({"a"})) {
    const Answer<Placement> placed = partition().append(batch);
    if (!placed) return acks.push_back(placed.error().code);
    partition().when_committed(placed->next_offset, [this](const Answer<>& done) { acks.push_back(code_of(done)); });
  }

  void commit(const std::string& group, int64_t offset) {
    const CommittedOffset committed{.offset = Offset(offset), .topic_id = metadata.find_topic("t")->id};
    groups->commit(group, {}, {{{"t", 0}, committed}}, [this](ErrorCode code) { acks.push_back(code); });
  }

  int64_t committed(const std::string& group) {
    const GroupCoordinator::Offsets offsets = groups->offsets_of(group);
    return offsets.empty() ? -1 : offsets.at({"t", 0}).offset.value;
  }

  FakeDisk disk;
  support::ManualScheduler scheduler;
  std::mt19937_64 random;
  controller::Metadata metadata;
  std::optional<Replicas> replicas;
  std::optional<GroupCoordinator> groups;
  std::vector<ErrorCode> acks;
  int failures = 0;
};

using Partitions = Simulated;
using Coordinators = Simulated;

TEST_F(Partitions, ShareOneSyncAmongAllThatArriveDuringTheLast) {
  produce();
  scheduler.run_tasks();
  for (int i = 0; i < 50; ++i) produce();
  EXPECT_THAT(acks, ElementsAre());
  EXPECT_EQ(partition().high_watermark(), Offset(0));

  scheduler.run_job();
  EXPECT_THAT(acks, ElementsAre(kNone));
  EXPECT_EQ(partition().high_watermark(), Offset(1));

  scheduler.run_all();
  EXPECT_EQ(acks, std::vector(51, kNone));
  EXPECT_EQ(disk.syncs, 2);
  cut_power_and_start();
  EXPECT_EQ(partition().high_watermark(), Offset(51));
}

TEST_F(Partitions, WithoutSyncBeforeAckAnswerAtOnceAndSyncAtTheNextRound) {
  change([](auto& proposal) { std::ignore = proposal.configure_topic("t", {{"sync.before.ack", "false"}}); });
  produce();
  EXPECT_THAT(acks, ElementsAre(kNone));
  scheduler.run_all();
  EXPECT_EQ(disk.syncs, 0);

  partition().maintain();
  scheduler.run_all();
  produce();
  EXPECT_EQ(partition().high_watermark(), Offset(2));
  cut_power_and_start();
  EXPECT_EQ(partition().high_watermark(), Offset(1));
}

TEST_F(Partitions, WithoutSyncBeforeAckStillSyncAMarkerBeforeTheyConfirmIt) {
  change([](auto& proposal) { std::ignore = proposal.configure_topic("t", {{"sync.before.ack", "false"}}); });
  produce(transactional_batch({"a"}, {7, 0}, 0));
  ASSERT_TRUE(partition().append_marker({7, 0, true, 0, 1}));
  for (size_t round = 1; round <= 2; ++round) {
    partition().when_synced_and_committed(Offset(2),
                                          [&](const Answer<>& outcome) { acks.push_back(code_of(outcome)); });
    EXPECT_EQ(acks.size(), round);
    scheduler.run_all();
  }
  EXPECT_THAT(acks, ElementsAre(kNone, kNone, kNone));
  cut_power_and_start();
  EXPECT_EQ(partition().last_stable_offset(), Offset(2));
}

TEST_F(Partitions, AcknowledgeARetryOnlyOnceItsOriginalIsDurable) {
  produce(idempotent_batch({"a"}, 7, 0));
  produce(idempotent_batch({"a"}, 7, 0));
  EXPECT_THAT(acks, ElementsAre());
  scheduler.run_all();
  EXPECT_THAT(acks, ElementsAre(kNone, kNone));
  EXPECT_EQ(partition().high_watermark(), Offset(1));
}

TEST_F(Partitions, NeverAcknowledgeOrRepeatAFailedSync) {
  produce();
  scheduler.run_tasks();
  produce();
  disk.sync_fails = true;
  scheduler.run_job();
  disk.sync_fails = false;
  produce();
  replicas->maintain();
  bool closed = false;
  replicas->close([&] { closed = true; });
  scheduler.run_all();
  EXPECT_EQ(acks, std::vector(3, kStorageError));
  EXPECT_EQ(partition().high_watermark(), Offset(0));
  EXPECT_EQ(disk.syncs, 1);
  EXPECT_EQ(failures, 1);
  EXPECT_TRUE(closed);
}

TEST_F(Partitions, ConfirmADeletionOfRecordsOnlyOnceItIsDurable) {
  produce(batch_of({"a", "b", "c"}));
  scheduler.run_all();
  const auto note = [this](const Answer<>& done) { acks.push_back(code_of(done)); };
  partition().delete_before(Offset(4), note);
  partition().delete_before(Offset(2), note);
  EXPECT_THAT(acks, ElementsAre(kNone, kOffsetOutOfRange));
  scheduler.run_all();
  EXPECT_THAT(acks, ElementsAre(kNone, kOffsetOutOfRange, kNone));
  cut_power_and_start();
  EXPECT_EQ(partition().log().start_offset(), Offset(2));
}

TEST_F(Partitions, OfADeletedTopicFailTheirWaitersAndLeaveItsSuccessorAlone) {
  produce();
  scheduler.run_tasks();
  change([](auto& proposal) { std::ignore = proposal.delete_topic("t"); });
  change([](auto& proposal) { std::ignore = proposal.create_topic({"t"}); });
  produce(batch_of({"x", "y"}));
  scheduler.run_all();
  EXPECT_THAT(acks, ElementsAre(kUnknownTopicOrPartition, kNone));
  EXPECT_EQ(disk.files(".log").size(), 1);
  cut_power_and_start();
  EXPECT_EQ(partition().high_watermark(), Offset(2));
  EXPECT_EQ(disk.files(".log").size(), 1);
}

TEST_F(Partitions, FinishClosingEvenIfTheirTopicIsDeletedMeanwhile) {
  produce();
  bool closed = false;
  replicas->close([&] { closed = true; });
  change([](auto& proposal) { std::ignore = proposal.delete_topic("t"); });
  EXPECT_FALSE(closed);
  scheduler.run_all();
  EXPECT_TRUE(closed);
  EXPECT_THAT(disk.files(".log"), ElementsAre());
}

TEST_F(Partitions, CheckTheClientsLeaderEpoch) {
  partition().update({{NodeId(1)}, {NodeId(1)}, NodeId(1), LeaderEpoch(3)}, partition().log().config());
  EXPECT_EQ(code_of(replicas->leader_of("t", 0, LeaderEpoch(2))), kFencedLeaderEpoch);
  EXPECT_EQ(code_of(replicas->leader_of("t", 0, LeaderEpoch(3))), kNone);
  EXPECT_EQ(code_of(replicas->leader_of("t", 0, LeaderEpoch(4))), kUnknownLeaderEpoch);
}

TEST_F(Coordinators, ShowAndAcknowledgeAnOffsetOnlyOnceItIsDurable) {
  commit("g", 5);
  EXPECT_EQ(committed("g"), -1);
  EXPECT_THAT(acks, ElementsAre());
  scheduler.run_all();
  EXPECT_EQ(committed("g"), 5);
  commit("g", 6);
  cut_power_and_start();
  EXPECT_THAT(acks, ElementsAre(kNone, kCoordinatorNotAvailable));
  EXPECT_EQ(committed("g"), 5);
}

TEST_F(Coordinators, KeepTheirTopicSmall) {
  commit("g", 0);
  scheduler.run_all();
  const CommittedOffset bulky{.metadata = std::string(4000, 'm'), .topic_id = metadata.find_topic("t")->id};
  for (int i = 0; i < 1000; ++i) groups->commit("g", {}, {{{"t", 0}, bulky}}, [](ErrorCode) {});
  commit("g", 7);
  scheduler.run_all();
  replicas->maintain();
  scheduler.run_all();
  uint64_t bytes = 0;
  for (const std::string& path : disk.files(".log")) bytes += must(must(disk.open(path))->size());
  EXPECT_LT(bytes, 1'100'000);
  cut_power_and_start();
  EXPECT_EQ(committed("g"), 7);
}

TEST_F(Coordinators, ForgetAGroupThatHasBeenEmptyAndIdleForAWeek) {
  commit("idle", 1);
  commit("busy", 1);
  scheduler.advance(std::chrono::days(6));
  commit("busy", 2);
  scheduler.run_all();
  cut_power_and_start();
  scheduler.advance(std::chrono::days(1));
  groups->maintain();
  scheduler.run_all();
  cut_power_and_start();
  EXPECT_THAT(acks, Each(kNone));
  EXPECT_EQ(committed("idle"), -1);
  EXPECT_EQ(committed("busy"), 2);
  EXPECT_EQ(groups->list(false).size(), 1);
}

TEST_F(Coordinators, DoNotCarryAnOffsetOverToANewTopicOfTheSameName) {
  commit("g", 5);
  scheduler.run_all();
  change([](auto& proposal) { std::ignore = proposal.delete_topic("t"); });
  change([](auto& proposal) { std::ignore = proposal.create_topic({"t"}); });
  EXPECT_EQ(committed("g"), -1);
  cut_power_and_start();
  EXPECT_EQ(committed("g"), -1);
}

TEST_F(Coordinators, RestoreMembersAndTimeThemOut) {
  std::string member;
  groups->join({.group_id = "g", .session_timeout_ms = 6000, .protocol_type = "consumer", .protocols = {{"range"}}}, {},
               [&](const JoinGroupResponse& joined) { member = joined.member_id; });
  groups->sync({.group_id = "g", .claim = {1, member}, .assignments = {{member, {"all"}}}},
               [&](const SyncGroupResponse& synced) { acks.push_back(synced.error); });
  scheduler.run_all();
  ASSERT_THAT(acks, ElementsAre(kNone));

  cut_power_and_start();
  scheduler.advance(base::Seconds(5));
  EXPECT_EQ(groups->heartbeat({"g", {1, member}}), kNone);
  scheduler.advance(base::Seconds(5));
  EXPECT_EQ(groups->describe("g").members.at(0).assignment.bytes, "all");
  scheduler.advance(base::Seconds(1));
  cut_power_and_start();
  EXPECT_EQ(groups->describe("g").state, "Empty");
}

TEST_F(Simulated, NoConsumerGroupIsStoredWhileAnOlderNodeCouldComeToReadIt) {
  ConsumerGroupHeartbeatRequest request{.group_id = "g", .member_id = "a", .rebalance_timeout_ms = 1, .regex = "t"};
  request.owned.emplace();
  const auto join = [&] {
    groups->heartbeat(request, {}, [this](const auto& answer) { acks.push_back(code_of(answer)); });
    scheduler.run_all();
    return replicas->find(kOffsetsTopic, offsets_partition_of("g"))->log().end_offset();
  };
  EXPECT_EQ(join(), Offset(0));
  change([](auto& proposal) { proposal.raise_protocol(); });
  EXPECT_GT(join(), Offset(0));
  EXPECT_THAT(acks, ElementsAre(ErrorCode::kCoordinatorLoadInProgress, ErrorCode::kNone));
}

}  // namespace
}  // namespace broker
