#include "rules/rule.h"

#include <gmock/gmock.h>

#include "rules/event_filter.h"
#include "rules/template.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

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

schemas::TableSchema wide_table() {
  schemas::TableSchema table = shop::products();
  table.columns.insert(table.columns.end(), {{"Price", "numeric(8,2)", ValueKind::kNumeric},
                                             {"data", "jsonb", ValueKind::kJson},
                                             {"tags", "text[]", ValueKind::kText, ','},
                                             {"state", "public.\"Stage\""},
                                             {"sold", "date", ValueKind::kDate}});
  table.generated = {{"worth", "numeric", "stock * price"}};
  table.types = {{schemas::UserType::Kind::kEnum, "public", "status", {"new", "paid"}},
                 {schemas::UserType::Kind::kDomain, "public", "Stage", {"public.status"}}};
  return table;
}

std::string error_message(std::string_view text) {
  const base::Result<Rule> rule = Rule::parse(text);
  const base::Result<> checked = rule ? rule->check(wide_table()) : base::Failure(rule.error());
  EXPECT_TRUE(checked || checked.error().kind == base::ErrorKind::kUsage);
  return error_of(checked);
}

/// "yes", "no", or why there is no answer.
std::string answer(std::string_view text, Op op, const Values& before, const Values& after) {
  const auto old_cells = shop::cells(before);
  const auto new_cells = shop::cells(after);
  const auto passes = event_passes(must(Rule::parse(text)), shop::products(), op,
                                   {"e1", shop::row_of(old_cells), shop::row_of(new_cells)});
  return !passes ? passes.error().message : *passes ? "yes" : "no";
}

TEST(Rule, PointsAtTheMistake) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "expected a column or a value, at the end"},
      {"stock < AND b", "expected a column or a value, at character 9 (`AND b`)"},
      {"stock == 1", "Fix: write ="},
      {"name = 'é' id", "expected an operator, at character 12"},
      {"name = 'open", "never closed, at character 8"},
      {"1 < stock < 5", "cannot be chained"},
      {"stock < 10px", "not a number"},
      {"stock < 1e999999999", "not a number"},
      {"stock }} 1", "unexpected character"},
      {"length(name) = 1", "there is no function length(), at character 1"},
      {"stok < 10", "has no column stok, at character 1 (`stok < 10`). Fix: did you mean \"stock\"?"},
      {"name = \"Mug\"", "text goes in single quotes"},
      {"\"price\" > 1", "did you mean \"Price\"?"},
      {"changed(nmae)", "did you mean \"name\"?"},
      {"worth > 1", "is generated"},
      {"stock", "expected a condition, but this is integer"},
      {"name > 5", "cannot compare text with integer"},
      {"stock = 'many'", "not a valid integer"},
      {"sold > '2023-02-29'", "not a valid date"},
      {"state = 'piad'", "did you mean 'paid'?"},
      {"data -> 'a' = 'b'", "use ->>"},
      {"data ->> 'a' > 5", "::integer"},
      {"tags > '{}'", "cannot put values of type text[] in order"},
      {"name LIKE 'a\\'", "lone backslash"},
      {"name + 1 > 2", "arithmetic needs numbers"},
      {"PRICE > 1 and (data ->> 'n')::int > 2 -- a comment", "no error"},
      {"\u00a0price\u00a0>\u00a01\u00a0or name is null", "no error"},
  };
  for (const auto& [rule, expected] : cases) EXPECT_THAT(error_message(rule), HasSubstr(expected)) << rule;
}

