#include <gmock/gmock.h>

#include "base/text/json.h"
#include "rules/rule.h"
#include "rules/template.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

// rule_oracle_test.cpp compares the functions' values with PostgreSQL's. This has what PostgreSQL has no answer to.
namespace rules {
namespace {

using schemas::Op;
using schemas::ValueKind;
using shop::kNull;
using shop::kUnknown;
using shop::Values;
using support::error_of;
using support::must;
using testing::HasSubstr;

class RuleFunctions : public testing::Test {
 protected:
  /// The body that a template gives, or the error.
  std::string body(std::string_view text, Op op, const Values& before, const Values& after) const {
    const auto old_cells = shop::cells(before);
    const auto new_cells = shop::cells(after);
    const base::Result<Template> parsed = Template::parse(text);
    if (!parsed) return parsed.error().text();
    const base::Result<BoundTemplate> bound = parsed->bind(table);
    if (!bound) return bound.error().text();
    const auto json = bound->render_json({op, shop::row_of(old_cells), shop::row_of(new_cells)});
    EXPECT_TRUE(!json || base::Json::parse(*json)) << *json;
    return json ? *json : json.error().text();
  }

  std::string value(const std::string& expression, const Values& row) const {
    return body("{{ " + expression + " }}", Op::kInsert, {}, row);
  }

  schemas::TableSchema table = shop::products();
};

TEST_F(RuleFunctions, EachOperationHasItsRows) {
  const std::string all = "[{{ event.old }}, {{ event.new }}, {{ event.row }}]";
  const std::string one = R"({"id":1,"name":"\"é\"\n","stock":null})";
  const std::string two = R"({"id":1,"name":"b","stock":2})";
  const Values first = {"1", "\"é\"\n", kNull};
  const Values second = {"1", "b", "2"};
  EXPECT_EQ(body(all, Op::kInsert, {}, first), fmt::format("[null, {0}, {0}]", one));
  EXPECT_EQ(body(all, Op::kRead, {}, first), fmt::format("[null, {0}, {0}]", one));
  EXPECT_EQ(body(all, Op::kUpdate, first, second), fmt::format("[{0}, {1}, {1}]", one, two));
  EXPECT_EQ(body(all, Op::kDelete, second, {}), fmt::format("[{0}, null, {0}]", two));
  EXPECT_EQ(body(all, Op::kTruncate, {}, {}), "[null, null, null]");
  EXPECT_EQ(must(base::Json::parse(body(R"("is {{ event.row }}")", Op::kInsert, {}, first))).text(), "is " + one);
}

TEST_F(RuleFunctions, ARowHasEachValueAsItsOwnPlaceholderHasIt) {
  table.columns = {{"a\"b", "numeric", ValueKind::kNumeric}, {"f", "real", ValueKind::kFloat},
                   {"j", "jsonb", ValueKind::kJson},         {"tags", "text[]", ValueKind::kText, ','},
                   {"raw", "bytea", ValueKind::kBytes},      {"on", "boolean", ValueKind::kBool}};
  const Values row = {"4.50", "NaN", R"({"k": [1]})", "{x,NULL}", "\\x00ff", "t"};
  EXPECT_EQ(value("event.row", row),
            R"({"a\"b":4.50,"f":"NaN","j":{"k": [1]},"tags":["x",null],"raw":"AP8=","on":true})");
  EXPECT_EQ(value("event.row -> 'j' -> 'k' ->> 0", row), R"("1")");
  EXPECT_EQ(value("coalesce(tags, '{}')", row), R"(["x",null])");
  EXPECT_EQ(value("coalesce(raw, '\\x')", row), R"("AP8=")");
  EXPECT_EQ(value("coalesce(tags, '{}')", Values(6, kNull)), "[]");
  EXPECT_THAT(value("coalesce(tags, '{a')", row), HasSubstr("not a valid text[]"));
}

TEST_F(RuleFunctions, AValueThatTheEventLacksIsNeverTakenForNull) {
  const Values lacking = {"1", kUnknown, "2"};
  const auto of_update = [&](const std::string& expression) {
    return body("{\"v\": {{ " + expression + " }}}", Op::kUpdate, {}, lacking);
  };
  EXPECT_EQ(of_update("event.row"), R"({"v": {"id":1,"stock":2}})");
  EXPECT_EQ(of_update("coalesce(event.new, '{}')"), R"({"v": {"id":1,"stock":2}})");
  EXPECT_EQ(of_update("event.row -> 'stock'"), R"({"v": 2})");
  EXPECT_EQ(of_update("event.new IS NULL"), R"({"v": false})");
  for (const char* open : {"event.old", "event.row ->> 'name'", "event.row::text", "coalesce(name, 'none')",
                           "lower(name)", "name ILIKE '%'", "CASE WHEN name = 'a' THEN 1 ELSE 2 END"})
    EXPECT_EQ(of_update(open), "{}") << open;
  EXPECT_EQ(of_update("coalesce(stock::text, name)"), R"({"v": "2"})");
  EXPECT_EQ(of_update("CASE WHEN name = 'a' AND stock = 0 THEN name ELSE 'b' END"), R"({"v": "b"})");
  // An update that leaves a large value out has not changed it.
  EXPECT_EQ(body("{{ event.new }}", Op::kUpdate, {"1", "large", "1"}, lacking), R"({"id":1,"name":"large","stock":2})");
}

