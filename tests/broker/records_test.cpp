#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr int32_t kLongWaitMs = 60'000;

class RecordApis : public NodeFixture {
 protected:
  RecordApis() { create_topic("t", 1, {{"retention.ms", "-1"}}); }

  /// Returns once the broker has dealt with what other connections sent before.
  void catch_up() { WireClient(options.listen).call(ApiVersionsRequest{}); }
};

TEST_F(RecordApis, ProduceAndFetchInEveryVersion) {
  Lines expected;
  for (int16_t version = 3; version <= ProduceRequest::kApi.max_version; ++version) {
    const auto answer = only_partition(client->call(produce_request("t", batch_of({"k=v"})), version));
    EXPECT_EQ(answer.base_offset, Offset(version - 3));
    expected.push_back(fmt::format("{}:k=v", version - 3));
  }
  for (int16_t version = 4; version <= FetchRequest::kApi.max_version; ++version) {
    const auto answer = only_partition(client->call(fetch_request("t", 0), version));
    EXPECT_EQ(lines_of(answer.records.bytes), expected);
    EXPECT_EQ(answer.last_stable_offset, Offset(std::ssize(expected)));
  }
}

TEST_F(RecordApis, ARequestThatUnpacksToTooMuchMustSendItsRestAgain) {
  const std::string batch =
      batch_of({std::string(60 << 20, 'x')}, 1000, {.attributes = std::to_underlying(Compression::kZstd)});
  ProduceRequest request = produce_request("t", batch);
  auto& partitions = request.topics.at(0).partitions;
  partitions.resize(7, partitions.at(0));
  const ProduceResponse response = client->call(request);
  std::vector<ErrorCode> errors;
  for (const auto& answer : response.topics.at(0).partitions) errors.push_back(answer.error);
  EXPECT_THAT(errors, ElementsAre(kNone, kNone, kNone, kNone, kNone, kRequestTimedOut, kRequestTimedOut));
  EXPECT_EQ(produce("t", batch).base_offset, Offset(5));
}

TEST_F(RecordApis, PipelinedProducesShareSyncsAndAreAnsweredInOrder) {
  constexpr int kRequests = 40;
  disk.hold_syncs();
  for (int i = 0; i < kRequests; ++i) client->send(produce_request("t", batch_of({"a"}), i % 2 == 0 ? 1 : -1));
  client->send(offset_request("t", ListOffsetsRequest::kLatest));
  ASSERT_TRUE(eventually([&] { return disk.batches_written == kRequests; }));
  catch_up();
  EXPECT_FALSE(client->has_input());
  disk.release_syncs();
  for (int i = 0; i < kRequests; ++i)
    EXPECT_EQ(only_partition(client->receive<ProduceRequest>()).base_offset, Offset(i));
  EXPECT_EQ(only_partition(client->receive<ListOffsetsRequest>()).offset, Offset(kRequests));
  EXPECT_LE(disk.syncs, 2);
}

TEST_F(RecordApis, ARecordIsHiddenUntilSyncedAndThenWakesThoseWhoWait) {
  WireClient polling(options.listen);
  WireClient asking(options.listen);
  WireClient producing(options.listen);
  polling.send(fetch_request("t", 0, kLongWaitMs));
  disk.hold_syncs();
  producing.send(produce_request("t", batch_of({"a"})));
  ASSERT_TRUE(eventually([&] { return disk.syncs == 1; }));
  asking.send(offset_request("t", ListOffsetsRequest::kLatest));
  catch_up();
  EXPECT_EQ(fetch("t", 0).records.bytes, "");
  EXPECT_EQ(offset_at("t", 0), -1);
  EXPECT_FALSE(polling.has_input());

  disk.release_syncs();
  EXPECT_THAT(lines_of(only_partition(polling.receive<FetchRequest>()).records.bytes), ElementsAre("0:a"));
  EXPECT_EQ(only_partition(asking.receive<ListOffsetsRequest>()).offset, Offset(1));
}

