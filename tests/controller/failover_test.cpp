#include <fmt/format.h>
#include <gmock/gmock.h>

#include <ranges>

#include "controller/metadata/proposal.h"
#include "tests/support/expect.h"

namespace controller {
namespace {

class Cluster : public testing::Test {
 protected:
  /// Gives the number of records.
  size_t change(const std::function<void(Proposal&)>& decide) {
    Proposal proposal(metadata, random);
    decide(proposal);
    for (const Record& record : support::must(decode_records(encode_records(proposal.records()))))
      metadata.replay(record);
    return proposal.records().size();
  }

  void start(int id, const std::vector<LogDefect>& defects = {}, uint64_t folder = 1,
             const std::optional<std::string>& rack = {}) {
    change([&](Proposal& proposal) {
      proposal.register_broker({.id = NodeId(id), .folder_id = {folder, 1}, .rack = rack}, defects);
    });
  }

  size_t turn(int id, BrokerState state) {
    return change([&](Proposal& proposal) { proposal.set_broker_state(NodeId(id), state); });
  }

  void create(const NewTopic& topic) {
    change([&](Proposal& proposal) { proposal.create_topic(topic).value(); });
  }

  /// Brings every replica in sync, and so ends every move.
  void catch_up() {
    std::vector<InSyncChange> changes;
    for (const auto& [name, topic] : metadata.topics()) {
      for (int32_t index = 0; const PartitionInfo& partition : topic.partitions) {
        changes.push_back({{topic.id, index++}, partition.partition_epoch});
        for (const NodeId id : partition.replicas)
          changes.back().joining.push_back({id, metadata.find_broker(id)->epoch});
      }
    }
    change([&](Proposal& proposal) { proposal.change_in_sync(changes); });
    change([&](Proposal& proposal) { proposal.restore_leaders([](NodeId) { return true; }); });
  }

  std::mt19937_64 random;
  Metadata metadata;
};

class Elections : public Cluster {
 protected:
  Elections() {
    for (int id = 1; id <= 3; ++id) start(id);
    create({.name = "t", .assignment = {{NodeId(1), NodeId(2), NodeId(3)}}});
    key = {metadata.find_topic("t")->id, 0};
  }

  const PartitionInfo& partition() { return *metadata.find_partition(key); }
  std::string state() {
    return fmt::format("leader {}, in sync {}, eligible {}", partition().leader, fmt::join(partition().in_sync, ""),
                       fmt::join(partition().eligible, ""));
  }
  void fence_all() {
    for (int id = 1; id <= 3; ++id) turn(id, BrokerState::kFenced);
  }
  void start_torn(int id, int64_t end) { start(id, {{key, LogEnd{LeaderEpoch(0), end}}}); }

  PartitionKey key;
};

TEST_F(Elections, WaitForAReplicaThatLeftBelowTheMinimum) {
  fence_all();
  EXPECT_EQ(state(), "leader -1, in sync , eligible 23");
  turn(1, BrokerState::kLive);
  EXPECT_EQ(state(), "leader -1, in sync , eligible 23");
  start(2);
  EXPECT_EQ(state(), "leader 2, in sync 2, eligible 3");
  EXPECT_EQ(partition().leader_epoch.value, 4);
  catch_up();
  EXPECT_EQ(state(), "leader 1, in sync 21, eligible ");
}

TEST_F(Elections, PassOverWipedAndDamagedReplicas) {
  fence_all();
  start(2, {}, 99);
  start(3, {{key}});
  EXPECT_EQ(state(), "leader -1, in sync , eligible ");
  start(2, {}, 99);
  EXPECT_EQ(partition().leader, kNoNode);
  change([](Proposal& proposal) { proposal.accept_loss(NodeId(3), "t").value(); });
  EXPECT_EQ(state(), "leader 3, in sync 3, eligible ");
}

TEST_F(Elections, TakeTheLongestOfTornLogsButNotOneAloneWhileAWholeOneMayReturn) {
  fence_all();
  start_torn(2, 10);
  EXPECT_EQ(state(), "leader -1, in sync , eligible 3");
  start_torn(3, 9);
  EXPECT_EQ(state(), "leader 2, in sync 2, eligible ");
}

TEST_F(Elections, ForgetEligibilityWhenTheMinimumIsLowered) {
  turn(3, BrokerState::kFenced);
  turn(2, BrokerState::kFenced);
  EXPECT_EQ(state(), "leader 1, in sync 1, eligible 2");
  change([](Proposal& proposal) { proposal.configure_topic("t", {{"min.insync.replicas", "1"}}).value(); });
  EXPECT_EQ(state(), "leader 1, in sync 1, eligible ");
}

TEST_F(Elections, AdmitNobodyOnAnOldPartitionEpochOrBrokerEpoch) {
  start(3);
  const auto ask = [&](int32_t partition_epoch, int64_t broker_epoch) {
    const InSyncChange in_sync_change{key, partition_epoch, {}, {{NodeId(3), broker_epoch}}};
    change([&](Proposal& proposal) { proposal.change_in_sync({&in_sync_change, 1}); });
    return state();
  };
  EXPECT_EQ(ask(0, 2), "leader 1, in sync 12, eligible ");
  EXPECT_EQ(ask(1, 1), "leader 1, in sync 12, eligible ");
  EXPECT_EQ(ask(1, 2), "leader 1, in sync 12, eligible ");
  EXPECT_EQ(ask(2, 2), "leader 1, in sync 123, eligible ");
}

TEST_F(Elections, KeepTheLastReplicaThatHasTheRecordsEvenIfItIsDamaged) {
  const auto withdraw = [&](int id) {
    return change([&](Proposal& proposal) {
      std::ignore = proposal.withdraw_replica(NodeId(id), key, partition().leader_epoch);
    });
  };
  EXPECT_EQ(withdraw(1), 1);
  EXPECT_EQ(withdraw(2), 1);
  EXPECT_EQ(withdraw(3), 0);
  EXPECT_EQ(state(), "leader 3, in sync 3, eligible ");
}

TEST_F(Elections, OutlastASnapshot) {
  turn(1, BrokerState::kFenced);
  turn(2, BrokerState::kStopped);
  Metadata restored;
  for (const Record& record : support::must(decode_records(encode_records(metadata.snapshot()))))
    restored.replay(record);
  EXPECT_TRUE(*restored.find_partition(key) == partition());
  EXPECT_EQ(restored.find_broker(NodeId(2))->status.state, BrokerState::kStopped);
  EXPECT_EQ(restored.displaced().size(), 1);
}

class Placement : public Cluster {
 protected:
  /// How much more the busiest usable broker has than the idlest: of replicas, and of leaders.
  std::pair<int, int> spread() {
    std::map<NodeId, int> replicas;
    std::map<NodeId, int> leaders;
    for (const auto& [id, broker] : metadata.brokers()) {
      if (broker.takes_replicas()) replicas[id] = leaders[id] = 0;
    }
    for (const PartitionInfo& partition : partitions()) {
      ++leaders.at(partition.leader);
      for (const NodeId id : partition.replicas) ++replicas.at(id);
    }
    const auto range = [](const auto& counts) {
      const auto [least, most] = std::ranges::minmax(counts | std::views::values);
      return most - least;
    };
    return {range(replicas), range(leaders)};
  }

