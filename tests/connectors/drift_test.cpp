#include <gmock/gmock.h>

#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/tables/table_progress.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors::postgres {
namespace {

std::string text_of(const Drift& drift) {
  constexpr std::array kNames = {"none", "reshape", "refill", "replace"};
  std::string text = kNames.at(static_cast<size_t>(drift.repair));
  if (drift.missed_changes) text += " gap";
  if (drift.stale_rows) return text + " *";
  for (const std::string& column : drift.stale_columns) text += " " + column;
  return text;
}

Fingerprint two_columns() {
  return {.oid = 1,
          .membership = "table 7",
          .key = "id",
          .storage = "1",
          .numbered = 2,
          .columns = {{.number = 1, .name = "id", .type = "int", .in_key = true}, {2, "n", "int", "", "", {"label"}}},
          .partitions = {}};
}

void add_column(Fingerprint& print, std::string name, bool filled = false) {
  print.columns.push_back({.number = ++print.numbered, .name = std::move(name), .has_missing_value = filled});
}

TEST(Fingerprint, AsksForWhatEachChangeOfAColumnNeeds) {
  const auto after = [](const std::function<void(Fingerprint&)>& change) {
    Fingerprint changed = two_columns();
    change(changed);
    EXPECT_EQ(Fingerprint::from_json(changed.to_json()), changed);
    return text_of(compare(two_columns(), changed));
  };
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = "vacuumed"; }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].definition = "new default"; }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].labels.emplace_back("added"); }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns.pop_back(); }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { add_column(f, "m"); }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { add_column(f, "m", true); }), "refill");
  EXPECT_EQ(after([](Fingerprint& f) { add_column(f, "m"), f.storage = "volatile default"; }), "refill m");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns.pop_back(), add_column(f, "n"); }), "refill n");
  EXPECT_EQ(after([](Fingerprint& f) { ++f.numbered, add_column(f, "m"); }), "refill m");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].name = "m"; }), "refill m");
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = f.columns[1].definition = "rewritten"; }), "refill n");
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = f.columns[0].definition = "rewritten"; }), "replace *");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].labels = {"renamed"}; }), "replace n");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].rule = "mask"; }), "replace n");
  EXPECT_EQ(after([](Fingerprint& f) { f.key = "n"; }), "replace *");
  EXPECT_EQ(after([](Fingerprint& f) { f.oid = 2; }), "replace gap *");
  EXPECT_EQ(after([](Fingerprint& f) { f.membership = "table 8"; }), "replace gap *");
}

TEST(Fingerprint, AColumnThatKeptADefaultAnIndexOrAConstraintWasNotConverted) {
  Fingerprint before = two_columns();
  before.columns[0].dependents = {"key"};
  before.columns[1].dependents = {"default", "index"};
  const auto after_rewrite = [&](std::vector<std::string> dependents) {
    Fingerprint changed = before;
    changed.storage = changed.columns[0].definition = changed.columns[1].definition = "rewritten";
    changed.columns[1].dependents = std::move(dependents);
    EXPECT_EQ(Fingerprint::from_json(changed.to_json()), changed);
    return text_of(compare(before, changed));
  };
  EXPECT_EQ(after_rewrite({"new default", "index"}), "none");
  EXPECT_EQ(after_rewrite({"new default", "new index"}), "refill n");
  EXPECT_EQ(after_rewrite({}), "refill n");
  before.columns[1].has_missing_value = true;
  EXPECT_EQ(after_rewrite({"default", "index"}), "refill n");
}

TEST(Fingerprint, OneThatWasStoredWithoutDependentsCausesNoCopyAndVouchesForNoColumn) {
  const Fingerprint stored = Fingerprint::from_json(support::must(base::Json::parse(
      R"({"oid":1,"storage":"1","numbered":1,"columns":[[1,"n","integer","700","","",[]]],"partitions":[]})")));
  Fingerprint now = stored;
  now.columns.at(0).dependents = {"default"};
  EXPECT_EQ(text_of(compare(stored, now)), "none");
  now.storage = now.columns[0].definition = "rewritten";
  EXPECT_EQ(text_of(compare(stored, now)), "refill n");
}