TEST_F(RecordApis, AFetchWaitsForItsMinimumOrItsTime) {
  EXPECT_EQ(only_partition(client->call(fetch_request("t", 0, 20))).records.bytes, "");
  WireClient polling(options.listen);
  FetchRequest request = fetch_request("t", 0, kLongWaitMs);
  request.min_bytes = 500;
  polling.send(request);
  produce("t", batch_of({"small"}));
  catch_up();
  EXPECT_FALSE(polling.has_input());
  produce("t", batch_of({std::string(500, 'x')}));
  EXPECT_EQ(lines_of(only_partition(polling.receive<FetchRequest>()).records.bytes).size(), 2);
}

TEST_F(RecordApis, AFetchStaysWithinItsSizeButAlwaysGetsOneBatch) {
  create_topic("u");
  for (const char* topic : {"t", "t", "u"}) produce(topic, batch_of({"a"}));
  FetchRequest request = fetch_request("t", 0);
  request.topics.push_back(fetch_request("u", 0).topics.at(0));
  request.max_bytes = 1;
  const FetchResponse response = client->call(request);
  EXPECT_THAT(lines_of(response.topics.at(0).partitions.at(0).records.bytes), ElementsAre("0:a"));
  EXPECT_EQ(response.topics.at(1).partitions.at(0).records.bytes, "");
  EXPECT_EQ(response.topics.at(1).partitions.at(0).high_watermark, Offset(1));
}

TEST_F(RecordApis, AProduceThatWaitedIsDroppedIfItsClientHasGone) {
  WireClient doomed(options.listen);
  doomed.send(fetch_request("t", 0, kLongWaitMs));
  doomed.send(produce_request("t", batch_of({"from the dead"})));
  catch_up();
  doomed.hang_up();
  produce("t", batch_of({"a"}));
  doomed.receive<FetchRequest>();
  EXPECT_FALSE(doomed.receive_frame());
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 1);
}

TEST_F(RecordApis, WithoutAcksThereIsNoResponseAndAnErrorEndsTheConnection) {
  client->send_bytes(WireClient::encode(produce_request("t", batch_of({"a"}), 0)));
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 1);
  client->send(produce_request("missing", batch_of({"a"}), 0));
  EXPECT_FALSE(client->receive_frame());
}

TEST_F(RecordApis, RefusalsNameTheirCauseAndNoOffset) {
  create_topic("strict", 1, {{"min.insync.replicas", "2"}});
  const std::string batch = batch_of({"a"});
  EXPECT_EQ(produce("missing", batch).error, kUnknownTopicOrPartition);
  EXPECT_EQ(produce("__consumer_offsets", batch).error, kInvalidTopic);
  EXPECT_EQ(produce("strict", batch).error, kNotEnoughReplicas);
  EXPECT_EQ(produce("t", "not a batch").error, kInvalidRecord);
  EXPECT_EQ(only_partition(client->call(produce_request("t", batch, 2))).error, kInvalidRequiredAcks);
  const auto too_large = produce("t", batch_of({std::string(1 << 20, 'x')}));
  EXPECT_EQ(too_large.error, kMessageTooLarge);
  EXPECT_THAT(too_large.message.value(), HasSubstr("max.message.bytes is 1048588"));
  EXPECT_EQ(too_large.base_offset, kNoOffset);
  EXPECT_EQ(only_partition(client->call(fetch_request("t", 1, kLongWaitMs))).error, kOffsetOutOfRange);
  EXPECT_EQ(fetch("missing", 0).error, kUnknownTopicOrPartition);
}

TEST_F(RecordApis, ALargeBatchPassesWhereTheTopicAllowsIt) {
  create_topic("large", 1, {{"max.message.bytes", "536870912"}});
  const std::string batch = batch_of({std::string(40 << 20, 'x')}, 1000, {.leader_epoch = LeaderEpoch(0)});
  client->send(produce_request("large", batch));
  client->send(produce_request("large", batch_of({"next"})));
  EXPECT_EQ(only_partition(client->receive<ProduceRequest>()).error, kNone);
  EXPECT_EQ(only_partition(client->receive<ProduceRequest>()).base_offset, Offset(1));
  EXPECT_TRUE(fetch("large", 0).records.bytes == batch);
}

