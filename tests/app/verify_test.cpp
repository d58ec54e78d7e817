#include <gmock/gmock.h>

#include "app/pipeline/pipeline_file.h"
#include "app/verify/mismatch_evidence.h"
#include "app/verify/row_checksums.h"
#include "sinks/database/kind/kind.h"
#include "tests/support/expect.h"

namespace app::verify {
namespace {

using support::must;
using testing::HasSubstr;
using Verdict = MismatchEvidence::Verdict;

TEST(Tallies, FindTheKeysThatDifferInSeveralPassesOverTheirFiles) {
  RowChecksums one;
  RowChecksums other;
  constexpr uint64_t kRows = 250000;
  for (uint64_t row = 0; row < kRows; ++row) {
    must(one.add(std::to_string(row), row));
    const uint64_t mirrored = kRows - 1 - row;
    if (mirrored != 5) must(other.add(std::to_string(mirrored), mirrored == 70000 ? 1 : mirrored));
  }
  must(other.add("0", 0));
  std::vector<std::string> keys;
  must(RowChecksums::compare(one, other, 1, [&](const std::string& key, const std::string& /*note*/) -> base::Result<> {
    keys.push_back(key);
    return {};
  }));
  EXPECT_THAT(keys, testing::UnorderedElementsAre("0", "5", "70000"));
}

TEST(Tallies, GiveTheNoteThatTellsWhereToLook) {
  RowChecksums one;
  RowChecksums other;
  must(one.add("both", 1, "first"));
  must(other.add("both", 2, "second"));
  must(other.add("other", 3, "third"));
  must(one.add("twice", 4, "fourth"));
  must(one.add("twice", 5, "fifth"));
  must(other.add("twice", 5, "fifth"));
  std::map<std::string, std::string> notes;
  must(RowChecksums::compare(one, other, 1, [&](const std::string& key, const std::string& note) -> base::Result<> {
    notes[key] = note;
    return {};
  }));
  EXPECT_EQ(notes, (std::map<std::string, std::string>{{"both", "first"}, {"other", "third"}, {"twice", ""}}));
}

TEST(Weighing, NeedsARowThatHeldStillOrManyRounds) {
  const ObservedRow none;
  const auto row = [](uint64_t version, uint64_t hits, uint64_t name) { return ObservedRow{1, version, {hits, name}}; };
  EXPECT_EQ(MismatchEvidence().add_round(row(1, 1, 7), row(0, 2, 7), row(2, 2, 7), false), Verdict::kEqual);
  EXPECT_EQ(MismatchEvidence().add_round(row(1, 1, 7), row(0, 2, 7), row(3, 3, 7), false), Verdict::kChanging);
  EXPECT_EQ(MismatchEvidence().add_round(row(1, 1, 7), row(0, 2, 7), row(1, 1, 7), false), Verdict::kDiffers);
  // It was changed and changed back, or inserted and deleted.
  EXPECT_EQ(MismatchEvidence().add_round(row(1, 1, 7), row(0, 2, 7), row(3, 1, 7), false), Verdict::kOpen);
  EXPECT_EQ(MismatchEvidence().add_round(none, row(0, 2, 7), none, false), Verdict::kOpen);
  EXPECT_EQ(MismatchEvidence().add_round(none, row(0, 2, 7), none, true), Verdict::kDiffers);

  MismatchEvidence hot;
  uint64_t rounds = 1;
  while (hot.add_round(row(rounds, rounds, 7), row(0, 0, 8), row(rounds + 1, rounds + 1, 7), false) == Verdict::kOpen)
    ++rounds;
  EXPECT_GT(rounds, 10);
  EXPECT_THAT(hot.columns(), testing::ElementsAre(1));
}

base::Result<sinks::database::Options> options_of(const std::string& keys) {
  WT_ASSIGN(
      const Pipeline pipeline,
      parse_pipeline("sources: {eu: {postgres: dbname=a}, us: {postgres: dbname=b}}\nsinks: {copy: {from: [eu, us], " +
                         keys + "}}",
                     "store.yaml", [](const std::string&) { return std::nullopt; }));
  return sinks::database::DatabaseConfig::of(pipeline.sinks.at(0))->options();
}

TEST(DatabaseKeys, RenameTakesSchemasTablesAndSources) {
  const sinks::database::Options options = must(options_of(
      "sqlite: a.db, rename: {us.public.*: us_*, public: shop, public.orders: sales, audit.log: old.entries}"));
  EXPECT_EQ(options.renamed("eu", {"public", "users"}).text(), "shop.users");
  EXPECT_EQ(options.renamed("us", {"public", "users"}).text(), "shop.us_users");
  EXPECT_EQ(options.renamed("us", {"public", "orders"}).text(), "shop.sales");
  EXPECT_EQ(options.renamed("eu", {"audit", "log"}).text(), "old.entries");
  EXPECT_EQ(options.renamed("eu", {"audit", "other"}).text(), "audit.other");
}

TEST(DatabaseKeys, MistakesAreExplained) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"mysql: dbname=a", "not a MySQL URL"},
      {"sqlite: a.db, postgres: dbname=c", "exactly one target"},
      {"sqlite: ':memory:'", "not the path of a file"},
      {"sqlite: a.db, workers: 2", "set `mode: parallel`"},
      {"sqlite: a.db, where: changed(a)", "cannot use old values"},
      {"sqlite: a.db, rename: {orders: sales.orders}", "as in public.orders"},
      {"sqlite: a.db, rename: {public: waltide}", "cannot be a schema"}};
  for (const auto& [keys, message] : mistakes) EXPECT_THAT(support::error_of(options_of(keys)), HasSubstr(message));
}

}  // namespace
}  // namespace app::verify
