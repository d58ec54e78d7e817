#include <gmock/gmock.h>

#include "connectors/postgres/catalog/column_numbers.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/tables/table_progress.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors::postgres {
namespace {

/// The repair, and then the numbers of the stale columns, or * for all. Presumed ones end in ?.
std::string text_of(const Drift& drift) {
  constexpr std::array kNames = {"none", "reshape", "compare", "refill", "replace"};
  std::string text = kNames.at(static_cast<size_t>(drift.repair));
  if (drift.missed_changes) text += " gap";
  if (drift.stale_rows) return text + " *";
  for (const int32_t column : drift.stale_columns) text += fmt::format(" {}", column);
  for (const int32_t column : drift.presumed_columns) text += fmt::format(" {}?", column);
  return text;
}

Fingerprint two_columns() {
  return {.oid = 1,
          .membership = "table 7",
          .key = {1},
          .storage = "1",
          .numbered = 2,
          .columns = {{.number = 1, .name = "id", .type = "integer", .in_key = true},
                      {.number = 2,
                       .name = "n",
                       .type = "character varying(8)",
                       .labels = {"9 700"},
                       .enum_labels = {{"9", "new"}}}},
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
  EXPECT_EQ(after([](Fingerprint& f) { add_column(f, "m", true); }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { add_column(f, "m"), f.storage = "volatile default"; }), "compare 3");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns.pop_back(), add_column(f, "n"); }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].name = "m"; }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].type = "text"; }), "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].type = "character varying(4)"; }), "replace 2");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[0].type = "bigint", f.storage = "rewritten"; }), "compare 1?");
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = f.columns[1].definition = "rewritten"; }), "compare 2");
  EXPECT_EQ(after([](Fingerprint& f) { f.storage = f.columns[0].definition = "rewritten"; }), "replace *");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].labels = {"9 701"}, f.columns[1].enum_labels["9"] = "open"; }),
            "none");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].labels = {"10 701"}, f.columns[1].enum_labels = {{"10", "new"}}; }),
            "replace 2");
  EXPECT_EQ(after([](Fingerprint& f) { f.columns[1].rule = "mask"; }), "replace 2");
  EXPECT_EQ(after([](Fingerprint& f) { f.key = {2}; }), "replace *");
  EXPECT_EQ(after([](Fingerprint& f) { f.oid = 2; }), "replace gap *");
  EXPECT_EQ(after([](Fingerprint& f) { f.membership = "table 8"; }), "replace gap *");
}

TEST(Fingerprint, ACopysReasonNamesTheColumnThatChangedAndNotThoseThatItsRewriteTouched) {
  Fingerprint before = two_columns();
  before.columns.push_back({.number = ++before.numbered, .name = "total", .type = "integer"});
  const auto reason = [&](const std::function<void(Fingerprint&)>& change) {
    Fingerprint changed = before;
    changed.storage = "rewritten";
    for (ColumnFingerprint& column : changed.columns) column.definition = "touched";
    change(changed);
    return compare(before, changed).reason;
  };
  EXPECT_EQ(reason([](Fingerprint& f) { f.columns[2].type = "bigint"; }),
            "column total was rewritten as a wider type, from integer to bigint");
  EXPECT_EQ(reason([](Fingerprint& f) { f.columns[1].type = "text", f.columns[2].type = "bigint"; }),
            "column total was rewritten as a wider type, from integer to bigint");
  EXPECT_EQ(reason([](Fingerprint& f) { f.columns[2].type = "date"; }),
            "column total has a new type, from integer to date");
  EXPECT_EQ(reason([](Fingerprint& f) { add_column(f, "token"); }), "column token may have been added with values");
  EXPECT_EQ(reason([](Fingerprint& f) { f.columns[1].rule = "mask", f.columns[2].type = "date"; }),
            "column n is masked in another way, and column total has a new type, from integer to date");
  EXPECT_EQ(reason([](Fingerprint&) {}), "it was rewritten, which may have converted column id or n or total");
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
  EXPECT_EQ(after_rewrite({"new default", "new index"}), "compare 2");
  EXPECT_EQ(after_rewrite({}), "compare 2");
}

TEST(Fingerprint, OneThatWasStoredWithoutDependentsCausesNoCopyAndVouchesForNoColumn) {
  const Fingerprint stored = Fingerprint::from_json(support::must(base::Json::parse(
      R"({"oid":1,"storage":"1","numbered":1,"columns":[[1,"n","integer","700","","",[]]],"partitions":[]})")));
  Fingerprint now = stored;
  now.columns.at(0).dependents = {"default"};
  EXPECT_EQ(text_of(compare(stored, now)), "none");
  now.storage = now.columns[0].definition = "rewritten";
  EXPECT_EQ(text_of(compare(stored, now)), "compare 1");
}

PartitionFingerprint range_partition(const char* oid, const char* from, const char* to, bool untouched = true) {
  return {oid, oid, "5", untouched, "1", {{1, schemas::ValueKind::kInteger, {}, from, to}}, true};
}

