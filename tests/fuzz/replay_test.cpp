#include <gtest/gtest.h>

#include "base/files/whole_file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace fuzz {
namespace {

class Fuzz : public testing::TestWithParam<const Target*> {};

TEST_P(Fuzz, KeepsItsPromisesOnItsSeedsAndOnAllThatOnceBrokeIt) {
  const Target& target = *GetParam();
  std::vector<std::string> inputs = target.seeds();
  for (const auto& file : std::filesystem::directory_iterator(support::source_path("tests/fuzz/findings"))) {
    if (file.path().filename().string().starts_with(target.name))
      inputs.push_back(support::must(base::read_file(file.path())));
  }
  ASSERT_FALSE(inputs.empty());
  for (const std::string& input : inputs) EXPECT_NO_THROW(target.run(input));
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzz, testing::ValuesIn(kTargets),
                         [](const auto& named) { return std::string(named.param->name); });

}  // namespace
}  // namespace fuzz
