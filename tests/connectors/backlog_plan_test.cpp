#include "connectors/postgres/wal/backlog_plan.h"

#include <gtest/gtest.h>

namespace connectors::postgres {
namespace {

using schemas::Lsn;

constexpr uint64_t kThreshold = 16 << 20;

Lsn mb(uint64_t count) { return Lsn(count << 20); }

TEST(BacklogPlan, TheStreamIsLeftOnlyForABacklogThatPaysForIt) {
  EXPECT_FALSE(is_worth_leaving_stream({mb(100), mb(100), mb(115)}, kThreshold));
  EXPECT_TRUE(is_worth_leaving_stream({mb(100), mb(100), mb(116)}, kThreshold));
  EXPECT_FALSE(is_worth_leaving_stream({mb(100), mb(600), mb(700)}, kThreshold));
  EXPECT_TRUE(is_worth_leaving_stream({mb(100), mb(600), mb(1200)}, kThreshold));
  EXPECT_FALSE(is_worth_leaving_stream({mb(100), mb(2000), mb(90'000)}, kThreshold));
  EXPECT_FALSE(is_worth_leaving_stream({mb(100), mb(200), mb(150)}, kThreshold));
}

TEST(BacklogPlan, BehindARestartPointThatStandsStillTheWalIsReadAFewTimesAtMost) {
  BacklogPosition position{mb(1), mb(1), mb(50'000)};
  uint64_t read = 0;
  while (const std::optional<Lsn> end = next_span_end(position, mb(1), kThreshold)) {
    EXPECT_LE(end->value - position.reached.value, kMaxSpanBytes);
    read += end->value - position.restart.value;
    position.reached = *end;
  }
  EXPECT_GT(position.reached, mb(1000));
  EXPECT_LT(read, 4 * position.reached.value);
}

TEST(BacklogPlan, ARoundEndsNearTheEndOfTheWalOrWhenTheSlotShouldLetGo) {
  EXPECT_EQ(next_span_end({mb(90), mb(100), mb(105)}, mb(1), kThreshold), mb(105));
  EXPECT_EQ(next_span_end({mb(90), mb(100), mb(103)}, mb(1), kThreshold), std::nullopt);
  EXPECT_EQ(next_span_end({mb(8990), mb(9000), mb(20'000)}, mb(1), kThreshold), std::nullopt);
}

}  // namespace
}  // namespace connectors::postgres