TEST(Fingerprint, OnlyAPartitionThatWasCreatedInPlaceNeedsNoCopy) {
  Fingerprint before = two_columns();
  before.partitions = {{"10", "10", "5", true}};
  const auto after = [&](std::vector<PartitionFingerprint> partitions) {
    Fingerprint changed = before;
    changed.partitions = std::move(partitions);
    return text_of(compare(before, changed));
  };
  EXPECT_EQ(after({{"10", "10", "5", true}, {"11", "11", "6", true}}), "none");
  EXPECT_EQ(after({{"10", "10", "5", true}, {"11", "11", "6", false}}), "replace *");
  EXPECT_EQ(after({{"10", "10", "6", false}}), "replace gap *");
  EXPECT_EQ(after({{"10", "12", "5", false}}), "replace *");
  EXPECT_EQ(after({}), "replace");
}

TEST(TableProgress, AColumnThatTakesTheNameOfOneDroppedLongAgoIsCopied) {
  for (const bool was_seen : {true, false}) {
    TableProgress progress;
    Fingerprint print = two_columns();
    progress.take_fingerprint(print);
    was_seen ? print.columns.pop_back() : void(++print.numbered);
    progress.take_fingerprint(print);
    add_column(print, was_seen ? "n" : "m");
    EXPECT_EQ(compare(*progress.fingerprint, print, progress.dropped).repair, Repair::kRefill);
    progress.take_fingerprint(print);
    add_column(print, "other");
    EXPECT_EQ(compare(*progress.fingerprint, print, progress.dropped).repair, Repair::kNone);
  }
}

TEST(Shapes, ThatOnlyTheStreamShowsAreRepairedToo) {
  const schemas::TableSchema before = support::small_table();
  const auto after = [&](const std::function<void(std::vector<schemas::Column>&)>& change, bool undone = false) {
    schemas::TableSchema changed = before;
    change(changed.columns);
    return text_of(compare_shapes(before, changed, undone ? &before : &changed));
  };
  EXPECT_EQ(after([](auto& columns) { columns.push_back({"c"}); }), "none");
  EXPECT_EQ(after([](auto& columns) { columns.pop_back(); }), "none");
  EXPECT_EQ(after([](auto& columns) { columns.pop_back(); }, true), "refill b");
  EXPECT_EQ(after([](auto& columns) { columns[2].name = "c"; }), "refill b c");
  EXPECT_EQ(after([](auto& columns) { std::swap(columns[1], columns[2]); }), "refill id a b");
  EXPECT_EQ(after([](auto& columns) { columns[1].type = "text"; }), "replace a");
  EXPECT_EQ(after([](auto& columns) { columns[0].type = "bigint"; }), "replace *");
}

TEST(TableProgress, ALesserRepairDoesNotCancelAGreaterOne) {
  TableProgress progress{
      .fingerprint = two_columns(), .row_store = {.store = "s", .column_floors = {{"n", {1}}}}, .dropped = {"m"}};
  progress.require(Repair::kReplace);
  progress.copy->ranges[0].after = {"7"};
  progress.want({"3"});
  progress.require(Repair::kReshape);
  EXPECT_EQ(progress.copy->ranges[0].after, KeyValues{"7"});
  EXPECT_EQ(TableProgress::from_json(progress.to_json()), progress);
  progress.require(Repair::kRefill);
  EXPECT_EQ(progress.copy, (CopyProgress{.announce = true, .ranges = {KeyRange()}}));
}

TEST(TableProgress, AStoreThatIsLostDuringACopyIsFilledAfterIt) {
  TableProgress progress;
  progress.require(Repair::kRefill);
  progress.set_rows_in_store(true);
  EXPECT_FALSE(progress.row_store.backfill_due);
  progress.copy->began = {1, schemas::Lsn(8)};
  progress.set_rows_in_store(true);
  EXPECT_TRUE(progress.copies_into_log());
  progress.finish_copy();
  EXPECT_EQ(progress.copy, (CopyProgress{.silent = true, .ranges = {KeyRange()}}));
  EXPECT_EQ(progress.row_store.floor.lsn, schemas::Lsn(8));
  progress.finish_copy();
  EXPECT_FALSE(progress.copy);
}

TEST(TableProgress, KeysThatAreMaskedAreNotReadableInAMark) {
  TableProgress progress;
  progress.require(Repair::kRefill);
  progress.copy->ranges[0].after = {"ann@example.com"};
  const base::Json json = progress.to_json("secret");
  EXPECT_THAT(json.dump(), testing::Not(testing::HasSubstr("example")));
  EXPECT_EQ(TableProgress::from_json(json, std::vector<std::string>{"other", "secret"}), progress);
  EXPECT_EQ(TableProgress::from_json(json, std::vector<std::string>{"other"}).copy->ranges, std::vector{KeyRange()});
}

}  // namespace
}  // namespace connectors::postgres
