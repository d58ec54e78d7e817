#include "broker/protocol/aborted_batches.h"
#include "broker/protocol/transaction_messages.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using testing::IsEmpty;

/// The last versions in which a producer adds its partitions itself, and keeps its epoch.
constexpr int16_t kOldProduce = 9;
constexpr int16_t kOldEndTxn = 3;

class Transactions : public NodeFixture {
 protected:
  Transactions() {
    create_topic("t");
    create_topic("u");
    client->call(FindCoordinatorRequest{"x", FindCoordinatorRequest::KeyType::kTransaction});
  }

  InitProducerIdResponse try_init(int32_t timeout_ms = 60'000, ProducerEpoch own = {}, const std::string& id = "x") {
    return client->call(InitProducerIdRequest{id, timeout_ms, own.id, own.epoch});
  }

  ProducerEpoch init(int32_t timeout_ms = 60'000, const std::string& id = "x") {
    const InitProducerIdResponse response = try_init(timeout_ms, {}, id);
    EXPECT_EQ(response.error, kNone);
    return {response.producer_id, response.producer_epoch};
  }

  ErrorCode add(ProducerEpoch producer, const std::string& topic) {
    return only_partition(client->call(AddPartitionsToTxnRequest{"x", producer, {{topic, {0}}}})).error;
  }

  ErrorCode write(ProducerEpoch producer, const std::string& topic, const std::string& value, int32_t sequence,
                  int16_t version = ProduceRequest::kApi.max_version, const std::string& id = "x") {
    const std::string batch = transactional_batch({value}, producer, sequence);
    ProduceRequest request = produce_request(topic, batch);
    request.transactional_id = id;
    return only_partition(client->call(request, version)).error;
  }

  /// Gives the producer's next epoch.
  ProducerEpoch end(ProducerEpoch producer, bool commits, const std::string& id = "x") {
    const EndTxnResponse response = client->call(EndTxnRequest{id, producer, commits});
    EXPECT_EQ(response.error, kNone);
    await_markers(id);
    return response.producer;
  }

  ErrorCode end_old(ProducerEpoch producer, bool commits) {
    return client->call(EndTxnRequest{"x", producer, commits}, kOldEndTxn).error;
  }

  DescribeTransactionsResponse::Transaction describe(const std::string& id = "x") {
    return client->call(DescribeTransactionsRequest{{id}}).transactions.at(0);
  }

  void await_markers(const std::string& id = "x") {
    EXPECT_TRUE(eventually([&] { return describe(id).state.starts_with("Complete"); }));
  }

  /// What a read_committed consumer makes of the topic.
  Lines committed(const std::string& topic, int64_t from = 0) {
    FetchRequest request = fetch_request(topic, from);
    request.isolation_level = Isolation::kReadCommitted;
    const FetchResponse::Partition answer = only_partition(client->call(request));
    AbortedBatches aborted(answer);
    Lines lines;
    for (std::string_view rest = answer.records.bytes; !rest.empty();) {
      const BatchHeader header = BatchHeader::parse(rest).value();
      if (!aborted.includes(header) && !header.is_control())
        describe_batches(rest.substr(0, header.total_bytes()), lines);
      rest.remove_prefix(header.total_bytes());
    }
    return lines;
  }

  ErrorCode commit_offset(ProducerEpoch producer, int64_t offset, const MemberClaim& claim = {}) {
    return only_partition(
               client->call(TxnOffsetCommitRequest{"x", "g", producer, claim, {{"t", {{0, Offset(offset)}}}}}))
        .error;
  }

  /// The group's offset, or the error as a negative number.
  int64_t group_offset(bool require_stable = true) {
    OffsetFetchRequest request{"g"};
    request.topics.emplace().push_back({"t", {0}});
    request.require_stable = require_stable;
    const auto answer = only_partition(client->call(request, 7));
    return answer.error == kNone ? answer.offset.value : -std::to_underlying(answer.error);
  }

