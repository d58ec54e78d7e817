#include "base/storage/read_ahead.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>

namespace base {
namespace {

struct StoreWork {
  int lookups = 0;
  int steps = 0;
};

/// What 10,000 reads cost a store whose keys are all numbers.
StoreWork work_of(const std::function<int(int)>& number_read) {
  ReadAhead ahead;
  StoreWork work;
  const auto key_of = [](int number) { return fmt::format("{:09}", number); };
  for (int read = 0; read < 10'000; ++read) {
    const std::string key = key_of(number_read(read));
    if (const std::optional<std::string_view> found = ahead.find(key)) {
      EXPECT_EQ(*found, "value of " + key);
      continue;
    }
    ++work.lookups;
    if (!ahead.wants_entries_from(key)) continue;
    for (int next = number_read(read); ahead.add(key_of(next), "value of " + key_of(next)); ++next) ++work.steps;
  }
  return work;
}

TEST(ReadAhead, SparesNeighbouringKeysTheirLookups) {
  EXPECT_LT(work_of([](int read) { return read; }).lookups, 50);
  EXPECT_LT(work_of([](int read) { return 3 * read; }).lookups, 100);
}

TEST(ReadAhead, CostsScatteredKeysLittle) {
  EXPECT_LT(work_of([](int read) { return 1000 * read; }).steps, 500);
  EXPECT_EQ(work_of([](int read) { return read * 38'197 % 100'000; }).steps, 0);
}

}  // namespace
}  // namespace base
