#include "broker/fetch/session_cache.h"
#include "broker/protocol/transaction_messages.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using testing::IsEmpty;

constexpr int32_t kLongWaitMs = 50'000;

/// A consumer with a session for all partitions of topic "t".
class IncrementalFetches : public NodeFixture {
 protected:
  IncrementalFetches() {
    create_topic("t", 100);
    consumer.emplace(options.listen);
    open();
  }

  void open(Isolation level = Isolation::kReadUncommitted) {
    FetchRequest full{.isolation_level = isolation = level, .session_id = id, .session_epoch = 0, .topics = {{"t"}}};
    for (int32_t index = 0; index < 100; ++index) full.topics[0].partitions.push_back(at(index, 0));
    const FetchResponse response = consumer->call(full);
    EXPECT_EQ(response.topics.at(0).partitions.size(), 100);
    id = response.session_id;
    epoch = 1;
    EXPECT_NE(id, 0);
    EXPECT_THAT(poll(), IsEmpty());
  }

  static FetchRequest::Partition at(int32_t index, int64_t offset) {
    return {.index = index, .fetch_offset = Offset(offset), .max_bytes = 1 << 20};
  }

  FetchRequest next(std::vector<FetchRequest::Partition> moved = {}, int32_t wait_ms = 0) {
    FetchRequest request{.max_wait_ms = wait_ms,
                         .min_bytes = 1,
                         .isolation_level = isolation,
                         .session_id = id,
                         .session_epoch = epoch++};
    if (!moved.empty()) request.topics = {{"t", std::move(moved)}};
    return request;
  }

  /// "INDEX START/STABLE/END RECORD...", or "INDEX error CODE", for each partition.
  static Lines told(const FetchResponse& response) {
    EXPECT_EQ(response.error, kNone);
    Lines lines;
    for (const auto& [topic, answers] : response.topics) {
      for (const auto& answer : answers) {
        std::string& line = lines.emplace_back(
            answer.error != kNone ? fmt::format("{} error {}", answer.index, std::to_underlying(answer.error))
                                  : fmt::format("{} {}/{}/{}", answer.index, answer.log_start_offset,
                                                answer.last_stable_offset, answer.high_watermark));
        for (const std::string& record : lines_of(answer.records.bytes)) line += " " + record;
      }
    }
    return lines;
  }

  Lines poll(std::vector<FetchRequest::Partition> moved = {}) { return told(consumer->call(next(std::move(moved)))); }

  void write(int32_t index, const std::string& value) {
    const std::string batch = batch_of({value}, base::unix_ms());
    ASSERT_EQ(only_partition(client->call(ProduceRequest{.topics = {{"t", {{index, {batch}}}}}})).error, kNone);
  }

  std::optional<WireClient> consumer;
  Isolation isolation{};
  int32_t id = 0;
  int32_t epoch = 0;
};

TEST_F(IncrementalFetches, WaitForARecordAndTellOnlyOfItsPartition) {
  consumer->send(next({}, kLongWaitMs));
  write(42, "a");
  EXPECT_THAT(told(consumer->receive<FetchRequest>()), ElementsAre("42 0/1/1 0:a"));
  EXPECT_THAT(poll({at(42, 1)}), IsEmpty());
  write(42, "b");
  EXPECT_THAT(poll(), ElementsAre("42 0/2/2 1:b"));
  EXPECT_THAT(poll({at(42, 0)}), ElementsAre("42 0/2/2 0:a 1:b"));
  FetchRequest forgetting = next();
  forgetting.forgotten_topics = {{"t", {42}}};
  EXPECT_THAT(told(consumer->call(forgetting)), IsEmpty());
}

TEST_F(IncrementalFetches, ServePartitionsInTurnWhenOnlyOneBatchFits) {
  for (const int32_t index : {1, 1, 2, 2}) write(index, "a");
  const auto poll_one = [&](std::vector<FetchRequest::Partition> moved) {
    FetchRequest request = next(std::move(moved));
    request.max_bytes = 1;
    return told(consumer->call(request));
  };
  EXPECT_THAT(poll_one({}), ElementsAre("1 0/2/2 0:a", "2 0/2/2"));
  EXPECT_THAT(poll_one({at(1, 1)}), ElementsAre("2 0/2/2 0:a"));
  EXPECT_THAT(poll_one({at(2, 1)}), ElementsAre("1 0/2/2 1:a"));
}

