#include <gmock/gmock.h>

#include "rules/rule.h"
#include "tests/support/expect.h"

namespace rules {
namespace {

TEST(MaskedColumns, MayBeTestedOnlyForWhatTheMaskKeeps) {
  using schemas::Mask;
  const schemas::TableSchema table{.name = {"public", "people"},
                                   .columns = {{"plain", "text"},
                                               {"hashed", "text"},
                                               {"starred", "text"},
                                               {"gone", "boolean", schemas::ValueKind::kBool}},
                                   .masks = {{"hashed", Mask::kHash}, {"starred", Mask::kText}, {"gone", Mask::kNull}}};
  const auto verdict = [&](const std::string& text) {
    return support::error_of(support::must(Rule::parse(text)).check(table));
  };
  for (const char* text :
       {"hashed <> 'DE'", "hashed in ('DE', 'FR')", "hashed like 'D%'", "hashed = plain", "hashed > old.hashed",
        "starred = '***'", "changed(starred)", "gone", "plain = 'a' or not gone", "gone is null", "hashed::int = 1"}) {
    EXPECT_THAT(verdict(text), testing::HasSubstr("is masked")) << text;
  }
  const std::string allowed[] = {"hashed is null", "starred is not null",  "changed(hashed)",
                                 "changed()",      "hashed <> old.hashed", "hashed = '" + std::string(64, 'a') + "'"};
  for (const std::string& text : allowed) EXPECT_EQ(verdict(text), "no error") << text;
}

}  // namespace
}  // namespace rules