TEST(Rule, BoundsDepthAndSizeButTakesLongLists) {
  const auto repeated = [](std::string_view part, int times) {
    std::string text;
    while (times-- > 0) text += part;
    return text;
  };
  for (const std::string& rule : {repeated("(", 100'000), repeated("not ", 100'000), "1" + repeated("+1", 100'000),
                                  "true" + repeated(" in (true, true, true)", 30)}) {
    EXPECT_THAT(error_message(rule), HasSubstr("too long or too deeply nested"));
  }
  EXPECT_EQ(error_message("id in (0" + repeated(", 1", 2000) + ")" + repeated(" or id = 2", 500)), "no error");
}

TEST(Rule, SeesTheOldRow) {
  const Values mug = {"1", "Mug", "12"};
  const Values fewer = {"1", "Mug", "9"};
  EXPECT_EQ(answer("changed(stock) and stock < old.stock and not changed(id, name)", Op::kUpdate, mug, fewer), "yes");
  EXPECT_EQ(answer("changed()", Op::kUpdate, mug, mug), "no");
  EXPECT_EQ(answer("changed()", Op::kUpdate, mug, {"1", kNull, "12"}), "yes");
  EXPECT_EQ(answer("changed(stock)", Op::kInsert, {}, mug), "no");
  EXPECT_EQ(answer("old.stock is null and event.op = 'insert'", Op::kInsert, {}, mug), "yes");
  EXPECT_EQ(answer("stock = 12 and not changed(stock)", Op::kDelete, mug, {}), "yes");
  EXPECT_EQ(answer("stock is null", Op::kTruncate, {}, {}), "no");
  EXPECT_EQ(answer("name = 'Mug' and not changed(name)", Op::kUpdate, mug, {"1", kUnknown, "9"}), "yes");
}

TEST(Rule, NeitherItNorATemplateMayBeInAnotherEncoding) {
  EXPECT_THAT(error_of(Rule::parse("name = 'caf\xe9'")), HasSubstr("not valid UTF-8"));
  EXPECT_THAT(error_of(Template::parse("caf\xe9 {{ name }}")), HasSubstr("not valid UTF-8"));
  EXPECT_EQ(answer("name = 'café'", Op::kInsert, {}, {"1", "café", "9"}), "yes");
}

TEST(Rule, NumbersGrowOnlyAsFarAsInPostgres) {
  const auto on = [](std::string_view rule) { return answer(rule, Op::kInsert, {}, {"1", "Mug", "9"}); };
  EXPECT_EQ(on("1e131071 * (stock + 0.9) > 0"), "yes");
  EXPECT_THAT(on("1e131071 * (stock + 1) > 0"), HasSubstr("more digits than a numeric can hold"));
  EXPECT_THAT(on("-9e131071 - 1e131071 * id < 0"), HasSubstr("more digits than a numeric can hold"));
  EXPECT_EQ(on("1e-16383 * 0.4 * id = 0 and 1e-16383 * 0.5 * id = 1e-16383"), "yes");
}

TEST(Rule, IsUndecidedOnlyIfTheMissingValueMatters) {
  const auto on = [](std::string_view rule) { return answer(rule, Op::kUpdate, {}, {"1", kUnknown, kNull}); };
  EXPECT_THAT(on("name = 'Mug'"), HasSubstr("does not hold column name"));
  EXPECT_THAT(on("name is null"), HasSubstr("does not hold column name"));
  EXPECT_THAT(on("not (name = 'Mug' and stock > 1)"), HasSubstr("does not hold column name"));
  EXPECT_THAT(on("changed(id)"), HasSubstr("does not hold column id"));
  EXPECT_THAT(on("1 / (id - 1) > 0"), HasSubstr("division by zero"));
  EXPECT_EQ(on("name = 'Mug' or id = 1"), "yes");
  EXPECT_EQ(on("name = 'Mug' and id = 2"), "no");
  EXPECT_EQ(on("name = 'Mug' and stock > 1"), "no");
  EXPECT_EQ(on("1 / (id - 1) > 0 and id <> 1"), "no");
}

TEST(Template, KeepsValuesInTheirPlaceInJson) {
  const schemas::TableSchema table = wide_table();
  const Values values = {"1", "\"}, \\", kNull, "4.50", R"({"a": [1]})", "{x,y}", kUnknown, "2030-01-31"};
  const auto cells = shop::cells(values);
  const auto render = [&](std::string_view text) {
    const Template parsed = must(Template::parse(text));
    must(parsed.check_json());
    const auto json = must(parsed.bind(table)).render_json({.after = cells, .id = "e1"});
    return json ? *json : json.error().message;
  };
  EXPECT_EQ(render(R"({"a":{"\"{{name}}":{{ name }}}})"), R"({"a":{"\"\"}, \\":"\"}, \\"}})");
  EXPECT_EQ(render(R"([{{stock}}, {{price * 2}}, "{{price}}", {{data}}, {{tags}}, {{sold}}, {{id = 1}}])"),
            R"([null, 9.00, "4.50", {"a": [1]}, ["x","y"], "2030-01-31", true])");
  EXPECT_EQ(render(R"("{{event.id}} {{event.table}} {{ '{{}}' }}")"), R"("e1 products {{}}")");
  EXPECT_EQ(render(R"({"a\"": {{state}}, "b": {{state}}, "c": [{{state}}, "{{state}}"], "d": {{state}}})"),
            R"json({ "c": ["(unknown)", "(unknown)"]})json");
  EXPECT_EQ(render(R"({"a": {"b": {{state}}}, "c": 1})"), R"({"a": {}, "c": 1})");
  EXPECT_EQ(render("{{ id / 0 }}"), "division by zero");
}

TEST(Template, RefusesWhatCouldBreak) {
  EXPECT_THAT(error_of(Template::parse("Hi {{ name")), HasSubstr("never closed, at character 4"));
  EXPECT_THAT(error_of(Template::parse("{{ }}")), HasSubstr("expected a column or a value"));
  EXPECT_THAT(error_of(must(Template::parse("a {{ old.stok }}")).bind(wide_table())), HasSubstr("at character 10"));
  for (const char* text : {"name={{ name }}", R"("\{{ name }}n")", "{ {{ name }}: 1}", "[1{{ id }}]"}) {
    EXPECT_THAT(error_of(must(Template::parse(text)).check_json()), HasSubstr("valid JSON")) << text;
  }
}

}  // namespace
}  // namespace rules
