#include "broker/protocol/group_messages.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using Operation = IncrementalAlterConfigsRequest::Operation;

class AdminApis : public NodeFixture {
 protected:
  MetadataResponse::Topic describe(const std::string& name) {
    return client->call(MetadataRequest{.topics = {{{.name = name}}}}).topics.at(0);
  }

  /// "VALUE", or "VALUE by default".
  std::string setting(const std::string& name) {
    const DescribeConfigsRequest request{{{ResourceType::kTopic, "t", std::vector{name}}}};
    const auto configs = client->call(request).resources.at(0).configs;
    EXPECT_EQ(configs.size(), 1);
    return configs.at(0).value.value() + (configs.at(0).source == ConfigSource::kDefault ? " by default" : "");
  }

  ErrorCode alter(const std::string& name, Operation operation, std::optional<std::string> value = {}) {
    const IncrementalAlterConfigsRequest request{{{ResourceType::kTopic, "t", {{name, operation, std::move(value)}}}}};
    return client->call(request).resources.at(0).error;
  }

  ErrorCode commit(const std::string& topic, int64_t offset, const std::string& metadata,
                   const MemberClaim& claim = {}) {
    const OffsetCommitRequest request{
        .group_id = "g", .claim = claim, .topics = {{topic, {{.offset = Offset(offset), .metadata = metadata}}}}};
    return only_partition(client->call(request)).error;
  }

  ErrorCode delete_group() { return client->call(DeleteGroupsRequest{{"g"}}).groups.at(0).error; }
};

TEST_F(AdminApis, CreateEachTopicOfARequestOrSayWhyNot) {
  const CreateTopicsRequest request{{{.name = "t"},
                                     {.name = "twice"},
                                     {.name = "twice"},
                                     {.name = "no spaces"},
                                     {.name = "a", .replication_factor = 3},
                                     {.name = "b", .configs = {{"retention", "1"}}},
                                     {.name = "c", .partitions = 1, .assignments = {{0, {NodeId(1)}}}},
                                     {.name = "u", .assignments = {{1, {NodeId(1)}}, {0, {NodeId(1)}}}}}};
  const CreateTopicsResponse response = client->call(request);
  std::vector<ErrorCode> errors;
  std::ranges::transform(response.topics, std::back_inserter(errors), &CreateTopicsResponse::Topic::error);
  EXPECT_THAT(errors, ElementsAre(kNone, kInvalidRequest, kInvalidTopic, kInvalidReplicationFactor, kInvalidConfig,
                                  kInvalidRequest, kNone));
  EXPECT_EQ(response.topics.at(0).id, describe("t").id);
  EXPECT_EQ(describe("t").partitions.size(), 1);
  EXPECT_EQ(describe("u").partitions.size(), 2);
  EXPECT_EQ(describe("twice").error, kUnknownTopicOrPartition);
  EXPECT_EQ(client->call(CreateTopicsRequest{{{"t"}}}).topics.at(0).error, kTopicAlreadyExists);

  EXPECT_EQ(client->call(CreateTopicsRequest{.topics = {{"v"}}, .validate_only = true}).topics.at(0).error, kNone);
  EXPECT_EQ(describe("v").error, kUnknownTopicOrPartition);
}

TEST_F(AdminApis, CreateATopicOnRequestOnlyIfTheNodeIsSetTo) {
  EXPECT_EQ(describe("t").error, kUnknownTopicOrPartition);
  options.auto_create_topics = true;
  restart();
  const MetadataRequest declining{.topics = {{{.name = "t"}}}, .allow_auto_creation = false};
  EXPECT_EQ(client->call(declining).topics.at(0).error, kUnknownTopicOrPartition);
  EXPECT_EQ(describe("t").partitions.size(), 1);
  EXPECT_EQ(describe("a/b").error, kInvalidTopic);
}

