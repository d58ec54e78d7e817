#include "controller/metadata/proposal.h"

#include <gmock/gmock.h>

#include "tests/support/expect.h"

namespace controller {
namespace {

using enum Refusal::Kind;
using testing::HasSubstr;

class Proposals : public testing::Test {
 protected:
  Proposals() {
    for (int id = 1; id <= 4; ++id) {
      Proposal proposal(metadata, random);
      proposal.register_broker({NodeId(id)});
      replay(proposal);
    }
  }

  void replay(const Proposal& proposal) {
    for (const Record& record : support::must(decode_records(encode_records(proposal.records()))))
      metadata.replay(record);
  }

  Decided<TopicInfo> create(const NewTopic& topic) {
    Proposal proposal(metadata, random);
    Decided<TopicInfo> created = proposal.create_topic(topic);
    replay(proposal);
    return created;
  }

  template <typename T>
  static std::optional<Refusal::Kind> kind_of(const Decided<T>& decided) {
    return decided ? std::nullopt : std::optional(decided.error().kind);
  }

  std::mt19937_64 random;
  Metadata metadata;
};

TEST_F(Proposals, ChangeNothingUntilTheirRecordsAreReplayed) {
  Proposal proposal(metadata, random);
  ASSERT_TRUE(proposal.create_topic({"orders"}));
  EXPECT_EQ(metadata.find_topic("orders"), nullptr);
  replay(proposal);
  const TopicInfo* topic = metadata.find_topic("orders");
  ASSERT_NE(topic, nullptr);
  EXPECT_EQ(metadata.find_topic(topic->id), topic);
  ASSERT_EQ(topic->partitions.size(), 1);
  EXPECT_EQ(topic->partitions[0].replicas.size(), 3);
  EXPECT_EQ(topic->partitions[0].in_sync, topic->partitions[0].replicas);
}

TEST_F(Proposals, SpreadLeadersAndNeverRepeatABroker) {
  std::map<NodeId, int> led;
  for (int i = 0; i < 8; ++i) {
    const PartitionInfo partition = create({.name = std::to_string(i), .replication_factor = 4})->partitions.at(0);
    EXPECT_EQ(std::set(partition.replicas.begin(), partition.replicas.end()).size(), 4);
    ++led[partition.leader];
  }
  for (int id = 1; id <= 4; ++id) EXPECT_EQ(led[NodeId(id)], 2);
}

TEST_F(Proposals, RefuseBadTopics) {
  ASSERT_TRUE(create({"taken"}));
  EXPECT_EQ(kind_of(create({"taken"})), kTopicExists);
  for (const std::string& name : std::vector<std::string>{"", ".", "..", "a/b", "é", std::string(250, 'a')}) {
    EXPECT_EQ(kind_of(create({name})), kInvalidName) << name;
  }
  EXPECT_EQ(kind_of(create({"t", 0})), kInvalidPartitions);
  EXPECT_EQ(kind_of(create({"t", INT32_MAX})), kInvalidPartitions);
  EXPECT_EQ(kind_of(create({"t", 1, 5})), kInvalidReplicationFactor);
  EXPECT_EQ(kind_of(create({"t", 1, 0})), kInvalidReplicationFactor);
  for (const Assignment& assignment :
       std::vector<Assignment>{{{NodeId(9)}}, {{NodeId(1), NodeId(1)}}, {{NodeId(1)}, {}}, Assignment(1)}) {
    EXPECT_EQ(kind_of(create({.name = "t", .assignment = assignment})), kInvalidAssignment);
  }
  EXPECT_EQ(metadata.topics().size(), 1);
}

TEST_F(Proposals, ChangeATopicOnlyOnce) {
  ASSERT_TRUE(create({"t"}));
  Proposal proposal(metadata, random);
  EXPECT_TRUE(proposal.delete_topic("t"));
  EXPECT_EQ(kind_of(proposal.delete_topic("t")), kRepeated);
  EXPECT_EQ(kind_of(proposal.grow_topic("t", 2, {})), kRepeated);
  EXPECT_TRUE(proposal.create_topic({"u"}));
  EXPECT_EQ(kind_of(proposal.create_topic({"u"})), kTopicExists);
  replay(proposal);
  EXPECT_EQ(metadata.find_topic("t"), nullptr);
  EXPECT_EQ(metadata.partition_count(), 1);
}

TEST_F(Proposals, OnlyGrowTopics) {
  ASSERT_TRUE(create({"t", 2, 1}));
  EXPECT_EQ(kind_of(Proposal(metadata, random).grow_topic("t", 2, {})), kInvalidPartitions);
  EXPECT_EQ(kind_of(Proposal(metadata, random).grow_topic("u", 3, {})), kUnknownTopic);
  EXPECT_EQ(kind_of(Proposal(metadata, random).grow_topic("t", 4, {{NodeId(1)}})), kInvalidAssignment);
  Proposal proposal(metadata, random);
  ASSERT_TRUE(proposal.grow_topic("t", 3, {{NodeId(4)}}));
  replay(proposal);
  EXPECT_EQ(metadata.find_topic("t")->partitions.at(2).leader, NodeId(4));
}

TEST_F(Proposals, KeepTheClusterIdAndRaiseTheEpochOfAReturningBroker) {
  const std::optional<Uuid> cluster = metadata.cluster_id();
  Proposal proposal(metadata, random);
  proposal.register_broker({NodeId(2)});
  replay(proposal);
  EXPECT_EQ(metadata.cluster_id(), cluster);
  EXPECT_EQ(metadata.brokers().at(NodeId(2)).epoch, 2);
}

class PartitionAdmin : public Proposals {
 protected:
  using Nodes = std::vector<NodeId>;