  ErrorCode abort_as_operator(ProducerEpoch producer, const std::string& topic) {
    return only_partition(client->call(WriteTxnMarkersRequest{{{producer, false, {{topic, {0}}}, 0}}}).markers.at(0))
        .error;
  }
};

TEST_F(Transactions, AReaderSeesOnlyWhatWasCommitted) {
  ProducerEpoch producer = init();
  EXPECT_EQ(producer.epoch, 0);
  ASSERT_EQ(write(producer, "t", "aborted", 0), kNone);
  produce("t", batch_of({"plain"}));
  EXPECT_THAT(committed("t"), IsEmpty());
  EXPECT_THAT(lines_of(fetch("t", 0).records.bytes), ElementsAre("0:aborted", "1:plain"));
  ListOffsetsRequest latest = offset_request("t", ListOffsetsRequest::kLatest);
  latest.isolation_level = Isolation::kReadCommitted;
  EXPECT_EQ(only_partition(client->call(latest)).offset, Offset(0));

  producer = end(producer, false);
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  ASSERT_EQ(write(producer, "u", "b", 0), kNone);
  EXPECT_THAT(committed("t"), ElementsAre("1:plain"));
  EXPECT_EQ(end(producer, true).epoch, 2);
  for (int round = 0; round < 2; ++round, restart_as_if_killed()) {
    EXPECT_THAT(committed("t"), ElementsAre("1:plain", "3:a"));
    EXPECT_THAT(committed("u"), ElementsAre("0:b"));
  }
}

TEST_F(Transactions, AWaitingReaderWakesAtTheCommit) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  WireClient reader(options.listen);
  FetchRequest request = fetch_request("t", 0, 60'000);
  request.isolation_level = Isolation::kReadCommitted;
  reader.send(request);
  end(producer, true);
  EXPECT_THAT(lines_of(only_partition(reader.receive<FetchRequest>()).records.bytes), ElementsAre("0:a", "1:COMMIT"));
}

TEST_F(Transactions, ALateWriteDoesNotOpenATransactionThatNobodyEnds) {
  const ProducerEpoch producer = init();
  EXPECT_EQ(write(producer, "t", "unannounced", 0, kOldProduce), kInvalidTxnState);
  ASSERT_EQ(add(producer, "t"), kNone);
  EXPECT_EQ(write(producer, "u", "elsewhere", 0, 11), kTransactionAbortable);
  ASSERT_EQ(end_old(producer, false), kNone);
  await_markers();
  EXPECT_EQ(write(producer, "t", "late", 0, kOldProduce), kInvalidTxnState);
  produce("t", batch_of({"plain"}));
  EXPECT_THAT(committed("t"), ElementsAre("1:plain"));
}

TEST_F(Transactions, WithRisingEpochsALateRequestLeavesTheNextTransactionAlone) {
  const ProducerEpoch first = init();
  const ProducerEpoch second = end(first, false);
  EXPECT_EQ(client->call(EndTxnRequest{"x", first, false}).producer, second);
  EXPECT_EQ(write(second, "t", "overtaking", 1), kOutOfOrderSequenceNumber);
  ASSERT_EQ(write(second, "t", "a", 0), kNone);
  EXPECT_EQ(write(first, "t", "late", 0), kInvalidProducerEpoch);
  EXPECT_EQ(client->call(EndTxnRequest{"x", first, false}).error, kProducerFenced);
  end(second, true);
  EXPECT_THAT(committed("t"), ElementsAre("0:a"));
}

TEST_F(Transactions, WritesThatWaitForTheCoordinatorKeepTheirOrder) {
  const ProducerEpoch producer = init();
  for (int32_t sequence = 0; sequence < 5; ++sequence) {
    const std::string batch = transactional_batch({std::to_string(sequence)}, producer, sequence);
    ProduceRequest request = produce_request("t", batch);
    request.transactional_id = "x";
    client->send(request);
  }
  for (int64_t offset = 0; offset < 5; ++offset) {
    EXPECT_EQ(only_partition(client->receive<ProduceRequest>()).base_offset, Offset(offset));
  }
}