  size_t fewest_racks() {
    size_t fewest = SIZE_MAX;
    for (const PartitionInfo& partition : partitions()) {
      std::set<std::string> racks;
      for (const NodeId id : partition.replicas)
        racks.insert(metadata.find_broker(id)->rack.value_or(std::to_string(id.value)));
      fewest = std::min(fewest, racks.size());
    }
    return fewest;
  }

  const std::vector<PartitionInfo>& partitions() { return metadata.find_topic("t")->partitions; }
  size_t rebalance(std::optional<int32_t> factor = {}) {
    return change([&](Proposal& proposal) { proposal.rebalance(factor).value(); });
  }
};

TEST_F(Placement, UsesEveryRackEvenOneThatIsDown) {
  for (int id = 1; id <= 6; ++id) start(id, {}, 1, std::to_string((id + 1) / 2));
  turn(5, BrokerState::kFenced);
  turn(6, BrokerState::kFenced);
  create({"t", 60});
  EXPECT_EQ(fewest_racks(), 3);
  for (const PartitionInfo& partition : partitions()) EXPECT_EQ(partition.in_sync.size(), 2);
}

TEST_F(Placement, IsEvenAndAFailoverTouchesOnlyTheLostBrokersPartitions) {
  for (int id = 1; id <= 20; ++id) start(id);
  create({"t", 2000});
  EXPECT_LE(spread(), std::pair(2, 0));
  EXPECT_EQ(spread().second, 0);
  EXPECT_EQ(fewest_racks(), 3);
  const size_t hosted = metadata.partitions_on(NodeId(7)).size();
  EXPECT_EQ(turn(7, BrokerState::kFenced), 1 + hosted);
  std::map<NodeId, int> led;
  for (const PartitionInfo& partition : partitions()) EXPECT_LT(++led[partition.leader], 115);
}

TEST_F(Placement, RaisesTheFactorAndOnlyThenTheMinimum) {
  start(1);
  create({.name = "t", .partitions = 10, .config = {{"min.insync.replicas", "1"}}});
  for (int id = 2; id <= 5; ++id) start(id);
  rebalance(3);
  const auto minimum = [&] { return min_in_sync(metadata.find_topic("t")->config, partitions()[0].factor()); };
  EXPECT_EQ(minimum(), 1);
  catch_up();
  EXPECT_EQ(minimum(), 2);
  EXPECT_EQ(spread(), std::pair(0, 0));
  EXPECT_EQ(rebalance(), 0);
}

TEST_F(Placement, RepairsRacksAndDrainsABroker) {
  for (int id = 1; id <= 3; ++id) start(id, {}, 1, "a");
  create({"t", 12});
  for (int id = 4; id <= 7; ++id) start(id, {}, 1, id % 2 == 0 ? "b" : "c");
  rebalance();
  catch_up();
  EXPECT_EQ(fewest_racks(), 3);
  EXPECT_LE(spread().second, 1);
  change([](Proposal& proposal) { proposal.drain(NodeId(1)).value(); });
  EXPECT_FALSE(metadata.partitions_on(NodeId(1)).empty());
  catch_up();
  EXPECT_TRUE(metadata.partitions_on(NodeId(1)).empty());
  EXPECT_EQ(fewest_racks(), 3);
}

}  // namespace
}  // namespace controller
