#include "sinks/database/sql/batch.h"

#include <map>
#include <random>

#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace sinks::database {
namespace {

using Kind = Change::Kind;
using support::small_text;

class Folding : public testing::Test {
 protected:
  void add(Kind kind, std::string_view row, std::string_view old_row = "") {
    const auto keep = [&](std::string_view text) {
      return batch.arena().copy<schemas::Cell>(support::small_row(batch.arena().copy(text)));
    };
    const auto key = [&](std::string_view text) {
      return batch.arena().copy(table.keyless() ? text : text.substr(0, 1));
    };
    batch.add({kind, &table, key(kind == Kind::kDelete ? old_row : row), key(old_row), keep(row), keep(old_row)});
  }

  Table table = Table::of(support::small_table());
  Batch batch;
};

TEST_F(Folding, LeavesOneChangeForEachKey) {
  add(Kind::kInsert, "111");
  add(Kind::kUpdate, "12?");
  add(Kind::kUpdate, "2?5");
  add(Kind::kUpdate, "2-?");
  add(Kind::kUpdate, "33?");
  add(Kind::kMove, "544", "4??");
  const FoldedTable folded = batch.fold().value().at(0);
  EXPECT_EQ(small_text(folded.inserts), "121 544");
  EXPECT_EQ(small_text(folded.deletes), "4??");
  ASSERT_EQ(folded.updates.size(), 2);
  EXPECT_EQ(small_text(folded.updates[0]) + " " + small_text(folded.updates[1]), "2-5 33?");
}

TEST_F(Folding, GivesUpOnARowThatMovesWithoutItsValues) {
  add(Kind::kMove, "21?", "1??");
  EXPECT_FALSE(batch.fold());
}

TEST_F(Folding, CountsTheRowsOfAKeylessTable) {
  table = Table::of(support::small_table(true));
  for (int copy = 0; copy < 3; ++copy) add(Kind::kInsert, "111");
  add(Kind::kDelete, "", "111");
  add(Kind::kMove, "222", "333");
  add(Kind::kUpdate, "444");
  const FoldedTable folded = batch.fold().value().at(0);
  EXPECT_EQ(small_text(folded.inserts), "111 111 222");
  EXPECT_EQ(small_text(folded.deletes), "333");
}

TEST_F(Folding, EndsWhereApplyingInOrderDoes) {
  std::mt19937_64 random(support::test_seed());
  const auto merge = [](std::string& row, const std::string& change) {
    for (size_t i = 0; i < change.size(); ++i) row[i] = change[i] == '?' ? row[i] : change[i];
  };
  std::map<char, std::string> source;
  std::map<char, std::string> target;
  for (int round = 0; round < 300; ++round, batch.clear()) {
    for (int step = 0; step < 40; ++step) {
      const auto id = static_cast<char>('A' + random() % 40);
      std::string row = {id, static_cast<char>('0' + random() % 10), static_cast<char>('0' + random() % 10)};
      if (random() % 200 == 0) {
        source.clear();
        add(Kind::kTruncate, "");
      } else if (source.try_emplace(id, row).second) {
        add(Kind::kInsert, row);
      } else if (random() % 3 == 0) {
        source.erase(id);
        add(Kind::kDelete, "", row);
      } else {
        if (const size_t column = random() % 3; column > 0) row[column] = '?';
        merge(source[id], row);
        add(Kind::kUpdate, row);
      }
    }
    const FoldedTable folded = batch.fold().value().at(0);
    if (folded.truncate) target.clear();
    for (const schemas::Row row : folded.deletes) target.erase(row[0].text[0]);
    for (const schemas::Row row : folded.inserts)
      ASSERT_TRUE(target.try_emplace(row[0].text[0], small_text({row})).second);
    for (const auto& group : folded.updates) {
      for (const schemas::Row row : group) merge(target.at(row[0].text[0]), small_text({row}));
    }
    ASSERT_EQ(target, source);
  }
}

}  // namespace
}  // namespace sinks::database