TEST_F(AdminApis, GiveATopicWithoutANumberTheNodesDefaultPartitions) {
  options.auto_create_topics = true;
  options.default_partitions = 3;
  restart();
  EXPECT_EQ(describe("automatic").partitions.size(), 3);
  const CreateTopicsRequest request{
      {{"default"}, {"given", 1}, {.name = "assigned", .assignments = {{0, {NodeId(1)}}}}}};
  const auto created = client->call(request).topics;
  EXPECT_EQ(created.at(0).partitions, 3);
  EXPECT_EQ(created.at(1).partitions, 1);
  EXPECT_EQ(created.at(2).partitions, 1);
  EXPECT_EQ(client->call(CreateTopicsRequest{{{"old"}}}, 4).topics.at(0).error, kNone);
  EXPECT_EQ(describe("old").partitions.size(), 3);
  const DescribeConfigsRequest asked{{{ResourceType::kBroker, "1", Lines{"num.partitions"}}}};
  const auto shown = client->call(asked).resources.at(0).configs.at(0);
  EXPECT_EQ(shown.value, "3");
  EXPECT_EQ(shown.source, ConfigSource::kStaticBroker);
}

TEST_F(AdminApis, GrowAndDeleteTopicsForGood) {
  create_topic("t");
  create_topic("u");
  produce("u", batch_of({"a"}));
  EXPECT_EQ(client->call(CreatePartitionsRequest{{{"t", 3}}}).topics.at(0).error, kNone);
  EXPECT_EQ(client->call(CreatePartitionsRequest{{{"t", 2}}}).topics.at(0).error, kInvalidPartitions);
  const DeleteTopicsRequest by_id{.topics = {{.id = describe("u").id}}};
  EXPECT_EQ(client->call(by_id).topics.at(0).name, "u");
  EXPECT_EQ(client->call(by_id).topics.at(0).error, kUnknownTopicId);
  EXPECT_EQ(client->call(DeleteTopicsRequest{.names = {"__consumer_offsets"}}, 1).topics.at(0).error, kInvalidRequest);
  EXPECT_EQ(client->call(CreateTopicsRequest{{{"__consumer_offsets", 1}}}).topics.at(0).error, kInvalidRequest);
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(options.data_dir / "logs"); }));
  restart_as_if_killed();
  EXPECT_EQ(describe("t").partitions.size(), 3);
  EXPECT_EQ(describe("u").error, kUnknownTopicOrPartition);
}

TEST_F(AdminApis, AlterSettingsWithEffectAtOnce) {
  create_topic("t", 1, {{"retention.ms", "-1"}});
  EXPECT_EQ(setting("retention.ms"), "-1");
  EXPECT_EQ(alter("cleanup.policy", Operation::kAppend, "compact"), kNone);
  EXPECT_EQ(setting("cleanup.policy"), "delete,compact");
  EXPECT_EQ(produce("t", batch_of({"no key"})).error, kInvalidRecord);
  EXPECT_EQ(alter("cleanup.policy", Operation::kSubtract, "delete"), kNone);
  EXPECT_EQ(alter("cleanup.policy", Operation::kAppend, "shred"), kInvalidConfig);
  EXPECT_EQ(alter("retention.ms", Operation::kAppend, "1"), kInvalidConfig);
  EXPECT_EQ(alter("retention.ms", Operation::kSet, "soon"), kInvalidConfig);
  EXPECT_EQ(alter("retention.ms", Operation::kDelete), kNone);
  restart();
  EXPECT_EQ(setting("retention.ms"), "604800000 by default");
  EXPECT_EQ(setting("cleanup.policy"), "compact");

  const AlterConfigsRequest replace{{{ResourceType::kTopic, "t", {{"segment.ms", "5000"}}}}};
  EXPECT_EQ(client->call(replace).resources.at(0).error, kNone);
  EXPECT_EQ(setting("segment.ms"), "5000");
  EXPECT_EQ(setting("cleanup.policy"), "delete by default");
}

