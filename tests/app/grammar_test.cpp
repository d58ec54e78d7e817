#include <gmock/gmock.h>

#include "app/cli/common/event_text.h"
#include "app/cli/parser/families.h"
#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using testing::HasSubstr;

void visit(const Command& command, const std::string& path,
           const std::function<void(const Command&, const std::string&)>& act) {
  for (const Command& below : command.commands) {
    act(below, path + below.name);
    visit(below, path + below.name + " ", act);
  }
}

bool has_option(const Command& command, std::string_view name) {
  return std::ranges::any_of(command.options, [&](const Option& option) {
    return std::ranges::count(base::split(option.names, ','), name) > 0;
  });
}

TEST(Grammar, EachCommandHasAnExampleWithItsOwnFlagsAndTakesJsonIfItPrintsData) {
  const std::set<std::string> without_json = {"demo", "replicate", "run", "serve", "schema", "completions", "man"};
  visit(make_grammar(), "", [&](const Command& command, const std::string& path) {
    SCOPED_TRACE(path);
    EXPECT_TRUE(command.example.contains(path)) << command.example;
    if (!command.action) return;
    for (const std::string_view word : base::split(command.example, ' ')) {
      EXPECT_TRUE(!word.starts_with("--") || has_option(command, word)) << word;
    }
    EXPECT_EQ(has_option(command, "--json"), !without_json.contains(path));
  });
}

TEST(Grammar, TheManualNamesEachCommandAndFlag) {
  std::string manual;
  for (const auto& page : std::filesystem::recursive_directory_iterator(support::source_path("docs"))) {
    if (page.path().extension() == ".md") manual += support::must(base::read_file(page.path()));
  }
  visit(make_grammar(), "", [&](const Command& command, const std::string& path) {
    EXPECT_TRUE(path.contains(' ') || manual.contains("`" + path)) << path;
    for (const Option& option : command.options) {
      const std::string_view name = base::split(option.names, ',').back();
      EXPECT_TRUE(!name.starts_with("--") || manual.contains(name)) << path << " " << name;
    }
  });
}

std::string shown(const std::string& op, const std::string& before, const std::string& after) {
  return event_text("shop.public.t", R"({"id":7})",
                    fmt::format(R"({{"op":"{}","before":{},"after":{},"source":{{"ts_ms":1000}}}})", op, before, after),
                    false);
}

TEST(EventText, ShowsWhatCameWentOrChanged) {
  EXPECT_EQ(shown("u", R"({"id":7,"n":1.50,"same":"a"})", R"({"id":7,"n":null,"same":"a","unknown":2})"),
            "1970-01-01T00:00:01Z update shop.public.t id=7\n  - n: 1.50\n  + n: null\n  ? unknown: 2");
  EXPECT_THAT(shown("u", R"({"id":7})", R"({"id":7})"), HasSubstr("\n  (no column changed)"));
  EXPECT_THAT(shown("c", "null", R"({"id":7})"), testing::EndsWith("insert shop.public.t id=7\n  + id: 7"));
  EXPECT_THAT(shown("d", R"({"id":7})", "null"), testing::EndsWith("delete shop.public.t id=7\n  - id: 7"));
}

TEST(EventText, NoValueCanSteerTheTerminal) {
  EXPECT_THAT(shown("c", "null", R"({"a\nb":"\u001b[2J\u009b2J\u00e9"})"),
              testing::EndsWith(R"(+ a\nb: "\u001b[2J\u009b2J)"
                                "\u00e9\""));
  EXPECT_EQ(event_text("carts", "", "plain \033[2J", true), R"(plain \u001b[2J)");
}

}  // namespace
}  // namespace app
