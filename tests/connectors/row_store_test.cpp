#include "connectors/row_store/row_store.h"

#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "base/storage/bulk_store.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors {
namespace {

using support::must;

schemas::Position at(uint64_t lsn, uint64_t ordinal = 0) { return {1, schemas::Lsn(lsn), ordinal}; }

class Store : public testing::Test {
 protected:
  void reopen(uint64_t start) {
    store.reset();
    store = must(RowStore::open(path, receipt));
    must(store->begin_epoch(schemas::Epoch(receipt["epoch"].integer()), at(start)));
  }

  void put(const char* key, schemas::Position position, const char* row) {
    must(store->write(kTable, key, position, 1, support::small_row(row)));
  }

  std::string get(const char* key, schemas::Position position) {
    const std::optional<RowVersion> version = must(store->read(kTable, key, position));
    std::vector<schemas::Cell> cells;
    return version && decode_cells(*version, cells) ? support::small_text({cells}) : "nothing";
  }

  void mark(uint64_t lsn) {
    receipt = must(store->seal(at(lsn), {}));
    store->set_durable(at(lsn));
  }

  static constexpr RowStore::TableId kTable = 7;
  base::TempDir folder = must(base::TempDir::create("waltide-test"));
  std::filesystem::path path = folder.path() / "rows" / "shop";
  base::Json receipt;
  std::unique_ptr<RowStore> store = must(RowStore::open(path, receipt));
};

TEST_F(Store, AnInsertKeepsTheRowThatAReplayedDeleteOrTruncateNeeds) {
  put("deleted", at(10), "111");
  put("truncated", at(10), "222");
  mark(16);
  must(store->insert(kTable, "truncated", at(20, 1), 1, support::small_row("233"), at(20)));
  put("deleted", at(20, 2), "");
  must(store->insert(kTable, "deleted", at(20, 3), 1, support::small_row("144"), {}));
  must(store->seal(at(24), {}));
  reopen(16);
  EXPECT_EQ(get("truncated", at(18)), "222");
  EXPECT_EQ(get("deleted", at(20, 2)), "111");
}

TEST_F(Store, OneOfANewerFormatIsRefusedAndNotErased) {
  store.reset();
  {
    const auto files = must(base::BulkStore::open(path, [](auto&&...) { return true; }));
    files->stage("receipt", R"({"format":3})");
    must(files->write());
    must(files->sync());
  }
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(support::error_of(RowStore::open(path, receipt)).contains("has format version 3"));
  }
}

TEST_F(Store, AReplayMeetsTheRowsAsTheyWereAndNotItsOwnResults) {
  put("a", at(10), "1-?");
  put("b", at(10), "222");
  mark(16);
  put("a", at(20, 1), "133");
  put("a", at(20, 2), "144");
  put("b", at(20, 3), "");
  must(store->seal(at(24), {}));
  put("b", at(30), "255");
  must(store->seal(at(32), {}));

  reopen(16);
  EXPECT_EQ(get("a", at(20, 1)), "1-?");
  put("a", at(20, 1), "133");
  EXPECT_EQ(get("a", at(20, 2)), "133");
  EXPECT_EQ(get("b", at(20, 3)), "222");
  put("b", at(20, 3), "");
  EXPECT_EQ(get("b", at(40)), "nothing");
}

TEST(RowVersions, AHotRowDoesNotGrowWithItsUpdates) {
  std::string value;
  for (uint64_t lsn = 10; lsn < 100; ++lsn) {
    std::string next;
    for (uint64_t ordinal = 0; ordinal < 50; ++ordinal) {
      add_version(next, value, at(lsn, ordinal), 1, support::small_row("123"), {at(lsn - 1), at(lsn)});
      value = std::exchange(next, {});
    }
  }
  EXPECT_TRUE(version_before(value, at(98)));
  EXPECT_FALSE(version_before(value, at(97, 49)));
  EXPECT_FALSE(version_before(value, at(99, 49))->position == at(99, 48));
}

