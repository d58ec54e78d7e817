#include "connectors/row_store/pending_rows.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace connectors {
namespace {

TEST(PendingRows, AgreeWithAMapAsTheyGrowAndAreEmptied) {
  PendingRows rows;
  std::mt19937 random(std::random_device{}());
  for (const size_t count : {5000, 3, 0, 1, 700, 700}) {
    std::map<std::string, std::string> expected;
    for (size_t done = 0; done < count; ++done) {
      const std::string key = std::to_string(random() % count);
      const auto known = expected.find(key);
      ASSERT_EQ(rows.find(key), known == expected.end() ? std::nullopt : std::optional(known->second));
      const std::string& value = expected[key] = std::string(done % 20, 'a') + std::string(done % 2, '\0');
      rows.put(key, [&](std::string& out) { out += value; });
    }
    EXPECT_EQ(rows.sorted(), std::vector<PendingRows::Pair>(expected.begin(), expected.end()));
    rows.clear();
    EXPECT_EQ(rows.find("0"), std::nullopt);
  }
}

}  // namespace
}  // namespace connectors
