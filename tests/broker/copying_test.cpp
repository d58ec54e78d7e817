#include "broker/replication/found_logs.h"
#include "tests/broker/log_fixture.h"

namespace broker {
namespace {

class Copies : public LogFixture {
 protected:
  Copies() { configure({{"segment.bytes", "1024"}}); }

  /// Six batches fill a segment. Ten share a leader epoch.
  void fill(int batches) {
    for (int n = 0; n < batches; ++n) {
      log->append(idempotent_batch({fmt::format("{:.<100}", n)}, 7, n), LeaderEpoch(n / 10), now_ms).value();
    }
    checkpoint();
  }

  std::string everything() {
    std::string batches;
    Lines unused;
    for (Offset next; next < log->end_offset(); next = describe_batches(batches, unused)) {
      batches += must(log->read_checked(next, log->end_offset(), 1 << 20, true));
    }
    return batches;
  }
};

TEST_F(Copies, AreTruncatedWithTheirEpochsAndProducers) {
  fill(22);
  must(must(log->truncate(Offset(19))).run());
  disk.lose_power();
  must(recover());
  EXPECT_EQ(contents().size(), 19);
  EXPECT_EQ(log->last_epoch(), LeaderEpoch(1));
  const auto send = [&](int32_t sequence) {
    return log->append(idempotent_batch({"again"}, 7, sequence), LeaderEpoch(5), now_ms);
  };
  EXPECT_EQ(code_of(send(20)), ErrorCode::kOutOfOrderSequenceNumber);
  EXPECT_EQ(send(18)->base_offset, Offset(18));
  EXPECT_EQ(log->end_offset(), Offset(19));
  EXPECT_EQ(send(19)->base_offset, Offset(19));
  EXPECT_EQ(log->end_offset(), Offset(20));
}

TEST_F(Copies, KeepWhatIsBelowTheCutWhereverACrashFalls) {
  std::mt19937_64 luck(support::test_seed());
  bool finished = false;
  for (size_t changes = 0; !finished; ++changes) {
    log.reset();
    disk = {};
    log.emplace(disk, kFolder, config);
    fill(30);
    const Lines before = contents();
    const Truncation cut = must(log->truncate(Offset(8)));
    disk.changes_left = changes;
    finished = cut.run().has_value();
    disk.changes_left = SIZE_MAX;
    disk.lose_power(&luck);
    ASSERT_EQ(error_of(recover()), "no error") << changes;
    const Lines after = contents();
    ASSERT_THAT(after.size(), testing::AllOf(testing::Ge(8), testing::Le(finished ? 8 : 30)));
    EXPECT_TRUE(std::equal(after.begin(), after.end(), before.begin()));
  }
}

TEST_F(Copies, OfACompactedLogHaveNoGapsAndKnowEveryProducer) {
  configure({{"segment.bytes", "1024"}, {"cleanup.policy", "compact"}});
  append(idempotent_batch({"k=first"}, 7, 0)).value();
  for (int n = 0; n < 40; ++n) add({fmt::format("k={}", n)});
  flush();
  ASSERT_TRUE(compact());
  const Lines compacted = contents();
  const std::string batches = everything();

  log.reset();
  disk = {};
  log.emplace(disk, kFolder, config);
  must(log->append_copies(batches, now_ms));
  flush();
  must(recover());
  EXPECT_EQ(contents(), compacted);
  EXPECT_EQ(code_of(append(idempotent_batch({"k=gap"}, 7, 2))), ErrorCode::kOutOfOrderSequenceNumber);
}

TEST_F(Copies, ShowAnyFlippedBitToACheckedRead) {
  fill(3);
  const std::string path = disk.files(".log").at(0);
  for (size_t position = kSegmentHeaderBytes; position < must(must(disk.open(path))->size()); ++position) {
    for (const uint8_t bit : {0x01, 0x80}) {
      disk.flip_byte(path, position, bit);
      const base::Result<std::string> read = log->read_checked(Offset(0), log->end_offset(), 1 << 20, true);
      EXPECT_TRUE(!read && is_damage(read.error())) << position;
      disk.flip_byte(path, position, bit);
    }
  }
}

TEST(FoundLogs, StayMarkedAsTornUntilTheControllerKnows) {
  FakeDisk disk;
  const controller::TopicInfo topic{"a-topic", {5, 7}};
  const std::string folder = log_folder("data", topic, 3);
  Log log(disk, folder, controller::TopicConfig::from({}));
  log.append(batch_of({"whole"}), LeaderEpoch(2), 0).value();
  log.append(batch_of({"torn"}), LeaderEpoch(2), 0).value();
  const auto file = must(disk.open(disk.files(".log").at(0)));
  must(file->truncate(must(file->size()) - 1));
  for (int start = 0; start < 2; ++start) {
    const auto defects = defects_of(must(find_logs(disk, "data", true, 0)));
    ASSERT_EQ(defects.size(), 1);
    EXPECT_EQ(defects[0].key, (PartitionKey{topic.id, 3}));
    EXPECT_EQ(defects[0].end, (controller::LogEnd{LeaderEpoch(2), 1}));
  }
  must(clear_torn_marker(disk, folder));
  EXPECT_TRUE(defects_of(must(find_logs(disk, "data", true, 0))).empty());
}

}  // namespace
}  // namespace broker