TEST_F(AdminApis, StoreRecordsInTheTopicsCodecAndRefuseThoseFromTheFuture) {
  create_topic("t", 1, {{"compression.type", "zstd"}});
  const std::string packed = batch_of({"b"}, 1000, {.attributes = std::to_underlying(Compression::kGzip)});
  EXPECT_EQ(produce("t", batch_of({"a"})).error, kNone);
  EXPECT_EQ(produce("t", packed).error, kNone);
  EXPECT_EQ(lines_of(fetch("t", 0).records.bytes), (Lines{"0:a", "1:b"}));
  for (const int offset : {0, 1}) {
    EXPECT_EQ(Batch::parse(fetch("t", offset).records.bytes).value().header.compression(), Compression::kZstd);
  }

  const std::string tomorrows = batch_of({"c"}, base::unix_ms() + 86'400'000);
  EXPECT_EQ(produce("t", tomorrows).error, kInvalidTimestamp);
  EXPECT_EQ(alter("message.timestamp.after.max.ms", Operation::kSet, "90000000"), kNone);
  EXPECT_EQ(produce("t", tomorrows).error, kNone);
}

TEST_F(AdminApis, DeleteAnOffsetForGood) {
  create_topic("t");
  create_topic("u");
  const OffsetDeleteRequest request{"g", {{"t", {{0}}}}};
  EXPECT_EQ(client->call(request).error, kGroupIdNotFound);
  commit("t", 5, "");
  commit("u", 6, "");
  EXPECT_EQ(only_partition(client->call(request)).error, kNone);
  restart_as_if_killed();
  const OffsetFetchResponse left = client->call(OffsetFetchRequest{"g"});
  ASSERT_EQ(left.topics.size(), 1);
  EXPECT_EQ(left.topics[0].name, "u");
}

TEST_F(AdminApis, KeepOffsetsCommittedFromOutsideAnEmptyGroupUntilItIsDeleted) {
  create_topic("t");
  EXPECT_EQ(delete_group(), kGroupIdNotFound);
  EXPECT_EQ(commit("t", 5, "note"), kNone);
  EXPECT_EQ(commit("missing", 6, ""), kUnknownTopicOrPartition);
  EXPECT_EQ(commit("t", 6, std::string(4097, 'x')), kOffsetMetadataTooLarge);
  restart_as_if_killed();
  const auto fetched = only_partition(client->call(OffsetFetchRequest{"g"}));
  EXPECT_EQ(fetched.offset, Offset(5));
  EXPECT_EQ(fetched.metadata, "note");

  EXPECT_EQ(delete_group(), kNone);
  restart();
  EXPECT_EQ(only_partition(client->call(OffsetFetchRequest{"g", {{{"t", {0}}}}})).offset, kNoOffset);
  EXPECT_TRUE(client->call(ListGroupsRequest{}).groups.empty());
}

TEST_F(AdminApis, ListDescribeAndProtectAGroupWithMembers) {
  create_topic("t");
  JoinGroupRequest join{
      .group_id = "g", .session_timeout_ms = 1, .protocol_type = "consumer", .protocols = {{"range"}}};
  EXPECT_EQ(client->call(join).error, kInvalidSessionTimeout);
  join.session_timeout_ms = 60'000;
  join.member_id = client->call(join).member_id;
  const MemberClaim claim{client->call(join).generation, join.member_id};
  const SyncGroupRequest sync{.group_id = "g", .claim = claim, .assignments = {{claim.member_id, {"all"}}}};
  EXPECT_EQ(client->call(sync).assignment.bytes, "all");

  const auto described = client->call(DescribeGroupsRequest{{"g", "other"}}).groups;
  EXPECT_EQ(described.at(0).members.at(0).client_host, "/127.0.0.1");
  EXPECT_EQ(described.at(1).state, "Dead");
  EXPECT_EQ(client->call(ListGroupsRequest{{"stable"}}).groups.at(0).id, "g");
  EXPECT_TRUE(client->call(ListGroupsRequest{{"Empty"}}).groups.empty());
  EXPECT_EQ(commit("t", 1, ""), kUnknownMemberId);
  EXPECT_EQ(commit("t", 1, "", claim), kNone);
  EXPECT_EQ(delete_group(), kNonEmptyGroup);
  EXPECT_EQ(client->call(LeaveGroupRequest{.group_id = "g", .members = {{claim.member_id}}}).members.at(0).error,
            kNone);
  EXPECT_EQ(client->call(HeartbeatRequest{"g", claim}).error, kUnknownMemberId);
  EXPECT_EQ(delete_group(), kNone);
}

}  // namespace
}  // namespace broker