TEST_F(IncrementalFetches, TellOfATrimmedLogAndOfErrors) {
  write(0, "a");
  ASSERT_THAT(poll({at(0, 1)}), ElementsAre("0 0/1/1"));
  ASSERT_THAT(poll(), IsEmpty());
  client->call(DeleteRecordsRequest{{{"t", {{0, Offset(1)}}}}});
  EXPECT_THAT(poll(), ElementsAre("0 1/1/1"));
  EXPECT_THAT(poll({at(0, 0), at(100, 0)}), ElementsAre("0 error 1", "100 error 3"));
  client->call(CreatePartitionsRequest{{{"t", 101}}});
  EXPECT_THAT(poll(), ElementsAre("0 error 1", "100 0/0/0"));
}

TEST_F(IncrementalFetches, NoticeThatATopicIsDeletedOrReplaced) {
  client->call(DeleteTopicsRequest{.topics = {{.name = "t"}}});
  create_topic("t", 100);
  ASSERT_THAT(poll(), IsEmpty());
  write(5, "new");
  EXPECT_THAT(poll(), ElementsAre("5 0/1/1 0:new"));
  consumer->send(next({at(5, 1)}, kLongWaitMs));
  client->call(DeleteTopicsRequest{.topics = {{.name = "t"}}});
  EXPECT_THAT(told(consumer->receive<FetchRequest>()), testing::Contains("99 error 3"));
}

TEST_F(IncrementalFetches, FollowTheLastStableOffset) {
  open(Isolation::kReadCommitted);
  client->call(FindCoordinatorRequest{"x", FindCoordinatorRequest::KeyType::kTransaction});
  const InitProducerIdResponse started = client->call(InitProducerIdRequest{"x", 60'000});
  const ProducerEpoch producer{started.producer_id, started.producer_epoch};
  const std::string batch = transactional_batch({"a"}, producer, 0);
  ProduceRequest request = produce_request("t", batch);
  request.transactional_id = "x";
  ASSERT_EQ(only_partition(client->call(request)).error, kNone);
  EXPECT_THAT(poll(), ElementsAre("0 0/0/1"));
  EXPECT_THAT(poll(), IsEmpty());

  consumer->send(next({}, kLongWaitMs));
  ASSERT_EQ(client->call(EndTxnRequest{"x", producer, false}).error, kNone);
  const FetchResponse::Partition answer = only_partition(consumer->receive<FetchRequest>());
  EXPECT_EQ(answer.last_stable_offset, Offset(2));
  EXPECT_TRUE(answer.records.bytes.size() > batch.size());
  EXPECT_EQ(answer.aborted_transactions.value().at(0).producer_id, producer.id);
}

TEST_F(IncrementalFetches, AreRefusedOutOfTurnAndOnceTheSessionIsClosed) {
  const FetchRequest request = next();
  EXPECT_EQ(consumer->call(request).session_id, id);
  EXPECT_EQ(consumer->call(request).error, kInvalidFetchSessionEpoch);
  EXPECT_EQ(consumer->call(FetchRequest{.session_id = id, .session_epoch = -1}).session_id, 0);
  EXPECT_EQ(consumer->call(next()).error, kFetchSessionIdNotFound);
}

TEST_F(IncrementalFetches, ThatTheClientHasGivenUpTakeNoNewsFromTheirSuccessors) {
  write(0, "a");
  FetchRequest abandoned = next({at(0, 1)}, kLongWaitMs);
  consumer->send(abandoned);
  FetchRequest successor = next();
  successor.session_epoch = abandoned.session_epoch + 1;
  FetchResponse response;
  ASSERT_TRUE(eventually([&] { return (response = client->call(successor)).error == kNone; }));
  EXPECT_THAT(told(response), ElementsAre("0 0/1/1"));
  write(1, "b");
  EXPECT_EQ(consumer->receive<FetchRequest>().error, kInvalidFetchSessionEpoch);
  EXPECT_THAT(poll(), ElementsAre("1 0/1/1 0:b"));
}

}  // namespace
}  // namespace broker
