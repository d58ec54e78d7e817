#include "connectors/postgres/chunk.h"
#include "connectors/postgres/table_progress.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors::postgres {
namespace {

using namespace std::string_literals;
using support::must;
using support::small_row;
using support::small_table;
using support::small_text;

TEST(PgOutput, AnUpdateTellsNullFromUnchangedAndAnyCutIsAnError) {
  const std::string update = "U\0\0\0\7K\0\3t\0\0\0\0011nnN\0\3t\0\0\0\0012nu"s;
  PgOutputParser parser;
  const auto change = std::get<RowChange>(must(parser.parse(update)));
  EXPECT_EQ(change.relation, 7);
  EXPECT_EQ(small_text({*change.old_row, *change.new_row}), "1-- 2-?");
  for (size_t size = 0; size < update.size(); ++size) EXPECT_FALSE(parser.parse(update.substr(0, size))) << size;
  EXPECT_FALSE(parser.parse(update + "x"));
  EXPECT_FALSE(parser.parse("T\xff\xff\xff\xff\0"s));
}

TEST(Snapshot, SeesWhatHadCommittedAcrossAWrapAround) {
  const Snapshot snapshot = must(Snapshot::parse("4294967290:4294967305:4294967290,4294967300"));
  for (const Xid seen : {4294967289U, 4294967291U, 3U, 8U}) EXPECT_TRUE(snapshot.sees(seen)) << seen;
  for (const Xid unseen : {4294967290U, 4U, 9U, 1000U}) EXPECT_FALSE(snapshot.sees(unseen)) << unseen;
  EXPECT_FALSE(Snapshot::parse("1:x:"));
}

constexpr Xid kSeen = 5;
constexpr Xid kUnseen = 10;

Snapshot snapshot() { return must(Snapshot::parse("10:11:10")); }

std::string key(int id) { return fmt::format(R"({{"id":{}}})", id); }

TEST(Chunk, IsBroughtUpToDateByWhatItsSnapshotMissed) {
  const schemas::TableSchema table = small_table();
  Chunk chunk(snapshot(), table);
  for (const char* row : {"111", "222", "333", "444"}) chunk.add(small_row(row));
  chunk.observe(kSeen, table, key(1), key(1), small_row("100"));
  chunk.observe(kUnseen, table, key(2), key(2), small_row("29?"));
  chunk.observe(kUnseen, table, key(3), "", {});
  chunk.observe(kUnseen, table, "", key(3), small_row("300"));
  EXPECT_FALSE(chunk.met_key_change());
  chunk.observe(kUnseen, table, key(4), key(5), small_row("544"));
  EXPECT_EQ(small_text(chunk.rows()), "111 292");
  EXPECT_TRUE(chunk.met_key_change());
  chunk.observe(kUnseen, table, "", "", {});
  EXPECT_EQ(small_text(chunk.rows()), "");
}

TEST(Chunk, OfAKeylessTableCountsCopies) {
  const schemas::TableSchema table = small_table(true);
  Chunk chunk(snapshot(), table);
  chunk.observe(kSeen, table, "one", "", {});
  chunk.observe(kUnseen, table, "one", "two", small_row("222"));
  chunk.observe(kUnseen, table, "", "two", small_row("222"));
  EXPECT_FALSE(chunk.survives("one"));
  EXPECT_TRUE(chunk.survives("one"));
  EXPECT_TRUE(chunk.survives("two"));
  EXPECT_EQ(small_text(chunk.rows()), "222 222");
}

TEST(Chunk, IsSpoiledByAChangeOfAnotherShape) {
  Chunk chunk(snapshot(), small_table());
  schemas::TableSchema wider = small_table();
  wider.columns.push_back({"c"});
  chunk.observe(kUnseen, wider, key(1), key(1), small_row("1111"));
  EXPECT_TRUE(chunk.spoiled());
}

TEST(Fingerprint, AsksForTheRepairThatEachChangeNeeds) {
  const Fingerprint before{"oid", {"1 id"}, {}, "file", "xmin", {"leaf"}, {"label"}};
  const auto after = [&](auto change) {
    Fingerprint changed = before;
    change(changed);
    return repair_needed(before, changed);
  };
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = "vacuumed"; }), Repair::kNone);
  EXPECT_EQ(after([](Fingerprint& f) { f.columns.emplace_back("2 n"), f.definition = "added"; }), Repair::kNone);
  EXPECT_EQ(after([](Fingerprint& f) { f.filled = {"2"}; }), Repair::kRefill);
  EXPECT_EQ(after([](Fingerprint& f) { f.leaves.emplace_back("attached"); }), Repair::kRefill);
  EXPECT_EQ(after([](Fingerprint& f) { f.leaves = {}; }), Repair::kReplace);
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = f.definition = "rewritten"; }), Repair::kReplace);
}

TEST(TableProgress, ALesserRepairDoesNotCancelAGreaterOne) {
  TableProgress progress{.fingerprint = Fingerprint{"oid", {"1 id"}}};
  progress.require(Repair::kReplace);
  progress.copy->cursor = {"7"};
  progress.want({"3"});
  progress.require(Repair::kReshape);
  EXPECT_EQ(progress.copy->cursor, KeyValues{"7"});
  EXPECT_EQ(TableProgress::from_json(progress.to_json()), progress);
  progress.require(Repair::kRefill);
  EXPECT_EQ(progress.copy, CopyProgress{.announce = true});
}

}  // namespace
}  // namespace connectors::postgres
