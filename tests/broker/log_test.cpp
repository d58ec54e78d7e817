#include "tests/broker/log_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;

class Logs : public LogFixture {
 protected:
  Lines read(int64_t from, int64_t limit, uint64_t max_bytes, bool at_least_one = true) {
    return lines_of(must(must(log->read(Offset(from), Offset(limit), max_bytes, at_least_one)).read()));
  }

  int64_t offset_at(int64_t timestamp) {
    return must(log->find_time(timestamp, log->end_offset())).value_or(TimedOffset{kNoOffset}).offset.value;
  }

  /// Adds batches of one record that each fill a segment of the smallest size, a second apart.
  void add_segments(int count) {
    for (int i = 0; i < count; ++i, now_ms += 1000) add({std::string(900, 'x')});
    flush();
  }
};

TEST_F(Logs, ReadWholeBatchesWithinTheLimits) {
  add({"a", "b"});
  add({"c"});
  add({"d"});
  const size_t one = batch_of({"c"}).size();
  EXPECT_THAT(read(1, 4, 10'000), ElementsAre("0:a", "1:b", "2:c", "3:d"));
  EXPECT_THAT(read(0, 3, 10'000), ElementsAre("0:a", "1:b", "2:c"));
  EXPECT_THAT(read(2, 4, 2 * one - 1), ElementsAre("2:c"));
  EXPECT_THAT(read(2, 4, 1), ElementsAre("2:c"));
  EXPECT_THAT(read(2, 4, 1, false), ElementsAre());
  EXPECT_THAT(read(3, 3, 10'000), ElementsAre());
}

TEST_F(Logs, FindAnyOffsetAndTimeThroughTheirIndexes) {
  configure({{"segment.bytes", "400000"}});
  constexpr int64_t kRecords = 1000;
  for (int64_t i = 0; i < kRecords; ++i) ASSERT_TRUE(append(batch_of({std::string(1000, 'x')}, 10 * i)));
  checkpoint();
  ASSERT_EQ(disk.files(".index").size(), 3);
  must(recover());
  for (int64_t i = 0; i < kRecords; i += 37) {
    disk.bytes_read = 0;
    const Lines lines = read(i, kRecords, 3500);
    EXPECT_TRUE(lines.at(0).starts_with(fmt::format("{}:", i)));
    EXPECT_LE(lines.size(), 3);
    EXPECT_EQ(offset_at(10 * i), i);
    EXPECT_EQ(offset_at(10 * i + 1), i + 1 < kRecords ? i + 1 : -1);
    EXPECT_LT(disk.bytes_read, 6 * Segment::kIndexIntervalBytes);
  }
}

TEST_F(Logs, SearchTimestampsThatAreOutOfOrder) {
  for (const int64_t timestamp : {100, 900, 300, 700, 700}) ASSERT_TRUE(append(batch_of({"a", "b"}, timestamp)));
  flush();
  const auto newest = [&](int64_t limit) { return must(log->find_max_timestamp(Offset(limit))).value().offset.value; };
  EXPECT_EQ(offset_at(300), 2);
  EXPECT_EQ(offset_at(901), 3);
  EXPECT_EQ(newest(10), 3);
  EXPECT_EQ(newest(2), 1);
  log->advance_start(Offset(4));
  EXPECT_EQ(offset_at(0), 4);
  EXPECT_EQ(newest(10), 7);
}

TEST_F(Logs, DropSegmentsByTimeDownToTheLast) {
  configure({{"segment.bytes", "1024"}, {"retention.ms", "2500"}});
  add_segments(4);
  maintain();
  EXPECT_EQ(log->start_offset(), Offset(2));
  EXPECT_EQ(disk.files(".log").size(), 2);

  now_ms += 10'000;
  maintain();
  disk.lose_power();
  must(recover());
  EXPECT_EQ(log->start_offset(), Offset(4));
  EXPECT_THAT(disk.files(".log"), ElementsAre(HasSubstr("04-0.log")));
  add({"next"});
  flush();
  EXPECT_THAT(contents(), ElementsAre("4:next"));
}

TEST_F(Logs, KeepRecordsWithOldTimestampsForTheirRetentionAfterTheyArrive) {
  configure({{"retention.ms", "2500"}});
  now_ms += 1'000'000;
  ASSERT_TRUE(append(batch_of({"from a backfill"}, 1)));
  flush();
  now_ms += 2500;
  maintain();
  EXPECT_EQ(log->start_offset(), Offset(0));
  now_ms += 1;
  maintain();
  EXPECT_EQ(log->start_offset(), Offset(1));
}

TEST_F(Logs, DropSegmentsBySizeButKeepAtLeastThatMuch) {
  configure({{"segment.bytes", "1024"}, {"retention.bytes", "2500"}});
  add_segments(6);
  maintain();
  EXPECT_EQ(log->start_offset(), Offset(3));
  EXPECT_EQ(contents().size(), 3);
}

TEST_F(Logs, KeepEverythingWithoutRetentionOrAboveTheWatermark) {
  configure({{"segment.bytes", "1024"}, {"retention.ms", "-1"}});
  add_segments(3);
  now_ms += 1'000'000'000;
  maintain();
  configure({{"retention.ms", "1"}, {"cleanup.policy", "compact"}});
  maintain();
  EXPECT_EQ(log->start_offset(), Offset(0));
  configure({{"retention.ms", "1"}});
  log->maintain(Offset(1), now_ms);
  EXPECT_EQ(log->start_offset(), Offset(1));
}

TEST_F(Logs, DrainAFullDiskThroughRetention) {
  configure({{"segment.bytes", "1024"}});
  add_segments(4);
  checkpoint();
  disk.full = true;
  configure({{"retention.bytes", "900"}});
  maintain();
  EXPECT_FALSE(log->failure());
  EXPECT_EQ(disk.files(".log").size(), 1);
  must(recover());
  EXPECT_EQ(log->start_offset(), Offset(3));
  EXPECT_EQ(contents().size(), 1);
}

TEST_F(Logs, DoNotTakeALostOldestSegmentForRetention) {
  configure({{"segment.bytes", "1024"}});
  add_segments(3);
  checkpoint();
  must(disk.remove(disk.files(".log").front()));
  EXPECT_THAT(support::error_of(recover()), testing::HasSubstr("it is missing"));
}

TEST_F(Logs, RefuseRecordsWhileTheDiskIsFullAndKeepAProducersOrder) {
  add({"a"});
  disk.full = true;
  EXPECT_EQ(code_of(append(idempotent_batch({"first", "of two"}, 7, 0))), kStorageError);
  disk.full = false;
  EXPECT_EQ(code_of(append(idempotent_batch({"second"}, 7, 2))), kOutOfOrderSequenceNumber);
  EXPECT_TRUE(append(idempotent_batch({"first", "of two"}, 7, 0)));
  EXPECT_TRUE(append(idempotent_batch({"second"}, 7, 2)));
  flush();
  disk.lose_power();
  must(recover());
  EXPECT_THAT(contents(), ElementsAre("0:a", "1:first", "2:of two", "3:second"));
}

TEST_F(Logs, HoldNoFileWhileIdleOrEmpty) {
  maintain();
  EXPECT_THAT(disk.files(""), ElementsAre());
  add({"a"});
  flush();
  maintain();
  maintain();
  EXPECT_EQ(disk.open_files, 0);
  EXPECT_THAT(contents(), ElementsAre("0:a"));
}

class Compactions : public LogFixture {
 protected:
  Compactions() { set({}); }

  void set(controller::ConfigOverrides overrides) {
    overrides.insert({{"cleanup.policy", "compact"},
                      {"segment.ms", "1000"},
                      {"delete.retention.ms", "60000"},
                      {"min.cleanable.dirty.ratio", "0"}});
    configure(overrides);
  }

  void seal() {
    now_ms += 1000;
    maintain();
  }
};

TEST_F(Compactions, KeepTheLastRecordOfEachKeyAtItsOffsetInEveryCodec) {
  for (uint16_t codec = 0; codec < 5; ++codec) {
    ASSERT_TRUE(append(batch_of({"shared=old", fmt::format("k{0}={0}", codec)}, now_ms, {.attributes = codec})));
    seal();
  }
  add({"k0=in the active segment"});
  flush();
  ASSERT_TRUE(compact());
  EXPECT_FALSE(compact());
  disk.lose_power();
  must(recover());
  EXPECT_THAT(contents(), ElementsAre("1:k0=0", "3:k1=1", "5:k2=2", "7:k3=3", "8:shared=old", "9:k4=4",
                                      "10:k0=in the active segment"));
  EXPECT_EQ(log->start_offset(), Offset(0));
  EXPECT_EQ(disk.files(".log").size(), 2);
}

TEST_F(Compactions, KeepATombstoneForItsRetentionAndLetReadersPassItsPlace) {
  add({"a=1", "b=1"});
  add({"a="});
  seal();
  ASSERT_TRUE(compact());
  EXPECT_THAT(contents(), ElementsAre("1:b=1", "2:a="));
  must(recover());
  now_ms += 59'999;
  EXPECT_FALSE(compact());
  now_ms += 1;
  EXPECT_TRUE(compact());
  EXPECT_THAT(contents(), ElementsAre("1:b=1"));
  EXPECT_FALSE(compact());
}

TEST_F(Compactions, WaitForTheLagAndTheDirtyRatio) {
  set({{"min.compaction.lag.ms", "5000"}});
  add({"a=1", "a=2", "b=" + std::string(1000, 'x')});
  seal();
  EXPECT_FALSE(compact());
  now_ms += 5000;
  EXPECT_TRUE(compact());

  set({{"min.cleanable.dirty.ratio", "0.5"}, {"max.compaction.lag.ms", "9000"}});
  add({"b=short"});
  seal();
  EXPECT_FALSE(compact());
  now_ms += 8000;
  EXPECT_TRUE(compact());
  EXPECT_THAT(contents(), ElementsAre("1:a=2", "3:b=short"));
}

TEST_F(Compactions, GetThereInSeveralPassesWhenTheKeysDoNotFit) {
  set({{"segment.bytes", "1024"}});
  for (int round = 0; round < 3; ++round) {
    for (int key = 0; key < 20; ++key) add({fmt::format("{}={}", key, round)});
  }
  seal();
  int passes = 0;
  while (compact(500)) ASSERT_LT(++passes, 30);
  EXPECT_GT(passes, 3);
  EXPECT_THAT(contents(), testing::AllOf(testing::SizeIs(20), testing::Each(testing::EndsWith("=2"))));
}

TEST_F(Compactions, LeaveProducersTheirSequences) {
  const std::string first = idempotent_batch({"a=1"}, 7, 0);
  ASSERT_TRUE(append(first));
  add({"a=2"});
  seal();
  ASSERT_TRUE(compact());
  must(recover());
  EXPECT_EQ(append(first).value().base_offset, Offset(0));
  EXPECT_THAT(contents(), ElementsAre("1:a=2"));
}

TEST_F(Compactions, LeaveANewReplicaTheSequenceBeforeBatchesThatAreThenTruncated) {
  ASSERT_TRUE(append(idempotent_batch({"b=0"}, 7, 0)));
  ASSERT_TRUE(append(idempotent_batch({"a=1"}, 7, 1)));
  add({"a=2"});
  add({"c=1"});
  seal();
  const Offset committed = log->end_offset();
  for (int32_t sequence = 2; sequence < 7; ++sequence) ASSERT_TRUE(append(idempotent_batch({"d=1"}, 7, sequence)));
  flush();
  ASSERT_TRUE(compact());

  Log replica(disk, "logs/replica-0", config);
  while (replica.end_offset() < committed)
    must(replica.append_copies(must(log->read_checked(replica.end_offset(), committed, 4096, true)), now_ms));
  EXPECT_EQ(replica.producers().next_sequence({7, 0}), 2);
}

TEST_F(Compactions, LeaveNoGapInWhichADamagedOffsetCouldHide) {
  for (const char* record : {"a=0", "a=1", "b=2", "a=3", "a=4", "a=5", "a=6"}) add({record});
  seal();
  ASSERT_TRUE(compact());
  ASSERT_THAT(contents(), ElementsAre("2:b=2", "6:a=6"));
  const std::string path = disk.files(".log").at(0);
  const base::FileRange kept = must(log->read(Offset(2), Offset(3), 4096, true));
  const auto file = must(disk.open(path));
  for (const char offset : {0, 1, 3, 4}) {
    must(file->write_at(kept.position + 7, {std::string(1, offset)}));
    for (const int64_t from : {0, 2})
      EXPECT_THAT(error_of(log->read_checked(Offset(from), Offset(7), 4096, true)), HasSubstr("no sound batch"));
  }
}

TEST_F(Compactions, LeaveEachLeaderEpochItsFirstOffset) {
  for (int32_t epoch = 0; epoch < 3; ++epoch) {
    for (int i = 0; i < 2; ++i) ASSERT_TRUE(log->append(batch_of({"a=1"}, now_ms), LeaderEpoch(epoch), now_ms));
  }
  seal();
  ASSERT_TRUE(compact());
  Log replica(disk, "logs/replica-0", config);
  must(replica.append_copies(must(log->read_checked(Offset(0), Offset(6), 4096, true)), now_ms));
  for (int64_t offset = 0; offset < 6; ++offset)
    EXPECT_EQ(replica.epochs().epoch_at(Offset(offset)), LeaderEpoch(static_cast<int32_t>(offset / 2)));
}

TEST_F(Compactions, ChangeNothingWhenTheyMeetDamage) {
  add({"a=1"});
  add({"a=2"});
  seal();
  const std::vector<std::string> before = disk.files(".log");
  // A record, and the offsets of both batches, which their checksums leave out.
  const uint64_t second = kSegmentHeaderBytes + batch_of({"a=1"}).size();
  for (const auto& [position, batch] : {std::pair(kSegmentHeaderBytes + BatchHeader::kBytes + 2, kSegmentHeaderBytes),
                                        {kSegmentHeaderBytes + 7, kSegmentHeaderBytes},
                                        {second + 7, second}}) {
    disk.flip_byte(before.at(0), position);
    std::optional<Compaction> pass = log->begin_compaction(log->durable_offset(), now_ms);
    ASSERT_TRUE(pass);
    pass->run({});
    EXPECT_THAT(error_of(pass->outcome()), HasSubstr(fmt::format("no sound batch at byte {}", batch)));
    log->finish_compaction(*pass);
    checkpoint();
    ASSERT_EQ(disk.files(".log"), before);
    disk.flip_byte(before.at(0), position);
  }
}

}  // namespace
}  // namespace broker