TEST_F(RuleFunctions, OnlyTheChosenResultIsComputed) {
  EXPECT_EQ(value("CASE WHEN stock = 0 THEN 0 ELSE 6 / stock END", {"1", "a", "0"}), "0");
  EXPECT_EQ(value("coalesce(id, 6 / stock)", {"1", "a", "0"}), "1");
  EXPECT_THAT(value("coalesce(6 / stock, id)", {"1", "a", "0"}), HasSubstr("division by zero"));
}

TEST_F(RuleFunctions, MasksAreShownAndNeverTested) {
  table.masks = {{"name", schemas::Mask::kText}};
  EXPECT_EQ(value("event.row", {"1", "***", "2"}), R"({"id":1,"name":"***","stock":2})");
  EXPECT_EQ(value("CASE WHEN name IS NULL THEN '' ELSE upper(name) END", {"1", "***", "2"}), R"("***")");
  EXPECT_EQ(value("CASE WHEN event.new IS NOT NULL THEN 1 END", {"1", "***", "2"}), "1");
  EXPECT_THAT(value("CASE name WHEN 'a' THEN 1 END", {}), HasSubstr("is masked"));
  for (const char* rule : {"lower(name) = 'a'", "name ILIKE 'a'", "coalesce(name, '') = ''",
                           "event.row ->> 'name' = 'a'", "CASE WHEN stock > 0 THEN name END = 'a'"})
    EXPECT_THAT(error_of(must(Rule::parse(rule)).check(table)), HasSubstr("is masked")) << rule;
}

TEST_F(RuleFunctions, ColumnsMayHaveTheirNames) {
  for (const std::string name :
       {"lower", "upper", "coalesce", "ilike", "case", "when", "then", "else", "end", "row", "new", "old", "event"}) {
    table.columns[1].name = name;
    const Values row = {"1", "Ab", "2"};
    EXPECT_EQ(value(name, row), R"("Ab")") << name;
    EXPECT_EQ(value(fmt::format("{0} ILIKE 'a%' AND {0} NOT IN ('x') AND upper({0}) = 'AB' AND {0} = {0}", name), row),
              "true")
        << name;
    EXPECT_EQ(value(fmt::format("CASE WHEN {0} IS NOT NULL THEN coalesce({0}, '') END", name), row), R"("Ab")") << name;
    EXPECT_EQ(value(fmt::format("CASE WHEN id = 0 THEN {0} ELSE {0} END", name), row), R"("Ab")") << name;
  }
  table.columns[0].name = "case";
  table.columns[2].name = "when";
  EXPECT_EQ(value("case - when", {"5", "Ab", "2"}), "3");
  EXPECT_EQ(value("case NOT IN (1) AND when = 2", {"5", "Ab", "2"}), "true");
}

TEST_F(RuleFunctions, MistakesArePointedAt) {
  const std::pair<const char*, const char*> cases[] = {
      {"lower(stock)", "lower() needs text, but this is integer, at character 10"},
      {"upper(name, name)", "expected an operator or ), at character 14"},
      {"lowr(name)", "did you mean 'lower'?"},
      {"stock ILIKE '1%'", "ILIKE needs text"},
      {"name ILIKE 'a\\'", "lone backslash"},
      {"coalesce()", "expected a column or a value"},
      {"coalesce(stock, name)", "coalesce cannot give both integer and text"},
      {"coalesce(stock, 'none')", "not a valid integer"},
      {"CASE WHEN stock THEN 1 END", "expected a condition"},
      {"CASE WHEN stock > 1 THEN 1", "expected WHEN, ELSE or END"},
      {"CASE stock THEN 1 END", "expected WHEN"},
      {"event.rows", "use id, op, schema, table, row, new, old"},
  };
  for (const auto& [expression, expected] : cases) EXPECT_THAT(value(expression, {}), HasSubstr(expected));
}

}  // namespace
}  // namespace rules
