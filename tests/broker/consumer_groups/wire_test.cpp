#include "broker/protocol/transaction_messages.h"
#include "tests/broker/consumer_groups/topics.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using Beat = ConsumerGroupHeartbeatRequest;

class ConsumerProtocol : public NodeFixture {
 protected:
  ConsumerProtocol() { create_topic("t", 2); }

  Uuid id_of(const std::string& topic) {
    return client->call(MetadataRequest{.topics = {{{.name = topic}}}}).topics.at(0).id;
  }

  static Beat joining(const std::string& member) {
    return {.group_id = "g",
            .member_id = member,
            .rebalance_timeout_ms = 60'000,
            .topics = {{"t"}},
            .owned = std::vector<PartitionsOfTopic>()};
  }

  ConsumerGroupHeartbeatResponse join(const std::string& member) { return client->call(joining(member)); }

  ConsumerGroupHeartbeatResponse beat(const std::string& member, int32_t epoch, std::vector<int32_t> owned) {
    Beat request = joining(member);
    request.member_epoch = epoch;
    request.owned = {{id_of("t"), std::move(owned)}};
    return client->call(request);
  }

  static std::vector<int32_t> assigned(const ConsumerGroupHeartbeatResponse& response) {
    const auto& topics = response.assignment.value().topics;
    return topics.empty() ? std::vector<int32_t>() : topics.at(0).partitions;
  }

  ErrorCode commit(const MemberClaim& claim, int64_t offset, int16_t version = 9, const std::string& group = "g") {
    const OffsetCommitRequest request{.group_id = group, .claim = claim, .topics = {{"t", {{1, Offset(offset)}}}}};
    return only_partition(client->call(request, version)).error;
  }

  int64_t committed() { return only_partition(client->call(OffsetFetchRequest{"g"})).offset.value; }
  ConsumerGroupDescribeResponse::Group describe() {
    return client->call(ConsumerGroupDescribeRequest{{"g"}}).groups.at(0);
  }
};

TEST_F(ConsumerProtocol, OwnershipOutlastsAKill) {
  const int32_t first = join("a").member_epoch;
  const int32_t second = join("b").member_epoch;
  EXPECT_THAT(assigned(beat("a", first, {0, 1})), ElementsAre(0));
  restart_as_if_killed();
  EXPECT_THAT(assigned(beat("b", second, {})), ElementsAre());
  EXPECT_EQ(commit({first, "a"}, 7), kNone);
  EXPECT_EQ(beat("a", first, {0}).member_epoch, second);
  EXPECT_THAT(assigned(beat("b", second, {})), ElementsAre(1));
  restart_as_if_killed();
  EXPECT_EQ(describe().state, "Stable");
  EXPECT_EQ(commit({first, "a"}, 8), kStaleMemberEpoch);
  EXPECT_EQ(commit({first, "a"}, 8, 8), kIllegalGeneration);
  EXPECT_EQ(committed(), 7);
}

TEST_F(ConsumerProtocol, AnAnswerWaitsForTheDisk) {
  disk.hold_syncs();
  WireClient member(options.listen);
  member.send(joining("a"));
  ASSERT_TRUE(eventually([&] { return describe().members.size() == 1; }));
  EXPECT_FALSE(member.has_input());
  disk.release_syncs();
  EXPECT_THAT(assigned(member.receive<Beat>()), ElementsAre(0, 1));
}

TEST_F(ConsumerProtocol, TheBrokerSetsTheTimingAndEndsSessions) {
  options.consumer_timing = {base::Millis(200), base::Millis(70)};
  restart();
  EXPECT_EQ(join("a").heartbeat_interval_ms, 70);
  EXPECT_TRUE(eventually([&] { return describe().state == "Empty"; }));
  restart_as_if_killed();
  EXPECT_EQ(describe().error, kNone);
}

TEST_F(ConsumerProtocol, ARegexFindsNewTopicsWhoseNamesMetadataTells) {
  Beat request = joining("");
  EXPECT_EQ(client->call(request).error, kInvalidRequest);
  const ConsumerGroupHeartbeatResponse joined = client->call(request, 0);
  request = {"g", joined.member_id.value(), joined.member_epoch};
  request.regex = "u.";
  request.member_epoch = client->call(request).member_epoch;
  create_topic("u1");
  request.regex.reset();
  const std::set<PartitionKey> keys = keys_in(client->call(request).assignment.value());
  ASSERT_TRUE(keys.contains({id_of("u1"), 0}));

  const auto found = client->call(MetadataRequest{.topics = {{{id_of("u1")}, {Uuid{1, 2}}}}}).topics;
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].name, "u1");
  EXPECT_EQ(found[1].error, kUnknownTopicId);
  EXPECT_EQ(found[1].name, std::nullopt);
}

