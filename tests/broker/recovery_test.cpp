#include "tests/broker/log_fixture.h"

namespace broker {
namespace {

class Recovery : public LogFixture {
 protected:
  static std::string path_of(std::string_view name) { return fmt::format("{}/{}", kFolder, name); }
  std::string segment(size_t index = 0) { return disk.files(".log").at(index); }
  uint64_t size_of(const std::string& path) { return must(must(disk.open(path))->size()); }

  void add_synced(const Lines& records) {
    for (const std::string& record : records) add({record});
    flush();
  }
};

TEST_F(Recovery, KeepsWhatWasSyncedThroughAPowerCut) {
  add_synced({"a", "b"});
  add({"unsynced"});
  disk.lose_power();
  must(recover());
  EXPECT_THAT(contents(), ElementsAre("0:a", "1:b"));
}

TEST_F(Recovery, MakesWhatSurvivedAKillDurableBeforeShowingIt) {
  configure({{"segment.bytes", "1024"}});
  const std::string large(900, 'x');
  add({large});
  add({large});
  must(recover());
  EXPECT_EQ(log->durable_offset(), Offset(2));
  disk.lose_power();
  must(recover());
  EXPECT_THAT(contents(), ElementsAre("0:" + large, "1:" + large));
}

TEST_F(Recovery, WritesAgainWhatAFailedSyncLeftOnlyInMemory) {
  add_synced({"a"});
  disk.sync_fails = true;
  add_synced({std::string(2000, 'x')});
  EXPECT_EQ(log->durable_offset(), Offset(1));
  disk.sync_fails = false;
  must(recover());
  ASSERT_EQ(contents().size(), 2);
  disk.lose_power();
  must(recover());
  EXPECT_EQ(contents().size(), 2);
}

TEST_F(Recovery, CutsATornTailAtAnyByte) {
  add_synced({"a"});
  const uint64_t sound = size_of(segment());
  for (size_t torn = 1; torn < batch_of({"torn"}).size(); ++torn) {
    add({"torn"});
    must(must(disk.open(segment()))->truncate(sound + torn));
    must(recover());
    ASSERT_THAT(contents(), ElementsAre("0:a"));
    ASSERT_EQ(size_of(segment()), sound);
  }
}

TEST_F(Recovery, CutsEverythingAfterAnUnsyncedHole) {
  configure({{"segment.bytes", "1024"}});
  add_synced({"a"});
  const uint64_t sound = size_of(segment());
  add({"hole"});
  add({"whole, but after the hole"});
  add({std::string(900, 'x')});
  disk.flip_byte(segment(), sound + 30);
  must(recover());
  add_synced({"b"});
  EXPECT_THAT(contents(), ElementsAre("0:a", "1:b"));
  EXPECT_EQ(disk.files(".log").size(), 1);
}

TEST_F(Recovery, ReportsDamageToAnySyncedByteAndLeavesItAlone) {
  add_synced({"a", "b"});
  const std::string before = must(disk.read_whole(segment()));
  const size_t batch_bytes = batch_of({"a"}).size();
  for (size_t position = 0; position < before.size(); ++position) {
    // Kafka's checksum leaves out the leader epoch.
    const size_t in_batch = (position - kSegmentHeaderBytes) % batch_bytes;
    if (position >= kSegmentHeaderBytes && in_batch >= 12 && in_batch < 16) continue;
    disk.flip_byte(segment(), position);
    ASSERT_THAT(error_of(recover()), HasSubstr(segment())) << "byte " << position;
    disk.flip_byte(segment(), position);
    ASSERT_EQ(must(disk.read_whole(segment())), before);
  }
}

TEST_F(Recovery, CutsAtDamageOnceTheOperatorAcceptsTheLoss) {
  add_synced({"a", "b", "c"});
  disk.flip_byte(segment(), kSegmentHeaderBytes + batch_of({"a"}).size() + 30);
  EXPECT_THAT(error_of(recover()), HasSubstr("create an empty file logs/t-0/accept-loss"));
  must(disk.create(path_of(kAcceptLossFile)));
  must(recover());
  EXPECT_THAT(disk.files(kAcceptLossFile), ElementsAre());
  disk.lose_power();
  must(recover());
  EXPECT_THAT(contents(), ElementsAre("0:a"));
}

TEST_F(Recovery, ReportsASegmentThatIsMissingOrShort) {
  configure({{"segment.bytes", "1024"}});
  add_synced(Lines(3, std::string(900, 'x')));
  must(disk.rename(segment(1), "logs/aside"));
  EXPECT_THAT(error_of(recover()), HasSubstr("records before it are missing"));
  must(disk.rename("logs/aside", path_of(SegmentName{Offset(1)}.log_file())));
  must(recover());
  checkpoint();

  must(must(disk.open(segment(2)))->truncate(100));
  EXPECT_THAT(error_of(recover()), HasSubstr("it has 100 bytes"));
  must(disk.remove(segment(1)));
  EXPECT_THAT(error_of(recover()), HasSubstr("01-0.log is damaged: it is missing"));
}

TEST_F(Recovery, ReadsOnlyWhatFollowsTheCheckpointAndStillKnowsRetries) {
  configure({{"segment.bytes", "100000"}});
  const std::string early = idempotent_batch({"early"}, 7, 0);
  const std::string late = idempotent_batch({"late"}, 8, 0);
  ASSERT_TRUE(append(early));
  add_synced(Lines(100, std::string(10'000, 'x')));
  checkpoint();
  ASSERT_TRUE(append(late));
  flush();
  disk.lose_power();
  disk.bytes_read = 0;
  must(recover());
  EXPECT_LT(disk.bytes_read, 30'000);
  EXPECT_EQ(append(early).value().base_offset, Offset(0));
  EXPECT_EQ(append(late).value().base_offset, Offset(101));
  EXPECT_EQ(log->end_offset(), Offset(102));
}

TEST_F(Recovery, RebuildsADamagedIndex) {
  add_synced(Lines(20, std::string(10'000, 'x')));
  const Lines before = contents();
  checkpoint();
  disk.flip_byte(disk.files(".index").at(0), 35);
  must(recover());
  EXPECT_EQ(contents(), before);
}

TEST_F(Recovery, RefusesADamagedCheckpointAndDoesWithoutOne) {
  configure({{"cleanup.policy", "compact"}, {"segment.bytes", "1024"}});
  for (int i = 0; i < 40; ++i) add_synced({fmt::format("{}={}", i % 3 == 0 ? i : 1, std::string(200, 'x'))});
  ASSERT_TRUE(compact());
  const Lines before = contents();
  disk.flip_byte(path_of(Checkpoint::kFileName), 9);
  EXPECT_THAT(error_of(recover()), HasSubstr("checksum does not match. Fix: remove that file"));
  must(disk.remove(path_of(Checkpoint::kFileName)));
  must(recover());
  EXPECT_EQ(contents(), before);
}

TEST_F(Recovery, RefusesNewerFormats) {
  add_synced({"a"});
  checkpoint();
  for (const std::string& path : {segment(), path_of(Checkpoint::kFileName)}) {
    disk.flip_byte(path, 0);
    EXPECT_THAT(error_of(recover()), HasSubstr(path + " has format version 65"));
    disk.flip_byte(path, 0);
  }
}

/// Appends, flushes and compacts at random, dies at a random change to the disk, and checks what comes back.
class Crashes : public Recovery {
 protected:
  void work_until_death() {
    disk.changes_left = random() % 120;
    while (disk.changes_left > 0) {
      now_ms += 10;
      const uint64_t action = random() % 16;
      if (action < 9) write_record();
      if (action >= 9 && action < 13) flush();
      if (action == 13) checkpoint();
      if (action == 14) maintain();
      if (action == 15) compact();
      promised = std::max(promised, log->durable_offset());
    }
  }

  void write_record() {
    const std::string record = fmt::format("{}={}{}", random() % 8, now_ms, std::string(random() % 600, 'x'));
    history.resize(log->end_offset().value);
    history.push_back(fmt::format("{}:{}", history.size(), record));
    std::ignore = append(batch_of({record}, now_ms));
  }

  /// The process may also die while it recovers.
  void restart() {
    for (const size_t changes : {random() % 8, SIZE_MAX}) {
      log.reset();
      if (random() % 2 == 0) disk.lose_power(&random);
      disk.changes_left = changes;
      const base::Result<> recovered = recover();
      if (changes == SIZE_MAX) must(recovered);
    }
  }

  /// All of the history up to the log's end must be there, unless a later record has its key.
  void check() {
    ASSERT_GE(log->durable_offset(), promised);
    promised = log->durable_offset();
    history.resize(promised.value);
    Lines found = contents();
    std::set<char> later_keys;
    for (const std::string& line : Lines(history.rbegin(), history.rend())) {
      const bool superseded = !later_keys.insert(line.at(line.find(':') + 1)).second && config.compacts;
      if (!found.empty() && found.back() == line) {
        found.pop_back();
      } else {
        ASSERT_TRUE(superseded) << "lost " << line.substr(0, 20);
      }
    }
    ASSERT_THAT(found, ElementsAre());
  }

  void run(const std::string& policy) {
    configure({{"cleanup.policy", policy}, {"segment.bytes", "2048"}, {"min.cleanable.dirty.ratio", "0.1"}});
    for (int round = 0; round < 120 && !HasFailure(); ++round) {
      work_until_death();
      restart();
      check();
    }
    EXPECT_GT(promised, Offset(300));
  }

  std::mt19937_64 random{support::test_seed()};
  Lines history;
  Offset promised;
};

TEST_F(Crashes, LoseNothingThatWasDurable) { run("delete"); }
TEST_F(Crashes, LoseNoLastValueUnderCompaction) { run("compact"); }

}  // namespace
}  // namespace broker
