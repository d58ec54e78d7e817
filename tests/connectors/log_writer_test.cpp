#include "connectors/log/log_writer.h"

#include <gmock/gmock.h>

#include "base/files/temp_dir.h"
#include "broker/node.h"
#include "stream/event_record.h"
#include "stream/mark_history.h"
#include "stream/topics.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors {
namespace {

using schemas::Lsn;
using support::must;
using testing::ElementsAre;

TEST(MarkTracker, AMarkWaitsForItsOwnRecordsAndAllEarlierOnes) {
  MarkTracker mark_tracker({.origin = stream::Origin()});
  const uint32_t first = mark_tracker.add_table("t", {0, 0});
  mark_tracker.add_table("idle", {0});
  const uintptr_t early = mark_tracker.count_record(first);
  mark_tracker.seal(Lsn(8), 0);
  const uintptr_t late = mark_tracker.count_record(first + 1);
  mark_tracker.seal(Lsn(16), 0);
  const uintptr_t unsealed = mark_tracker.count_record(first + 1);

  mark_tracker.delivered(late, 4);
  mark_tracker.delivered(unsealed, 5);
  EXPECT_FALSE(mark_tracker.take_ready());
  mark_tracker.delivered(early, 0);
  const stream::Mark checkpoint = mark_tracker.take_ready().value().mark;
  EXPECT_EQ(checkpoint.lsn, Lsn(16));
  EXPECT_THAT(checkpoint.tables.at("t").ends, ElementsAre(1, 5));
  EXPECT_TRUE(checkpoint.origin && checkpoint.tables.contains("idle"));

  mark_tracker.seal(Lsn(24), 0);
  const stream::Mark delta = mark_tracker.take_ready().value().mark;
  EXPECT_THAT(delta.tables.at("t").ends, ElementsAre(1, 6));
  EXPECT_FALSE(delta.origin || delta.tables.contains("idle"));
}

class Epochs : public testing::Test {
 protected:
  Epochs() { must(stream::create_source_topics(client, "shop")); }

  std::unique_ptr<LogWriter> start() {
    auto writer = must(LogWriter::open(client, spec, {}));
    must(writer->claim());
    must(writer->begin({.log_id = "log"}, Lsn(8)));
    must(writer->add_tables({&table.name, 1}));
    table = *must(writer->publish(table));
    return writer;
  }

  /// Writes one-row transactions that commit at these LSNs, and waits until the log has `total` records.
  void write(LogWriter& writer, std::initializer_list<uint64_t> commits, int64_t total) {
    const auto row = support::small_row("123");
    for (const uint64_t lsn : commits) {
      must(writer.write(writer.table(table.name), 0, table, {.stamp = {writer.position(Lsn(lsn), 1)}, .after = row},
                        "k"));
    }
    ASSERT_TRUE(support::eventually([&] {
      must(writer.pump());
      return must(client.offset_at({table.topic, 0}, stream::kLatest)) == total;
    }));
  }

  static base::Result<> mark(LogWriter& writer, uint64_t lsn) {
    writer.seal(Lsn(lsn));
    while (writer.durable_lsn() != Lsn(lsn)) WT_TRY(writer.pump(base::Millis(10)));
    return {};
  }

  stream::MarkState marks() {
    return must(stream::read_marks(client, "shop", must(client.offset_at(marks_partition, stream::kLatest))));
  }

  /// The commit LSNs of the records that the marks cover and that count.
  std::vector<uint64_t> committed() {
    const stream::MarkState state = marks();
    std::vector<uint64_t> found;
    const stream::TopicPartition place{table.topic, 0};
    must(client.scan({{place, 0}}, {{place, state.total().tables.at(table.topic).ends[0]}},
                     [&](const auto& message) -> base::Result<> {
                       const schemas::Stamp stamp = must(stream::stamp_of(message));
                       if (!state.is_void(table.topic, 0, message.offset(), stamp.epoch))
                         found.push_back(stamp.position.lsn.value);
                       return {};
                     }));
    return found;
  }

  base::TempDir folder = must(base::TempDir::create("waltide-test"));
  base::Address address = must(base::reserve_loopback_address());
  std::unique_ptr<broker::Node> node = must(broker::Node::start({folder.path(), address}));
  stream::Client client = support::native_client(address.text());
  stream::TopicPartition marks_partition{stream::marks_topic("shop"), 0};
  SourceSpec spec{.pipeline = "store", .name = "shop", .partitions = 1};
  schemas::TableSchema table = support::small_table();
};

TEST_F(Epochs, AReplaySkipsWhatWasWrittenBeyondTheLastMark) {
  auto writer = start();
  write(*writer, {10}, 1);
  must(mark(*writer, 16));
  write(*writer, {20, 30}, 3);
  writer.reset();

  writer = start();
  EXPECT_EQ(writer->durable_lsn(), Lsn(16));
  EXPECT_FALSE(writer->has_replayed(Lsn(30)));
  EXPECT_TRUE(writer->has_replayed(Lsn(32)));
  write(*writer, {20, 30, 40}, 4);
  must(mark(*writer, 48));
  EXPECT_THAT(committed(), ElementsAre(10, 20, 30, 40));
}

TEST_F(Epochs, ADeposedWritersRecordsAndMarksDoNotCount) {
  const auto deposed = start();
  write(*deposed, {10}, 1);
  must(mark(*deposed, 16));
  auto successor = start();
  write(*successor, {20}, 2);
  write(*deposed, {20, 30}, 4);
  EXPECT_THAT(support::error_of(mark(*deposed, 32)), testing::HasSubstr("another process"));
  EXPECT_EQ(deposed->durable_lsn(), Lsn(16));

  successor.reset();
  successor = start();
  EXPECT_EQ(successor->durable_lsn(), Lsn(16));
  write(*successor, {20, 30}, 5);
  must(mark(*successor, 32));
  EXPECT_THAT(committed(), ElementsAre(10, 20, 30));
}

TEST_F(Epochs, ANewRetentionReachesExistingTopicsAndLeavesTheirOtherSettings) {
  start();
  spec.retention_ms = 1234567;
  start();
  const stream::Settings settings = must(client.topic_settings({&table.topic, 1})).at(table.topic);
  EXPECT_EQ(settings.at("retention.ms"), "1234567");
  EXPECT_EQ(settings.at("max.message.bytes"), std::to_string(stream::kMaxRecordBytes));
}

TEST_F(Epochs, TrimmingKeepsACheckpointToRecoverFrom) {
  spec.retention_ms = 1;
  auto writer = start();
  const uint64_t last = 8 * (stream::kCheckpointInterval + 50);
  for (uint64_t lsn = 16; lsn <= last; lsn += 8) must(mark(*writer, lsn));
  must(writer->trim_marks());
  EXPECT_GT(must(client.offset_at(marks_partition, stream::kEarliest)), 0);
  writer.reset();
  EXPECT_EQ(start()->durable_lsn(), Lsn(last));
}

}  // namespace
}  // namespace connectors