TEST_F(ConsumerProtocol, OneRequestFetchesTheOffsetsOfSeveralGroups) {
  const int32_t epoch = join("a").member_epoch;
  ASSERT_EQ(commit({epoch, "a"}, 5), kNone);
  EXPECT_EQ(commit({epoch, "a"}, 6, 9, "h"), kGroupIdNotFound);
  ASSERT_EQ(commit({}, 6, 9, "h"), kNone);
  const auto groups = client->call(BatchedOffsetFetchRequest{{{"g", "a", epoch}, {"h"}, {"none"}}}).groups;
  ASSERT_EQ(groups.size(), 3);
  EXPECT_EQ(only_partition(groups[0]).offset, Offset(5));
  EXPECT_EQ(only_partition(groups[1]).offset, Offset(6));
  EXPECT_TRUE(groups[2].topics.empty());
  EXPECT_EQ(client->call(BatchedOffsetFetchRequest{{{"g", "a", epoch + 1}}}).groups.at(0).error, kStaleMemberEpoch);
  EXPECT_EQ(client->call(BatchedOffsetFetchRequest{{{"g", "b", epoch}}}).groups.at(0).error, kUnknownMemberId);
}

TEST_F(ConsumerProtocol, OldAndNewToolsSeeTheGroup) {
  join("a");
  join("b");
  ASSERT_EQ(commit({}, 1, 9, "h"), kNone);
  const auto listed = client->call(ListGroupsRequest{{"reconciling"}, {"Consumer"}}).groups;
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].type, "consumer");
  EXPECT_EQ(client->call(ListGroupsRequest{.types = {"classic"}}).groups.at(0).id, "h");
  EXPECT_EQ(client->call(ListGroupsRequest{}, 4).groups.at(0).state, "PreparingRebalance");
  EXPECT_EQ(client->call(ConsumerGroupDescribeRequest{{"h"}}).groups.at(0).error, kGroupIdNotFound);

  EXPECT_THAT(describe().members.at(0).assignment.topics.at(0).partitions, ElementsAre(0, 1));
  EXPECT_THAT(describe().members.at(0).target.topics.at(0).partitions, ElementsAre(0));
  const DescribeGroupsResponse::Group old = client->call(DescribeGroupsRequest{{"g"}}).groups.at(0);
  EXPECT_EQ(old.protocol, "uniform");
  EXPECT_THAT(ClassicAssignment::parse(old.members.at(0).assignment).value().topics.at(0).partitions,
              ElementsAre(0, 1));
}

TEST_F(ConsumerProtocol, OffsetsStayThroughEachChangeOfProtocolUntilTheGroupIsDeleted) {
  ASSERT_EQ(commit({}, 3), kNone);
  join("a");
  EXPECT_EQ(client->call(DeleteGroupsRequest{{"g"}}).groups.at(0).error, kNonEmptyGroup);
  EXPECT_EQ(only_partition(client->call(OffsetDeleteRequest{"g", {{"t", {{1}}}}})).error, kGroupSubscribedToTopic);
  const JoinGroupRequest classic{
      "g", 60'000, 60'000, "", {}, "consumer", {{"range", ClassicSubscription{{"t"}}.encode()}}};
  const std::string member = client->call(classic, 3).member_id;
  restart_as_if_killed();
  EXPECT_EQ(describe().members.size(), 2);
  ASSERT_EQ(client->call(Beat{"g", "a", Beat::kLeaveEpoch}).error, kNone);
  restart_as_if_killed();
  EXPECT_EQ(client->call(ListGroupsRequest{}).groups.at(0).type, "classic");
  client->call(LeaveGroupRequest{"g", member}, 2);

  EXPECT_THAT(assigned(join("b")), ElementsAre(0, 1));
  EXPECT_EQ(committed(), 3);
  client->call(Beat{"g", "b", Beat::kLeaveEpoch});
  EXPECT_EQ(client->call(DeleteGroupsRequest{{"g"}}).groups.at(0).error, kNone);
  restart_as_if_killed();
  EXPECT_TRUE(client->call(ListGroupsRequest{}).groups.empty());
}

TEST_F(ConsumerProtocol, ATransactionCommitsOnlyOffsetsThatItsMemberStillHolds) {
  const int32_t first = join("a").member_epoch;
  join("b");
  beat("a", first, {0});
  client->call(FindCoordinatorRequest{"books", FindCoordinatorRequest::KeyType::kTransaction});
  InitProducerIdResponse producer;
  ASSERT_TRUE(eventually([&] {
    producer = client->call(InitProducerIdRequest{"books", 60'000});
    return producer.error == kNone;
  }));
  const auto commit_to = [&](int32_t partition, const std::string& member) {
    const TxnOffsetCommitRequest request{.transactional_id = "books",
                                         .group_id = "g",
                                         .producer = {producer.producer_id, producer.producer_epoch},
                                         .claim = {first, member},
                                         .topics = {{"t", {{partition, Offset(9)}}}}};
    return only_partition(client->call(request)).error;
  };
  EXPECT_EQ(commit_to(1, "a"), kIllegalGeneration);
  EXPECT_EQ(commit_to(0, "gone"), kUnknownMemberId);
  EXPECT_EQ(commit_to(0, "a"), kNone);
  const auto fetched = client->call(BatchedOffsetFetchRequest{{{"g"}}, true}).groups.at(0);
  EXPECT_EQ(only_partition(fetched).error, kUnstableOffsetCommit);
}

}  // namespace
}  // namespace broker
