#include "broker/transactions/transaction.h"

#include <gtest/gtest.h>

#include "tests/broker/batches.h"

namespace broker {
namespace {

class TransactionMachine : public testing::Test {
 protected:
  using enum ErrorCode;
  using enum TransactionState;

  TransactionMachine() { transaction.init({}, 1000, with_id(7)); }

  static Transaction::Context with_id(int64_t id) { return {.fresh_id = id}; }

  /// Gives the producer that has begun it.
  ProducerEpoch begin() {
    EXPECT_TRUE(transaction.add(transaction.producer(), std::vector<PartitionKey>(1), {}).changed);
    return transaction.producer();
  }

  void use_up_epochs() {
    while (transaction.producer().epoch < Transaction::kLastEpoch - 1) transaction.init({}, 1000, {});
  }

  Transaction transaction;
};

TEST_F(TransactionMachine, ANewIdNeedsAProducerIdAndGetsEpochZero) {
  EXPECT_TRUE(Transaction().init({}, 1000, {}).needs_id);
  EXPECT_EQ(transaction.producer(), (ProducerEpoch{7, 0}));
  EXPECT_EQ(Transaction().end({}, true, false, {}).error, kInvalidProducerIdMapping);
}

TEST_F(TransactionMachine, ARepeatedRequestForAnEpochGetsTheSameOne) {
  const ProducerEpoch first = transaction.producer();
  ASSERT_TRUE(transaction.init(first, 1000, {}).changed);
  const Transaction::Step again = transaction.init(first, 1000, {});
  EXPECT_EQ(again.error, kNone);
  EXPECT_EQ(transaction.producer().epoch, 1);
  transaction.init({}, 1000, {});
  EXPECT_EQ(transaction.init(first, 1000, {}).error, kProducerFenced);
}

TEST_F(TransactionMachine, ARepeatedEndSucceedsOnlyWithTheSameOutcome) {
  const ProducerEpoch producer = begin();
  ASSERT_TRUE(transaction.end(producer, true, true, {}).changed);
  EXPECT_EQ(transaction.marker(3), (Marker{7, 1, true, 3, 1}));
  EXPECT_EQ(transaction.add(transaction.producer(), {}, {}).error, kConcurrentTransactions);
  for (int round = 0; round < 2; ++round, transaction.complete()) {
    // Flink repeats a commit from a new producer, which may speak the older protocol.
    for (const bool raises_epoch : {true, false})
      EXPECT_EQ(transaction.end(producer, true, raises_epoch, {}).error, kNone);
    EXPECT_EQ(transaction.end(producer, false, true, {}).error, kInvalidTxnState);
  }
  EXPECT_EQ(transaction.end(transaction.producer(), true, true, {}).error, kInvalidTxnState);
}

TEST_F(TransactionMachine, AfterATimeoutTheProducerMayAbortAndGoOnUnlessItWasReplaced) {
  const ProducerEpoch producer = begin();
  EXPECT_FALSE(transaction.expire({999}).changed);
  ASSERT_TRUE(transaction.expire({1000}).changed);
  EXPECT_EQ(transaction.state(), kPrepareAbort);
  EXPECT_EQ(transaction.verify(producer), kProducerFenced);
  EXPECT_EQ(transaction.end(producer, true, true, {}).error, kProducerFenced);
  EXPECT_EQ(transaction.end(producer, false, true, {}).error, kNone);
  transaction.complete();
  transaction.init({}, 1000, {});
  EXPECT_EQ(transaction.end(producer, false, true, {}).error, kProducerFenced);
  EXPECT_EQ(transaction.init(producer, 1000, {}).error, kProducerFenced);
}

TEST_F(TransactionMachine, ACommitUnderTheLastEpochMovesToANewProducerId) {
  use_up_epochs();
  const ProducerEpoch producer = begin();
  EXPECT_TRUE(transaction.end(producer, true, true, {}).needs_id);
  ASSERT_TRUE(transaction.end(producer, true, true, with_id(8)).changed);
  EXPECT_EQ(transaction.marker(0), (Marker{7, Transaction::kLastEpoch, true, 0, 1}));
  EXPECT_EQ(transaction.producer(), (ProducerEpoch{8, 0}));
  EXPECT_EQ(transaction.end(producer, true, true, {}).error, kNone);
}

TEST_F(TransactionMachine, ATimeoutUnderTheLastEpochLeadsToANewProducerId) {
  use_up_epochs();
  const ProducerEpoch producer = begin();
  ASSERT_TRUE(transaction.expire({1000}).changed);
  Transaction restarted = transaction;
  EXPECT_TRUE(transaction.end(producer, false, true, {}).needs_id);
  transaction.end(producer, false, true, with_id(8));
  EXPECT_EQ(transaction.producer(), (ProducerEpoch{8, 0}));
  EXPECT_EQ(transaction.marker(0).producer_id, 7);

  restarted.complete();
  EXPECT_EQ(restarted.add(restarted.producer(), {}, {}).error, kProducerFenced);
  restarted.init({}, 1000, with_id(9));
  EXPECT_EQ(restarted.producer(), (ProducerEpoch{9, 0}));
}

TEST_F(TransactionMachine, NothingUndoesACommit) {
  const ProducerEpoch producer = begin();
  transaction.end(producer, true, false, {});
  EXPECT_FALSE(transaction.expire({5000}).changed);
  EXPECT_EQ(transaction.abort({}).error, kInvalidTxnState);
  EXPECT_EQ(transaction.init({}, 1000, {}).error, kConcurrentTransactions);
  EXPECT_EQ(transaction.state(), kPrepareCommit);
}

}  // namespace
}  // namespace broker