TEST(Fingerprint, APartitionBringsOrTakesOnlyItsOwnRows) {
  Fingerprint before = two_columns();
  before.partitions = {range_partition("10", "0", "100")};
  const auto after = [&](std::vector<PartitionFingerprint> partitions) {
    Fingerprint changed = before;
    changed.partitions = std::move(partitions);
    const Drift drift = compare(before, changed);
    PartitionChanges all;
    if (!merge_partition_changes(all, drift.partitions, changed)) return std::string("all");
    return fmt::format("{} -{} +{} ={}", text_of(drift), all.removed.size(), all.attached_oids.size(),
                       all.covered.size());
  };
  EXPECT_EQ(after({before.partitions[0], range_partition("11", "100", "200")}), "none -0 +0 =0");
  EXPECT_EQ(after({before.partitions[0], range_partition("11", "100", "200", false)}), "reshape -0 +1 =0");
  EXPECT_EQ(after({{"10", "10", "6", false}}), "replace gap * -0 +0 =0");
  EXPECT_EQ(after({{"10", "12", "5", false}}), "replace * -0 +0 =0");
  EXPECT_EQ(after({}), "reshape -1 +0 =0");
  EXPECT_EQ(after({range_partition("11", "100", "200")}), "reshape -1 +0 =0");
  EXPECT_EQ(after({range_partition("11", "99", "200")}), "reshape -1 +0 =1");
  EXPECT_EQ(after({range_partition("11", "0", "100", false)}), "all");
  before.partitions[0].has_exact_bounds = false;
  EXPECT_EQ(after({}), "replace -0 +0 =0");
}

/// A table of integer columns, each written as its one-letter name and its attnum.
schemas::TableSchema numbered_table(std::initializer_list<std::pair<const char*, int32_t>> columns) {
  schemas::TableSchema table{.name = {"public", "t"}, .key = {0}, .oid = 1};
  for (const auto& [name, number] : columns) {
    table.columns.push_back({name, "integer", schemas::ValueKind::kInteger});
    table.identities.push_back({number, 23});
  }
  return table;
}

TEST(Shapes, NeedARepairOnlyWhereTheColumnsCannotBeFollowed) {
  const schemas::TableSchema before = numbered_table({{"id", 1}, {"a", 2}, {"b", 3}});
  const auto after = [&](const std::function<void(schemas::TableSchema&)>& change) {
    schemas::TableSchema changed = before;
    change(changed);
    return text_of(compare_shapes(before, changed));
  };
  EXPECT_EQ(after([](auto& table) { table = numbered_table({{"key", 1}, {"b", 2}, {"a", 4}}); }), "none");
  EXPECT_EQ(after([](auto& table) { table.columns[0].type = "bigint"; }), "none");
  EXPECT_EQ(after([](auto& table) { table.columns[1].type = "date", table.identities[1].type_oid = 1082; }),
            "replace 2");
  EXPECT_EQ(after([](auto& table) { table.key = {1}; }), "replace *");
  EXPECT_EQ(after([](auto& table) { table.identities.clear(); }), "none");
  EXPECT_EQ(after([](auto& table) { table.identities.clear(), table.columns[2].name = "c"; }), "replace *");
}

TEST(ColumnNumbers, AreCertainOnlyIfNoOtherMigrationsCouldHaveLedThere) {
  const schemas::TableSchema reached = numbered_table({{"id", 1}, {"a", 2}, {"b", 3}});
  const auto numbers = [&](std::initializer_list<const char*> names, const schemas::TableSchema& catalog,
                           int32_t numbered) {
    std::vector<schemas::Column> columns;
    for (const char* name : names) columns.push_back({name, "integer", schemas::ValueKind::kInteger});
    const auto found = number_columns(columns, column_candidates(reached, 3, {}, catalog, numbered));
    if (!found) return std::string("none");
    std::string text;
    for (const int32_t number : found->numbers) text += std::to_string(number);
    return text + (found->is_certain ? "" : "?");
  };
  const schemas::TableSchema renamed_twice = numbered_table({{"id", 1}, {"a", 2}, {"z", 3}, {"c", 4}});
  EXPECT_EQ(numbers({"id", "a", "y"}, renamed_twice, 4), "123");
  EXPECT_EQ(numbers({"id", "a", "z", "c"}, renamed_twice, 4), "1234");
  EXPECT_EQ(numbers({"id", "a"}, renamed_twice, 4), "none");
  const schemas::TableSchema dropped_and_added = numbered_table({{"id", 1}, {"a", 2}, {"b", 4}});
  EXPECT_EQ(numbers({"id", "a"}, dropped_and_added, 4), "12");
  EXPECT_EQ(numbers({"id", "a", "b"}, dropped_and_added, 4), "124?");
}

TEST(TableProgress, ABackfillMakesWayForARepairAndGoesOnAfterIt) {
  TableProgress progress;
  progress.add_backfill({.audience = "store.search", .offset = 7});
  progress.copy->ranges[0].after = {"5"};
  progress.require(Repair::kCompare);
  EXPECT_TRUE(progress.copies_into_log());
  EXPECT_EQ(TableProgress::from_json(progress.to_json()), progress);
  progress.finish_copy();
  EXPECT_EQ(progress.copy, (CopyProgress{CopyProgress::Kind::kBackfill, false, {{.after = {"5"}}}}));
  progress.finish_copy();
  EXPECT_FALSE(progress.copy);
  EXPECT_EQ(progress.backfilled.at("store.search").request, 7);
}

TEST(TableProgress, ALesserRepairDoesNotCancelAGreaterOne) {
  TableProgress progress{.fingerprint = two_columns(), .row_store = {.store = "s", .column_floors = {{2, {1}}}}};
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
  EXPECT_FALSE(progress.row_store.fill_due);
  progress.copy->began = {1, schemas::Lsn(8)};
  progress.set_rows_in_store(true);
  EXPECT_TRUE(progress.copies_into_log());
  progress.finish_copy();
  EXPECT_EQ(progress.copy, (CopyProgress{.kind = CopyProgress::Kind::kFill, .ranges = {KeyRange()}}));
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