TEST_F(RecordApis, ARetryGetsItsFirstOffsetAndProducerIdsNeverRepeatAcrossRestarts) {
  std::set<int64_t> ids{client->call(InitProducerIdRequest{}).producer_id};
  const std::string batch = idempotent_batch({"a", "b"}, *ids.begin(), 0);
  produce("t", batch_of({"before"}));
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(produce("t", batch).base_offset, Offset(1));
    EXPECT_TRUE(ids.insert(client->call(InitProducerIdRequest{}).producer_id).second);
    round == 0 ? restart_as_if_killed() : restart();
  }
  EXPECT_GE(*ids.begin(), 0);
  EXPECT_EQ(produce("t", idempotent_batch({"gap"}, *ids.begin(), 3)).error, kOutOfOrderSequenceNumber);
  EXPECT_THAT(lines_of(fetch("t", 0).records.bytes), ElementsAre("0:before", "1:a", "2:b"));
}

TEST_F(RecordApis, AFailedSyncIsRefusedAndMakesTheNodeUnready) {
  EXPECT_TRUE(node->ready());
  disk.sync_fails = true;
  const auto answer = produce("t", batch_of({"a"}));
  EXPECT_EQ(answer.error, kStorageError);
  EXPECT_THAT(answer.message.value(), HasSubstr("restart the node"));
  EXPECT_FALSE(node->ready());
  disk.sync_fails = false;
  EXPECT_EQ(produce("t", batch_of({"b"})).error, kStorageError);
  EXPECT_EQ(fetch("t", 0).high_watermark, Offset(0));
  restart();
  EXPECT_TRUE(node->ready());
  EXPECT_EQ(produce("t", batch_of({"c"})).error, kNone);
}

TEST_F(RecordApis, OffsetsAreFoundByTimeAndEpochAndFollowADeletion) {
  produce("t", batch_of({"a", "b", "c"}, 500));
  produce("t", batch_of({"d"}, 100));
  EXPECT_EQ(offset_at("t", 501), 1);
  EXPECT_EQ(offset_at("t", 503), -1);
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kMaxTimestamp), 2);
  EXPECT_THAT(only_partition(client->call(offset_request("t", -1), 0)).old_style_offsets, ElementsAre(Offset(4)));
  EXPECT_EQ(only_partition(client->call(OffsetForLeaderEpochRequest{.topics = {{"t", {{}}}}})).end_offset, Offset(4));

  EXPECT_EQ(only_partition(client->call(DeleteRecordsRequest{{{"t", {{0, Offset(2)}}}}})).low_watermark, Offset(2));
  restart_as_if_killed();
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kEarliest), 2);
  EXPECT_EQ(fetch("t", 1).error, kOffsetOutOfRange);
  EXPECT_EQ(only_partition(client->call(DeleteRecordsRequest{{{"t", {{0, kNoOffset}}}}})).low_watermark, Offset(4));
}

TEST_F(RecordApis, DeletingATopicEndsItsLongPolls) {
  WireClient polling(options.listen);
  polling.send(fetch_request("t", 0, kLongWaitMs));
  catch_up();
  EXPECT_EQ(client->call(DeleteTopicsRequest{.topics = {{"t"}}}).topics.at(0).error, kNone);
  EXPECT_EQ(only_partition(polling.receive<FetchRequest>()).error, kUnknownTopicOrPartition);
}

TEST_F(RecordApis, RetentionRunsByItself) {
  options.maintenance_interval = base::Millis(10);
  restart();
  create_topic("by-time", 1, {{"retention.ms", "1"}, {"segment.bytes", "1024"}});
  create_topic("by-size", 1, {{"retention.bytes", "1500"}, {"segment.bytes", "1024"}});
  const Lines record{std::string(900, 'x')};
  for (int i = 0; i < 5; ++i) {
    produce("by-time", batch_of(record, base::unix_ms() + (i < 2 ? 0 : 600'000)));
    produce("by-size", batch_of(record, base::unix_ms()));
  }
  EXPECT_TRUE(eventually([&] { return offset_at("by-time", ListOffsetsRequest::kEarliest) == 2; }));
  EXPECT_TRUE(eventually([&] { return offset_at("by-size", ListOffsetsRequest::kEarliest) == 3; }));
}

}  // namespace
}  // namespace broker
