#include <random>

#include "base/files/whole_file.h"
#include "broker/protocol/group_messages.h"
#include "broker/server/request_buffer.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using namespace std::string_literals;
using enum ErrorCode;

using Nodes = NodeFixture;

TEST_F(Nodes, KeepTheirClusterIdAndAdvertiseTheirLatestAddress) {
  const MetadataResponse before = client->call(MetadataRequest{});
  EXPECT_EQ(before.brokers.at(0).port, options.listen.port);
  EXPECT_EQ(before.controller_id, NodeId(1));
  EXPECT_TRUE(before.topics.at(0).internal);
  options.advertise = base::Address{"broker.example", 19092};
  restart_as_if_killed();
  const MetadataResponse after = client->call(MetadataRequest{});
  EXPECT_EQ(after.cluster_id.value(), before.cluster_id.value());
  EXPECT_EQ(after.brokers.at(0).host, "broker.example");
  EXPECT_EQ(client->call(FindCoordinatorRequest{"g"}).port, 19092);
}

TEST_F(Nodes, RefuseAPortOrAFolderThatIsInUse) {
  EXPECT_THAT(error_of(Node::start({folder.path() / "other", options.listen})),
              HasSubstr(options.listen.text() + ": the port is in use. Fix: "));
  EXPECT_THAT(error_of(Node::start({options.data_dir, must(base::reserve_loopback_address())})),
              HasSubstr("is in use by another Waltide process. Fix: "));
  EXPECT_EQ(client->call(ApiVersionsRequest{}).error, kNone);
}

TEST_F(Nodes, RefuseAFolderThatIsNotTheirsToRead) {
  node.reset();
  EXPECT_THAT(error_of(Node::start({.data_dir = options.data_dir, .listen = options.listen, .node_id = 2})),
              HasSubstr("belongs to node 1, not to node 2. Fix: "));
  EXPECT_THAT(error_of(Node::start({options.data_dir / "identity", options.listen})),
              HasSubstr("Not a directory. Fix: "));
  must(base::write_file(options.data_dir / "identity", "\x02 from the future"));
  EXPECT_THAT(error_of(Node::start(options)), HasSubstr("has format version 2"));
}

TEST_F(Nodes, DoNotDiscardLogsWhoseMetadataIsMissing) {
  create_topic("t");
  produce("t", batch_of({"a"}));
  node.reset();
  std::filesystem::remove_all(options.data_dir / "metadata");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(error_of(Node::start(options)), HasSubstr("the metadata that describes them is missing"));
  }
}

TEST_F(Nodes, DoNotStartWithoutTheNewestWritesOfTheirMetadata) {
  restart();
  create_topic("t");
  node.reset();
  for (const auto& entry : std::filesystem::directory_iterator(options.data_dir / "metadata")) {
    if (entry.path().extension() == ".log") std::filesystem::remove(entry);
  }
  EXPECT_THAT(error_of(Node::start(options)), HasSubstr("its .log file is missing"));
}

TEST_F(Nodes, AnswerAnUnknownApiVersionsVersionInTheOldestLayout) {
  client->send(ApiVersionsRequest{}, 99);
  const ApiVersionsResponse refusal = client->receive<ApiVersionsRequest>(0);
  EXPECT_EQ(refusal.error, kUnsupportedVersion);
  EXPECT_EQ(refusal.apis.at(0).max_version, 4);
  EXPECT_EQ(client->call(ApiVersionsRequest{}).apis.size(), 50);
}

TEST_F(Nodes, ReadARequestThatTricklesInWithTaggedFields) {
  // Heartbeat v4 with correlation id 7, and an unknown tagged field in both header and body.
  const std::string request =
      "\0\0\0\x1d"
      "\0\x0c\0\x04\0\0\0\x07\xff\xff"
      "\x01\x05\x02hi"
      "\x02g\0\0\0\x01\x02m\0"
      "\x01\x09\x02yo"s;
  for (const char byte : request) client->send_bytes({&byte, 1});
  EXPECT_EQ(client->receive_frame(),
            "\0\0\0\x07\0"
            "\0\0\0\0\0\x19\0"s);
}

