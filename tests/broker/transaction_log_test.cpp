#include "tests/broker/log_fixture.h"

namespace broker {
namespace {

class TransactionLog : public LogFixture {
 protected:
  void write(int64_t producer, const std::string& record) {
    const Answer<Placement> placed =
        append(transactional_batch({record}, {producer, 0}, log->producers().next_sequence({producer, 0})));
    ASSERT_TRUE(placed) << placed.error().message;
  }

  void mark(int64_t producer, bool commits) {
    ASSERT_TRUE(log->append_marker({producer, 0, commits, 0, ++ended}, LeaderEpoch(0), now_ms));
  }

  void commit_all() {
    flush();
    log->settle(log->end_offset());
  }

  [[nodiscard]] int64_t stable() const { return log->transactions().last_stable_offset(log->end_offset()).value; }

  /// Each as "PRODUCER@FIRST".
  [[nodiscard]] Lines aborted(int64_t from, int64_t to) const {
    Lines lines;
    Offset limit(to);
    for (const auto& each : log->transactions().aborted_between(Offset(from), limit)) {
      lines.push_back(fmt::format("{}@{}", each.producer_id, each.first_offset.value));
    }
    return lines;
  }

  /// Seals the active segment, and runs a pass over all.
  void compact_all(bool is_fully_replicated = true) {
    commit_all();
    now_ms += 2000;
    maintain();
    std::optional<Compaction> pass = log->begin_compaction(log->end_offset(), now_ms, is_fully_replicated);
    if (!pass) return;
    pass->run({});
    log->finish_compaction(*pass);
    flush();
  }

  void make_compacted() {
    configure({{"cleanup.policy", "compact"},
               {"segment.ms", "1000"},
               {"min.cleanable.dirty.ratio", "0"},
               {"delete.retention.ms", "3000"}});
  }

  int64_t ended = 0;
};

TEST_F(TransactionLog, IsStableUpToTheOldestTransactionWhoseMarkerIsNotCommitted) {
  add({"a"});
  write(1, "b");
  write(2, "c");
  mark(1, true);
  EXPECT_EQ(stable(), 1);
  commit_all();
  EXPECT_EQ(stable(), 2);
  mark(2, false);
  commit_all();
  EXPECT_EQ(stable(), 5);
}

TEST_F(TransactionLog, ListsEachAbortedTransactionThatOverlapsARange) {
  write(1, "long");
  write(2, "short");
  mark(2, false);
  write(2, "committed");
  mark(2, true);
  mark(1, false);
  write(2, "later");
  mark(2, false);
  for (const bool from_checkpoint : {false, true}) {
    from_checkpoint ? checkpoint() : flush();
    must(recover());
    EXPECT_THAT(aborted(0, 1), ElementsAre("1@0"));
    EXPECT_THAT(aborted(0, 8), ElementsAre("2@1", "1@0", "2@6"));
    EXPECT_THAT(aborted(3, 5), ElementsAre("1@0"));
    EXPECT_THAT(aborted(6, 8), ElementsAre("2@6"));
  }
}

TEST_F(TransactionLog, AFetchStopsEarlyRatherThanListEveryAbortedTransaction) {
  write(2, "long");
  for (int count = 0; count < 1000; ++count) {
    write(1, "a");
    mark(1, false);
  }
  mark(2, false);
  Offset limit = log->end_offset();
  EXPECT_EQ(log->transactions().aborted_between(Offset(0), limit).size(), TransactionIndex::kAbortedPerFetch + 1);
  EXPECT_EQ(limit, Offset(1 + 2 * TransactionIndex::kAbortedPerFetch));
}

TEST_F(TransactionLog, TruncatingAMarkerOpensItsTransactionAgain) {
  add({"a"});
  write(1, "b");
  mark(1, false);
  write(1, "c");
  write(2, "d");
  flush();
  must(must(log->truncate(Offset(2))).run());
  for (int round = 0; round < 2; ++round, must(recover())) {
    EXPECT_THAT(log->transactions().open(), ElementsAre(std::pair(Offset(1), 1)));
    EXPECT_EQ(log->transactions().producer(1).last_ended, 0);
    EXPECT_TRUE(log->transactions().aborted().empty());
  }
}

TEST_F(TransactionLog, TruncatingACommittedMarkerDropsTheWholeLog) {
  write(1, "a");
  mark(1, true);
  commit_all();
  must(must(log->truncate(Offset(1))).run());
  EXPECT_EQ(log->end_offset(), Offset(0));
}

TEST_F(TransactionLog, AProducerWithAnOpenTransactionIsNeverForgotten) {
  write(1, "a");
  write(2, "b");
  mark(2, true);
  commit_all();
  now_ms += int64_t{48} * 3600 * 1000;
  maintain();
  EXPECT_EQ(log->producers().next_sequence({1, 0}), 1);
  EXPECT_EQ(log->transactions().producers().size(), 1);
  EXPECT_EQ(stable(), 0);
}

TEST_F(TransactionLog, CompactionDropsAbortedRecordsAndWaitsForOpenOnes) {
  make_compacted();
  write(1, "k=kept");
  mark(1, true);
  write(1, "k=aborted");
  mark(1, false);
  compact_all();
  EXPECT_THAT(contents(), ElementsAre("0:k=kept", "1:COMMIT", "3:ABORT"));
  EXPECT_TRUE(log->transactions().aborted().empty());

  write(1, "k=open");
  compact_all();
  EXPECT_THAT(contents(), ElementsAre("0:k=kept", "1:COMMIT", "3:ABORT", "4:k=open"));
}

TEST_F(TransactionLog, AMarkerOutlastsItsRecordsAsATombstoneWouldAndUntilEveryReplicaHasIt) {
  make_compacted();
  for (int count = 0; count < 7; ++count) {
    write(1, "k=v");
    mark(1, true);
  }
  const auto first = [&] { return contents().at(0); };
  compact_all();
  compact_all();
  EXPECT_EQ(first(), "1:COMMIT");
  for (int count = 0; count < 3; ++count) compact_all(false);
  EXPECT_EQ(first(), "1:COMMIT");
  for (int count = 0; count < 2; ++count) compact_all();
  // The producer's last six batches stay, empty, and so do their markers.
  EXPECT_EQ(first(), "3:COMMIT");
  must(disk.remove("logs/t-0/checkpoint"));
  must(recover());
  EXPECT_TRUE(log->transactions().open().empty());
}

TEST_F(TransactionLog, AFollowerNoticesAGapThatMayHaveHeldItsMarker) {
  write(1, "a");
  const auto at = [](int64_t offset) { return batch_of({"k=v"}, 1000, {.base_offset = Offset(offset)}); };
  const std::string marker = Marker{1, 0, true}.encode({.base_offset = Offset(1)});
  const TransactionIndex& index = log->transactions();
  EXPECT_TRUE(index.may_miss_marker(at(1) + at(5), Offset(1), Offset(1)));
  EXPECT_FALSE(index.may_miss_marker(at(1) + at(2), Offset(1), Offset(1)));
  EXPECT_FALSE(index.may_miss_marker(marker + at(5), Offset(1), Offset(1)));
  EXPECT_FALSE(index.may_miss_marker(at(5), Offset(1), Offset(0)));
}

TEST_F(TransactionLog, RetentionTakesTheIndexAlong) {
  configure({{"segment.ms", "1000"}, {"retention.ms", "1000"}});
  write(1, "a");
  mark(1, false);
  commit_all();
  now_ms += 5000;
  maintain();
  EXPECT_TRUE(log->transactions().aborted().empty());
}

}  // namespace
}  // namespace broker