TEST_F(Transactions, TheNextTransactionWaitsForTheMarkersInsteadOfBeingRefused) {
  const ProducerEpoch producer = init();
  for (int32_t sequence = 0; sequence < 10; ++sequence) {
    ASSERT_EQ(add(producer, "t"), kNone);
    ASSERT_EQ(write(producer, "t", "a", sequence, kOldProduce), kNone);
    ASSERT_EQ(end_old(producer, sequence % 2 == 0), kNone);
  }
  await_markers();
  EXPECT_THAT(committed("t"), ElementsAre("0:a", "4:a", "8:a", "12:a", "16:a"));
  EXPECT_THAT(committed("t", 3), ElementsAre("4:a", "8:a", "12:a", "16:a"));
}

TEST_F(Transactions, ANewProducerAbortsAndFencesTheOldOne) {
  const ProducerEpoch old = init();
  ASSERT_EQ(write(old, "t", "zombie", 0), kNone);
  const ProducerEpoch next = init();
  EXPECT_EQ(next.id, old.id);
  EXPECT_EQ(write(old, "t", "zombie", 1), kInvalidProducerEpoch);
  EXPECT_EQ(add(old, "t"), kProducerFenced);
  EXPECT_EQ(end_old(old, true), kProducerFenced);
  EXPECT_EQ(client->call(EndTxnRequest{"x", old, true}, 1).error, kInvalidProducerEpoch);
  EXPECT_EQ(try_init(60'000, old).error, kProducerFenced);
  ASSERT_EQ(write(next, "t", "a", 0), kNone);
  end(next, true);
  EXPECT_THAT(committed("t"), ElementsAre("2:a"));
}

TEST_F(Transactions, ATimeoutAbortsAlsoAfterARestart) {
  const ProducerEpoch producer = init(300);
  ASSERT_EQ(write(producer, "t", "slow", 0), kNone);
  produce("t", batch_of({"plain"}));
  restart();
  EXPECT_TRUE(eventually([&] { return committed("t").size() == 1; }));
  EXPECT_EQ(end_old(producer, true), kProducerFenced);
  EXPECT_EQ(try_init(0).error, kInvalidTransactionTimeout);
  EXPECT_EQ(try_init(3'600'001).error, kInvalidTransactionTimeout);
  EXPECT_EQ(try_init(3'600'000).error, kNone);
}

TEST_F(Transactions, AnotherConnectionCanCommitAfterACrash) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  restart_as_if_killed();
  EXPECT_THAT(committed("t"), IsEmpty());
  EXPECT_EQ(end_old(producer, true), kNone);
  EXPECT_EQ(end_old(producer, true), kNone);
  EXPECT_EQ(end_old(producer, false), kInvalidTxnState);
  EXPECT_TRUE(eventually([&] { return committed("t") == Lines{"0:a"}; }));
}

TEST_F(Transactions, OffsetsCountOnlyOnceTheyAreCommitted) {
  constexpr int64_t kUnstable = -88;
  ProducerEpoch producer = init();
  ASSERT_EQ(commit_offset(producer, 5), kNone);
  EXPECT_EQ(group_offset(), kUnstable);
  EXPECT_EQ(group_offset(false), -1);
  producer = end(producer, true);
  EXPECT_EQ(group_offset(), 5);

  ASSERT_EQ(commit_offset(producer, 6), kNone);
  producer = end(producer, false);
  EXPECT_EQ(group_offset(), 5);
  EXPECT_NE(commit_offset(producer, 7, {3, "nobody"}), kNone);
  ASSERT_EQ(commit_offset(producer, 8), kNone);
  restart();
  EXPECT_EQ(group_offset(), kUnstable);
  EXPECT_EQ(group_offset(false), 5);
  end(producer, true);
  EXPECT_EQ(group_offset(), 8);
}

TEST_F(Transactions, ALaterPlainCommitOutlastsATransactionsOffset) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(commit_offset(producer, 5), kNone);
  client->call(OffsetCommitRequest{.group_id = "g", .topics = {{"t", {{0, Offset(9)}}}}});
  end(producer, true);
  EXPECT_EQ(group_offset(), 9);
  restart();
  EXPECT_EQ(group_offset(), 9);
}