TEST_F(Nodes, DropOnlyTheConnectionThatSendsNonsense) {
  const std::vector<std::string> nonsense = {
      "GET / HTTP/1.1\r\n\r\n",
      "\xff\xff\xff\xff"s,
      "\0\0\0\0"s,
      "\x02\0\0\0\0\x03"s,                                    // Too large for Metadata.
      "\0\0\0\x0a\x03\xe7\0\0\0\0\0\0\0\0"s,                  // API 999.
      "\0\0\0\x0a\0\x03\0\0\0\0\0\0\x7f\xff"s,                // A client id longer than the request.
      "\0\0\0\x0e\0\x03\0\x01\0\0\0\0\0\0\x7f\xff\xff\xff"s,  // Two billion topics.
      WireClient::encode(FetchRequest{}, 13),
      WireClient::encode(ListGroupsRequest{Lines(Decoder::kMaxElements + 1)}),
  };
  for (const std::string& bytes : nonsense) {
    WireClient stranger(options.listen);
    stranger.send_bytes(bytes);
    EXPECT_FALSE(stranger.receive_frame());
  }
  EXPECT_EQ(client->call(ApiVersionsRequest{}).error, kNone);
}

TEST_F(Nodes, AnswerOrDropEveryMangledRequest) {
  create_topic("t");
  create_topic("untouched");
  const std::vector<std::string> requests = {
      WireClient::encode(produce_request("t", idempotent_batch({"k=v"}, 1, 0))),
      WireClient::encode(FetchRequest{.topics = fetch_request("t", 0).topics}),
      WireClient::encode(offset_request("t", 0)),
      WireClient::encode(DeleteRecordsRequest{{{"t", {{}}}}}),
      WireClient::encode(OffsetForLeaderEpochRequest{.topics = {{"t", {{}}}}}),
      WireClient::encode(
          CreateTopicsRequest{{{.name = "u", .assignments = {{0, {NodeId(1)}}}, .configs = {{"segment.ms", "9"}}}}}),
      WireClient::encode(CreatePartitionsRequest{{{"t", 2, {{{{NodeId(1)}}}}}}}),
      WireClient::encode(IncrementalAlterConfigsRequest{{{ResourceType::kTopic, "t", {{"retention.ms", {}, "99"}}}}}),
      WireClient::encode(OffsetCommitRequest{.group_id = "g", .topics = {{"t", {{}}}}}),
      WireClient::encode(JoinGroupRequest{"j", 1000, 0, "", "instance", "consumer", {{"range", {"x"}}}}),
      WireClient::encode(SyncGroupRequest{.group_id = "j", .assignments = {{"m"}}}),
  };
  std::mt19937_64 random(support::test_seed());
  int answered = 0;
  for (size_t round = 0; round < 600; ++round) {
    std::string bytes = requests[round % requests.size()];
    bytes[6 + random() % (bytes.size() - 6)] = static_cast<char>(random() % 2 == 0 ? random() : 0xFF);
    WireClient stranger(options.listen);
    stranger.send_bytes(bytes);
    // One that now asks to wait, or for no response, ends with its connection.
    if (round % 2 == 0 || bytes[5] <= 1 || bytes[5] == JoinGroupRequest::kApi.key) stranger.hang_up();
    answered += stranger.receive_frame() ? 1 : 0;
  }
  EXPECT_THAT(answered, testing::AllOf(testing::Gt(50), testing::Lt(550)));
  restart();
  EXPECT_EQ(produce("untouched", batch_of({"a"})).base_offset, Offset(0));
}

TEST(RequestBuffer, GrowsWithWhatArrivesAndHoldsNothingWhenEmpty) {
  SpareBlocks spares;
  RequestBuffer buffer(spares);
  constexpr size_t kClaimed = 6 << 20;
  for (size_t arrived = 0; !must(buffer.first(true));) {
    const std::span<char> room = buffer.room(true);
    ASSERT_LE(room.size(), std::max<size_t>(arrived, 32 << 10));
    std::ranges::fill(room, '\0');
    if (arrived == 0) base::store_be<int32_t>(room.data(), kClaimed);
    buffer.filled(room.size());
    arrived += room.size();
  }
  EXPECT_EQ(must(buffer.first(true))->size(), kClaimed);
  buffer.drop_first();
  EXPECT_TRUE(spares.empty());
  EXPECT_LE(buffer.room(true).size(), 32 << 10);
  buffer.release_if_empty();
  EXPECT_EQ(spares.size(), 1);
}

}  // namespace
}  // namespace broker
