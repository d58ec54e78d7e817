#include <gmock/gmock.h>

#include "rules/rule.h"
#include "rules/template.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

namespace rules {
namespace {

using support::must;
using testing::HasSubstr;

class LookupsInRules : public testing::Test {
 protected:
  static std::shared_ptr<const LookupShape> shape(LookupShape value) {
    return std::make_shared<const LookupShape>(std::move(value));
  }

  std::string verdict(const std::string& rule, const LookupShapes& shapes, const LookupResults* results) {
    const base::Result<BoundRule> bound = must(Rule::parse(rule)).bind(table, shapes);
    if (!bound) return bound.error().text();
    const Verdict tested = bound->test({.after = cells, .lookups = results});
    return tested.undecided ? "unknown" : tested.matches ? "yes" : "no";
  }

  const schemas::TableSchema table = shop::products();
  const shop::Values values = {"7", "Mug", "12"};
  const std::vector<schemas::Cell> cells = shop::cells(values);
  const schemas::TableSchema row{.columns = {{"Email", "text"}, {"credit", "numeric", schemas::ValueKind::kNumeric}}};
  const LookupShapes known = {shape({"maker", false, row}), shape({"parts", true, row})};
  const LookupShapes bare = {shape({"maker"}), shape({"parts", true})};
  const std::shared_ptr<const LookupResult> parts =
      std::make_shared<LookupResult>(LookupResult{known[1], R"([{"credit":1}])"});
  const LookupResults found = {
      std::make_shared<LookupResult>(LookupResult{known[0], R"({"Email":null,"credit":99.5})", {std::nullopt, "99.5"}}),
      parts};
  const LookupResults missing = {std::make_shared<LookupResult>(LookupResult{known[0], "null"}), parts};
};

TEST_F(LookupsInRules, ColumnsHaveTheirTypesAndAreNullWithoutARow) {
  for (const char* rule : {"lookup.maker.credit < 100", "lookup.maker.credit > stock", "lookup.maker.email is null",
                           "lookup.maker is not null", "lookup.parts -> 0 ->> 'credit' = '1'"})
    EXPECT_EQ(verdict(rule, known, &found), "yes") << rule;
  EXPECT_EQ(verdict("lookup.maker is null and lookup.maker.credit is null", known, &missing), "yes");
  EXPECT_EQ(verdict("lookup.maker.credit < 100", known, &missing), "no");

  const Template body = must(Template::parse(R"({"c":{{ lookup.maker.credit }},"p":{{ lookup.parts }}})"));
  EXPECT_EQ(must(must(body.bind(table, known)).render_json({.after = cells, .lookups = &found})),
            R"({"c":99.5,"p":[{"credit":1}]})");
}

TEST_F(LookupsInRules, BeforeTheyHaveRunOnlyTheRestOfARuleCanDecide) {
  for (const char* rule : {"lookup.maker.credit > 100", "lookup.maker is null", "lookup.maker.any like 'a%'",
                           "coalesce(lookup.maker.a, lookup.maker.b) > 5", "stock < 5 or lookup.maker.vip"})
    EXPECT_EQ(verdict(rule, bare, nullptr), "unknown") << rule;
  EXPECT_EQ(verdict("lookup.maker.vip and stock < 5", bare, nullptr), "no");
}

TEST_F(LookupsInRules, MistakesAreNamed) {
  EXPECT_THAT(verdict("lookup.makr.credit > 1", known, &found), HasSubstr("there is no lookup makr"));
  EXPECT_THAT(verdict("lookup.maker.credt > 1", known, &found), HasSubstr("lookup maker has no column credt"));
  EXPECT_THAT(verdict("lookup.parts.credit > 1", bare, nullptr), HasSubstr("gives many rows"));
  EXPECT_THAT(verdict("lookup.maker.credit = name", known, &found), HasSubstr("cannot compare numeric with text"));
  EXPECT_THAT(verdict("lookup.maker is null", {}, nullptr), HasSubstr("only a hook"));
  EXPECT_THAT(support::error_of(Rule::parse("maker.credit > 1")), HasSubstr("lookup.NAME.COLUMN"));
}

TEST_F(LookupsInRules, PlaceholdersBecomeTypedValues) {
  const BoundTemplate sql =
      must(must(Template::parse("{{ id }} {{ name }} {{ stock / 8.0 > 1 }} {{ old.id + 1 }}")).bind(table));
  EXPECT_THAT(sql.sql_types(), testing::ElementsAre("integer", "", "boolean", "bigint"));
  EXPECT_THAT(must(sql.sql_values({.after = cells})), testing::ElementsAre("7", "Mug", "true", std::nullopt));
  EXPECT_THAT(support::error_of(sql.sql_values({.op = schemas::Op::kUpdate, .after = cells})),
              HasSubstr("does not hold column id"));
}

}  // namespace
}  // namespace rules