TEST_F(Transactions, AreListedAndDescribed) {
  const ProducerEpoch producer = init();
  init(60'000, "idle");
  produce("t", batch_of({"plain"}));
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  EXPECT_EQ(client->call(ListTransactionsRequest{}).transactions.size(), 2);
  const ListTransactionsResponse open = client->call(ListTransactionsRequest{{"Ongoing", "Nonsense"}});
  EXPECT_THAT(open.unknown_states, ElementsAre("Nonsense"));
  ASSERT_EQ(open.transactions.size(), 1);
  EXPECT_EQ(open.transactions[0].producer_id, producer.id);
  EXPECT_THAT(client->call(ListTransactionsRequest{{"Ongoing"}, {}, 3'600'000}).transactions, IsEmpty());
  EXPECT_EQ(describe().topics.at(0).name, "t");
  EXPECT_EQ(describe("unknown").error, kTransactionalIdNotFound);
  EXPECT_EQ(only_partition(client->call(DescribeProducersRequest{{{"t", {0}}}})).producers.at(0).open_since, Offset(1));
}

TEST_F(Transactions, AnOperatorsAbortCoversEveryPartitionAndFencesTheProducer) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  ASSERT_EQ(write(producer, "u", "b", 0), kNone);
  EXPECT_EQ(
      only_partition(client->call(WriteTxnMarkersRequest{{{producer, true, {{"t", {0}}}, 0}}}).markers.at(0)).error,
      kInvalidRequest);
  ASSERT_EQ(abort_as_operator(producer, "t"), kNone);
  EXPECT_THAT(lines_of(fetch("u", 0).records.bytes), ElementsAre("0:b", "1:ABORT"));
  EXPECT_EQ(end_old(producer, true), kProducerFenced);
}

TEST_F(Transactions, AnOperatorsLateAbortLeavesTheNextTransactionAlone) {
  const ProducerEpoch first = init();
  ASSERT_EQ(write(first, "t", "a", 0), kNone);
  const ProducerEpoch second = end(first, true);
  ASSERT_EQ(add(second, "t"), kNone);
  EXPECT_EQ(abort_as_operator(first, "t"), kInvalidTxnState);
  ASSERT_EQ(write(second, "t", "b", 0), kNone);
  EXPECT_EQ(abort_as_operator(first, "t"), kInvalidProducerEpoch);
  end(second, true);
  EXPECT_THAT(committed("t"), ElementsAre("0:a", "2:b"));
}

TEST_F(Transactions, ACoordinatorThatLoadsInStepsAnswersOnlyFromTheLastState) {
  ProducerEpoch producer = init();
  for (int round = 0; round < 50; ++round) producer = client->call(EndTxnRequest{"x", producer, false}).producer;
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  options.transactions.load_step_bytes = 1;
  restart();
  DescribeTransactionsResponse::Transaction loaded;
  ASSERT_TRUE(eventually([&] { return (loaded = describe()).error != kCoordinatorLoadInProgress; }));
  EXPECT_EQ(loaded.state, "Ongoing");
  EXPECT_EQ(loaded.producer, producer);
  end(producer, true);
  EXPECT_THAT(committed("t"), ElementsAre("0:a"));
}

TEST_F(Transactions, AWriteThatWaitedBehindARefusedOneMayBeTriedAgain) {
  const ProducerEpoch producer = init();
  const std::string first = transactional_batch({"a"}, producer, 0);
  const std::string second = transactional_batch({"b"}, producer, 1);
  // In one request, both wait for the same answer of the coordinator.
  const ProduceResponse response = client->call(
      ProduceRequest{.transactional_id = "x", .topics = {{"t", {{0, {first}}, {0, {second}}}}}}, kOldProduce);
  EXPECT_EQ(response.topics.at(0).partitions.at(0).error, kInvalidTxnState);
  EXPECT_EQ(response.topics.at(0).partitions.at(1).error, kNotEnoughReplicas);
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 0);
}