TEST_F(Store, CompactionDropsOnlyWhatNoRestartCanAskFor) {
  for (const char* key : {"void", "deleted", "changed"}) put(key, at(key[0] == 'v' ? 2 : 10), "111");
  mark(16);
  put("deleted", at(20), "");
  put("changed", at(20), "222");
  mark(24);
  put("changed", at(30), "333");
  must(store->seal(at(32), {}));
  EXPECT_EQ(get("deleted", at(20)), "111");
  store->release({{kTable, {at(8)}}});
  store->start_purge({kTable});
  ASSERT_TRUE(support::eventually([&] { return must(store->has_purged()); }));
  EXPECT_EQ(get("void", at(40)), "nothing");
  EXPECT_EQ(get("deleted", at(20)), "nothing");
  EXPECT_EQ(get("changed", at(30)), "222");
  EXPECT_EQ(get("changed", at(40)), "333");
}

TEST_F(Store, OneThatIsBehindKeepsItsRowsAndOneThatIsDamagedOrAnothersStartsEmpty) {
  const auto state = [&] {
    reopen(16);
    return fmt::format("{} {}", store->is_behind() ? "behind" : "current", get("a", at(20)));
  };
  const auto fill = [&] {
    put("a", at(10), "111");
    mark(16);
  };
  fill();
  EXPECT_EQ(state(), "current 111");
  receipt.set("seals", receipt["seals"].integer() + 1);
  EXPECT_EQ(state(), "behind 111");

  fill();
  receipt.set("epoch", receipt["epoch"].integer() + 1);
  EXPECT_EQ(state(), "behind 111");

  fill();
  receipt.set("id", "another log's");
  EXPECT_EQ(state(), "behind nothing");

  fill();
  store.reset();
  must(base::write_file(path / "CURRENT", "garbage"));
  EXPECT_EQ(state(), "behind nothing");
}

TEST_F(Store, AnEventFromTheLogNeverUndoesALaterWrite) {
  put("a", at(20), "222");
  put("b", at(20), "");
  store->follow_to(at(32));
  for (const char* key : {"a", "b", "c"})
    must(store->write_if_newer(kTable, key, at(10), 1, support::small_row("111")));
  EXPECT_EQ(get("a", at(32)) + " " + get("b", at(32)) + " " + get("c", at(32)), "222 nothing 111");
}

TEST_F(Store, ASecondProcessWithTheSameFolderLeavesTheFirstAlone) {
  put("a", at(10), "111");
  mark(16);
  EXPECT_TRUE(must(RowStore::open(path, receipt))->is_behind());
  RowStore::remove(path);
  reopen(16);
  EXPECT_EQ(get("a", at(20)), "111");
}

TEST_F(Store, ACopiedRowKeepsTheVersionThatAReplayedChangeNeeds) {
  put(R"({"id":10})", at(10), "111");
  mark(16);
  put(R"({"id":10})", at(20), "122");
  must(store->write_copied(kTable, R"({"id":9})", at(23, 0), 1, support::small_row("999")));
  must(store->write_copied(kTable, R"({"id":10})", at(23, 1), 1, support::small_row("122")));
  EXPECT_EQ(get(R"({"id":9})", at(30)), "999");
  must(store->seal(at(24), {}));
  reopen(16);
  EXPECT_EQ(get(R"({"id":10})", at(20)), "111");
  EXPECT_EQ(get(R"({"id":9})", at(30)), "999");
}

TEST_F(Store, ARepeatedCopyKeepsTheOldRowThroughTwoCrashes) {
  put("a", at(10), "111");
  mark(16);
  must(store->write_copied(kTable, "a", at(23, 0), 1, support::small_row("111"), true));
  must(store->seal(at(24), {}));
  for (int crash = 0; crash < 2; ++crash) {
    put("a", at(30), "122");
    must(store->seal(at(32), {}));
    reopen(16);
    EXPECT_EQ(get("a", at(30)), "111");
  }
}

}  // namespace
}  // namespace connectors