  PartitionAdmin() { create({.name = "t", .assignment = {{NodeId(1), NodeId(2)}}}).value(); }

  template <typename Decision, typename... Arguments>
  std::optional<Refusal::Kind> decide(Decision decision, const Arguments&... arguments) {
    Proposal proposal(metadata, random);
    const Decided<> decided = (proposal.*decision)("t", 0, arguments...);
    replay(proposal);
    return kind_of(decided);
  }

  void turn(int broker, BrokerState state) {
    Proposal proposal(metadata, random);
    proposal.set_broker_state(NodeId(broker), state);
    replay(proposal);
  }

  const PartitionInfo& partition() { return metadata.find_topic("t")->partitions.at(0); }
};

TEST_F(PartitionAdmin, KeepsTheOldReplicasDuringAMoveAndReturnsToThemWhenItIsCancelled) {
  EXPECT_EQ(decide(&Proposal::reassign, std::nullopt), kNotMoving);
  EXPECT_EQ(decide(&Proposal::reassign, Nodes{NodeId(3), NodeId(3)}), kInvalidAssignment);
  EXPECT_EQ(decide(&Proposal::reassign, Nodes{NodeId(3), NodeId(4)}), std::nullopt);
  EXPECT_EQ(partition().replicas.size(), 4);
  EXPECT_EQ(partition().leader, NodeId(1));
  EXPECT_EQ(decide(&Proposal::reassign, std::nullopt), std::nullopt);
  EXPECT_FALSE(partition().moving());
  EXPECT_EQ(partition().replicas, (Nodes{NodeId(1), NodeId(2)}));
}

TEST_F(PartitionAdmin, ElectsThePreferredLeaderOnlyIfItIsInSync) {
  EXPECT_EQ(decide(&Proposal::elect_preferred), kElectionNotNeeded);
  decide(&Proposal::reassign, Nodes{NodeId(2), NodeId(1)});
  EXPECT_EQ(decide(&Proposal::elect_preferred), std::nullopt);
  EXPECT_EQ(partition().leader, NodeId(2));
  turn(2, BrokerState::kFenced);
  turn(2, BrokerState::kLive);
  EXPECT_EQ(decide(&Proposal::elect_preferred), kPreferredNotInSync);
}

TEST_F(PartitionAdmin, ElectsUncleanlyOnlyWhereNobodyLeads) {
  EXPECT_EQ(decide(&Proposal::elect_unclean), kElectionNotNeeded);
  turn(2, BrokerState::kFenced);
  turn(1, BrokerState::kFenced);
  EXPECT_EQ(decide(&Proposal::elect_unclean), kNoLiveReplica);
  turn(2, BrokerState::kLive);
  ASSERT_EQ(partition().leader, kNoNode);
  EXPECT_EQ(decide(&Proposal::elect_unclean), std::nullopt);
  EXPECT_EQ(partition().leader, NodeId(2));
}

TEST(TopicSettings, DefaultToKafkas) {
  const TopicConfig config = TopicConfig::from({});
  EXPECT_EQ(config.retention_ms, 7 * 24 * 3600 * 1000);
  EXPECT_EQ(config.retention_bytes, -1);
  EXPECT_EQ(config.max_message_bytes, 1048588);
  EXPECT_TRUE(config.deletes);
  EXPECT_FALSE(config.compacts);
}

TEST(TopicSettings, TakeListsAndSpaces) {
  const ConfigOverrides overrides{{"cleanup.policy", "compact, delete"}, {"retention.ms", " -1 "}};
  ASSERT_TRUE(validate(overrides));
  const TopicConfig config = TopicConfig::from(overrides);
  EXPECT_TRUE(config.deletes && config.compacts);
  EXPECT_EQ(config.retention_ms, -1);
}

TEST(TopicSettings, AreRefusedWithTheWayOut) {
  const auto refusal = [](const ConfigOverrides& overrides) {
    const Decided<> valid = validate(overrides);
    return valid ? "accepted" : valid.error().message;
  };
  EXPECT_THAT(refusal({{"retension.ms", "1"}}), HasSubstr("nearest is 'retention.ms'"));
  EXPECT_THAT(refusal({{"retention.ms", "7d"}}), HasSubstr("a whole number from -1"));
  EXPECT_THAT(refusal({{"segment.bytes", "1"}}), HasSubstr("from 1024"));
  EXPECT_THAT(refusal({{"cleanup.policy", "delete,shred"}}), HasSubstr("delete,compact"));
  EXPECT_THAT(refusal({{"min.cleanable.dirty.ratio", "nan"}}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal({{"min.compaction.lag.ms", "9"}, {"max.compaction.lag.ms", "8"}}), HasSubstr("is above"));
}

TEST(Uuid, ReadsAsInKafka) {
  EXPECT_EQ((Uuid{0, 1}).text(), "AAAAAAAAAAAAAAAAAAAAAQ");
  EXPECT_EQ((Uuid{0x0011223344556677, 0x8899aabbccddeeff}).text(), "ABEiM0RVZneImaq7zN3u_w");
}

}  // namespace
}  // namespace controller