TEST_F(Transactions, TheFiguresGiveTheOldestAgeAndThePartitionsThatAreOverdue) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  const int64_t started_ms = describe().started_at_ms;
  ASSERT_TRUE(eventually([&] { return base::unix_ms() > started_ms + 50; }));
  const TransactionFigures figures = node->transaction_figures().value();
  EXPECT_EQ(figures.open, 1);
  EXPECT_THAT(figures.oldest_age_ms, testing::AllOf(testing::Ge(50), testing::Le(base::unix_ms() - started_ms)));
  EXPECT_EQ(figures.overdue_partitions, 0);

  options.transactions.max_timeout = base::Millis(10);
  restart();
  EXPECT_TRUE(eventually([&] { return node->transaction_figures().value().overdue_partitions == 1; }));
  end(producer, true);
  EXPECT_EQ(node->transaction_figures().value().overdue_partitions, 0);
}

TEST_F(Transactions, AnOperatorCanAbortOneThatItsCoordinatorHasLost) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  produce("t", batch_of({"plain"}));
  node.reset();
  for (const auto& log : std::vector(std::filesystem::directory_iterator(options.data_dir / "logs"), {})) {
    if (log.path().filename().string().starts_with("__transaction_state")) std::filesystem::remove_all(log);
  }
  restart();
  ASSERT_EQ(describe().error, kTransactionalIdNotFound);
  EXPECT_THAT(committed("t"), IsEmpty());
  ASSERT_EQ(abort_as_operator(producer, "t"), kNone);
  EXPECT_THAT(committed("t"), ElementsAre("1:plain"));
}

TEST_F(Transactions, EndAlthoughATopicIsDeleted) {
  const ProducerEpoch producer = init();
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  ASSERT_EQ(write(producer, "u", "b", 0), kNone);
  client->call(DeleteTopicsRequest{.topics = {{"u"}}});
  create_topic("u");
  end(producer, true);
  EXPECT_THAT(committed("t"), ElementsAre("0:a"));
  EXPECT_EQ(offset_at("u", ListOffsetsRequest::kLatest), 0);
}

TEST_F(Transactions, AnIdleIdIsForgottenAndAnOpenOneIsNot) {
  options.transactions.id_retention = base::Millis(500);
  options.maintenance_interval = base::Millis(20);
  restart();
  const ProducerEpoch open = init();
  ASSERT_EQ(write(open, "t", "a", 0), kNone);
  init(60'000, "idle");
  EXPECT_TRUE(eventually([&] { return describe("idle").error == kTransactionalIdNotFound; }));
  EXPECT_EQ(describe().state, "Ongoing");
  restart();
  EXPECT_EQ(describe("idle").error, kTransactionalIdNotFound);
  EXPECT_EQ(init(60'000, "idle").epoch, 0);
}

TEST_F(Transactions, ClientsCannotForgeMarkersOrState) {
  const ProducerEpoch producer = init();
  EXPECT_EQ(produce("t", Marker{producer.id, producer.epoch, true}.encode({})).error, kInvalidRecord);
  EXPECT_EQ(produce("t", transactional_batch({"a"}, producer, 0)).error, kTransactionalIdAuthorizationFailed);
  EXPECT_EQ(write(producer, "t", "a", 0, ProduceRequest::kApi.max_version, "another"), kInvalidProducerIdMapping);
  EXPECT_EQ(produce("__transaction_state", batch_of({"a=b"})).error, kInvalidTopic);
  ASSERT_EQ(write(producer, "t", "a", 0), kNone);
  EXPECT_EQ(produce("t", idempotent_batch({"b"}, producer.id, 1)).error, kInvalidTxnState);
}

}  // namespace
}  // namespace broker
