#include "base/hash_index.h"

#include <gtest/gtest.h>

#include <string>

namespace {

TEST(HashIndex, NumbersKeysInOrderThroughGrowthAndClearing) {
  base::HashIndex index;
  std::vector<std::string> keys;
  const auto key_at = [&](size_t number) { return std::string_view(keys.at(number)); };
  // Among this many keys, some share a hash.
  for (const size_t count : {200'000, 3, 0, 100}) {
    EXPECT_FALSE(index.find("0", key_at));
    for (size_t number = 0; number < count; ++number) {
      ASSERT_EQ(index.insert(std::to_string(number), key_at), std::pair(number, true));
      keys.push_back(std::to_string(number));
    }
    for (size_t number = 0; number < count; ++number) {
      ASSERT_EQ(index.find(keys[number], key_at), number);
      ASSERT_EQ(index.insert(keys[number], key_at), std::pair(number, false));
    }
    EXPECT_FALSE(index.find("other", key_at));
    index.clear();
    keys.clear();
  }
}

}  // namespace
