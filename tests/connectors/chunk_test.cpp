#include "connectors/postgres/copy/chunk.h"

#include "connectors/copy/copy_meter.h"
#include "connectors/copy/throttle.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors::postgres {
namespace {

using support::small_row;
using support::small_table;
using support::small_text;

constexpr Xid kSeen = 5;
constexpr Xid kUnseen = 10;

Snapshot snapshot() { return support::must(Snapshot::parse("10:11:10")); }

std::string key(int id) { return fmt::format(R"({{"id":{}}})", id); }

TEST(Chunk, IsBroughtUpToDateByWhatItsSnapshotMissedBeforeAndAfterItWasRead) {
  const schemas::TableSchema table = small_table();
  Chunk chunk(table);
  chunk.observe({kSeen, &table, key(1), key(1), small_row("100")});
  chunk.observe({kUnseen, &table, key(2), key(2), small_row("29?")});
  RowBlock read;
  for (const char* row : {"111", "222", "333", "444"}) read.add(small_row(row));
  chunk.open(snapshot(), std::move(read));
  chunk.observe({kSeen, &table, key(1), key(1), small_row("100")});
  chunk.observe({kUnseen, &table, key(3), ""});
  chunk.observe({kUnseen, &table, "", key(3), small_row("300")});
  chunk.observe({kUnseen, &table, key(4), key(5), small_row("544")});
  EXPECT_EQ(small_text(chunk.rows()), "111 292");
  chunk.observe({kUnseen, &table});
  EXPECT_EQ(small_text(chunk.rows()), "");
}

TEST(Chunk, OfAKeylessTableCountsCopiesAndGetsBackWhatItLent) {
  const schemas::TableSchema table = small_table(true);
  Chunk chunk(table);
  chunk.open(snapshot());
  chunk.observe({kSeen, &table, "one", ""});
  chunk.observe({kUnseen, &table, "one", "two", small_row("222")});
  chunk.observe({kUnseen, &table, "", "two", small_row("222")});
  EXPECT_EQ(small_text(chunk.rows()), "222 222");

  chunk.start_lending();
  EXPECT_FALSE(chunk.survives("one"));
  EXPECT_TRUE(chunk.survives("one"));
  chunk.lend("one", small_row("111"));
  chunk.lend("three", small_row("333"));
  EXPECT_TRUE(chunk.survives("two"));
  EXPECT_FALSE(chunk.survives("three"));
  EXPECT_EQ(small_text(chunk.unpaid()), "111");
}

TEST(Chunk, IsSpoiledByAChangeOfAnotherShape) {
  const schemas::TableSchema table = small_table();
  Chunk chunk(table);
  chunk.open(snapshot());
  schemas::TableSchema wider = table;
  wider.columns.push_back({"c"});
  chunk.observe({kUnseen, &wider, key(1), key(1), small_row("1111")});
  EXPECT_TRUE(chunk.spoiled());
}

TEST(Throttle, SpacesReadsByTheirTrueSize) {
  Throttle throttle({.rows_per_second = 1000, .bytes_per_second = 1 << 20});
  const Throttle::Load portion = throttle.portion({25000, 100});
  EXPECT_EQ(portion.rows, 200);
  EXPECT_EQ(portion.bytes, 100);
  const base::Instant start = base::now();
  throttle.book({500, 0}, start);
  throttle.book({500, 0}, start);
  EXPECT_EQ(throttle.free_at() - start, base::Seconds(1));
  throttle.correct({500, 0}, {1, 2 << 20});
  EXPECT_EQ(throttle.free_at() - start, base::Millis(2500));
}

TEST(CopyMeter, CountsFinishedTablesUntilTheLastIsDone) {
  using enum base::WorkerState;
  CopyMeter meter;
  const base::Instant start = base::now();
  EXPECT_FALSE(meter.read({{"a", kCopying, {}, 0, 100}, {"b", kCopying, {}, 0, 900}}, 50, start).value().seconds_left);
  meter.read({{"a", kCopying, {}, 100, 100}, {"b", kCopying, {}, 0, 900}}, 150, start + base::Seconds(1));
  EXPECT_EQ(meter.read({{"a", kStreaming}, {"b", kCopying, {}, 100, 900}}, 250, start + base::Seconds(2)),
            (CopyTotals{200, 1000, 100, 8}));
  EXPECT_FALSE(meter.read({{"a", kStreaming}, {"b", kStreaming}}, 1050, start + base::Seconds(9)));
}

}  // namespace
}  // namespace connectors::postgres
