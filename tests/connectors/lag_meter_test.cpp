#include "connectors/lag_meter.h"

#include <gtest/gtest.h>

#include "connectors/postgres/slot/open_transactions.h"
#include "connectors/source_status.h"

namespace connectors {
namespace {

using base::Seconds;
using schemas::Lsn;

/// The database's clock is decades behind this machine's.
class Lag : public testing::Test {
 protected:
  static int64_t server_ms(int second) { return 1'000'000 + second * int64_t{1000}; }
  [[nodiscard]] base::Instant at(int second) const { return start + Seconds(second); }
  void sample(int second, uint64_t end) { meter.sample(Lsn(end), server_ms(second), at(second)); }

  const base::Instant start = base::now();
  LagMeter meter;
};

TEST_F(Lag, IsUnknownUntilTheStreamHasPassedASampleAndThenZeroHoweverLongItIsIdle) {
  EXPECT_EQ(meter.seconds(at(0)), std::nullopt);
  sample(0, 100);
  meter.advance(Lsn(50), 0);
  EXPECT_EQ(meter.seconds(at(5)), std::nullopt);
  meter.advance(Lsn(100), 0);
  EXPECT_EQ(meter.seconds(at(5000)), 0);
}

TEST_F(Lag, IsTheAgeOfTheOldestCommitUntilItsSpanIsDurable) {
  sample(0, 100);
  meter.advance(Lsn(100), 0);
  meter.read(server_ms(1));
  meter.read(server_ms(2));
  EXPECT_EQ(meter.seconds(at(3)), 2);
  meter.seal(1, at(3));
  meter.read(server_ms(4));
  meter.seal(2, at(4));
  EXPECT_EQ(meter.seconds(at(10)), 9);
  EXPECT_EQ(meter.unwritten_since(), at(3));
  meter.advance(Lsn(200), 1);
  EXPECT_EQ(meter.seconds(at(10)), 6);
  meter.advance(Lsn(200), 2);
  EXPECT_EQ(meter.seconds(at(10)), 0);
}

TEST_F(Lag, RisesWhileWalIsNotSentButNotForATransactionThatLeavesNoEvent) {
  sample(0, 100);
  meter.read(server_ms(0));
  meter.skip();
  meter.advance(Lsn(100), 0);
  sample(10, 300);
  EXPECT_EQ(meter.seconds(at(10)), 0);
  sample(11, 500);
  EXPECT_EQ(meter.seconds(at(20)), 10);
  EXPECT_EQ(meter.unread_bytes(), 400);
  meter.advance(Lsn(300), 0);
  EXPECT_EQ(meter.seconds(at(20)), 9);
}

TEST_F(Lag, DoesNotDropBetweenTheSpansOfABacklog) {
  sample(600, 9000);
  meter.read(server_ms(0));
  meter.seal(1, at(600));
  meter.advance(Lsn(100), 1);
  EXPECT_EQ(meter.seconds(at(601)), 601);
}

TEST_F(Lag, OfASourceThatHasStoppedLookingRisesOrBecomesUnknown) {
  const auto aged = [&](double lag, int second) {
    SourceStatus status;
    status.lag_seconds = lag;
    status.lag_measured_at = start;
    status.age_lag(at(second));
    return status.lag_seconds;
  };
  EXPECT_EQ(aged(0, 1), 0);
  EXPECT_EQ(aged(0, 10), std::nullopt);
  EXPECT_EQ(aged(2, 10), 12);
}

TEST(QueryStart, EndsBeforeAnythingThatCouldBeAValue) {
  using postgres::query_start;
  EXPECT_EQ(query_start("update users\n   set email = 'ann@example.com'"), "update users set email = ...");
  EXPECT_EQ(query_start("insert into t2 (pin1) values (1234)"), "insert into t2 (pin1) values (...");
  EXPECT_EQ(query_start("update t set a = $x$secret$x$"), "update t set a = ...");
  EXPECT_EQ(query_start("update t set ill = TRUE"), "update t set ill = ...");
  EXPECT_EQ(query_start("/* user:ann */ -- note\n delete from t /* ann */"), "delete from t ...");
  EXPECT_EQ(query_start("/* a /* b */ secret */ select"), "");
  EXPECT_EQ(query_start("lock table t"), "lock table t");
}

}  // namespace
}  // namespace connectors
