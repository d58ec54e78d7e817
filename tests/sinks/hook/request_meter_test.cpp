#include "sinks/hook/deliver/request_meter.h"

#include <gmock/gmock.h>

#include "sinks/hook/deliver/delivery_queue.h"

namespace sinks::hook {
namespace {

using base::Millis;
using base::Seconds;

const base::Instant kMeterStart = base::Instant() + Seconds(1000);

/// What a queue waits for once it has started all that it may of events with these keys.
Bottleneck bottleneck_of(const Policy& policy, std::string_view keys) {
  DeliveryQueue queue(policy, 1);
  for (const char key : keys) queue.add({.key = {key}, .read_at = kMeterStart});
  while (queue.next(kMeterStart)) {
  }
  return queue.bottleneck(kMeterStart);
}

TEST(RequestMeter, TheQueueSaysWhatItWaitsFor) {
  EXPECT_EQ(bottleneck_of({.pacing = {2}}, ""), Bottleneck::kNone);
  EXPECT_EQ(bottleneck_of({.pacing = {2}}, "abc"), Bottleneck::kReplies);
  EXPECT_EQ(bottleneck_of({.pacing = {2}}, "aaa"), Bottleneck::kKeyOrder);
  EXPECT_EQ(bottleneck_of({.pacing = {2, Seconds(1)}}, "abc"), Bottleneck::kRateLimit);
  EXPECT_EQ(bottleneck_of({.batching = {.events = 10, .wait = Seconds(5)}}, "abc"), Bottleneck::kBatchWait);
}

TEST(RequestMeter, ItNamesWhatTookMostOfTheLastSeconds) {
  RequestMeter meter;
  base::Instant now = kMeterStart;
  const auto spend = [&](Bottleneck bottleneck, Millis time) {
    meter.wait_for(bottleneck, now);
    meter.wait_for(bottleneck, now += time);
  };
  spend(Bottleneck::kReplies, Millis(100));
  EXPECT_EQ(meter.bottleneck(), Bottleneck::kNone);
  for (int turn = 0; turn < 10; ++turn) {
    spend(Bottleneck::kRateLimit, Millis(900));
    spend(Bottleneck::kReplies, Millis(100));
  }
  EXPECT_EQ(meter.bottleneck(), Bottleneck::kRateLimit);
  spend(Bottleneck::kNone, Seconds(5));
  EXPECT_EQ(meter.bottleneck(), Bottleneck::kNone);
}

TEST(RequestMeter, ItsTimesAreOfTheLastMinute) {
  RequestMeter meter;
  meter.add_request(Seconds(9), true, kMeterStart);
  for (int ms = 1; ms <= 200; ++ms) meter.add_request(Millis(ms), ms > 197, kMeterStart + Seconds(50));
  const RequestTimes times = meter.times(kMeterStart + Seconds(70)).value_or(RequestTimes());
  EXPECT_EQ(std::pair(times.count, times.failed), std::pair(200L, 3L));
  EXPECT_NEAR(times.median_seconds, 0.1, 0.002);
  EXPECT_NEAR(times.p99_seconds, 0.198, 0.002);
  EXPECT_FALSE(meter.times(kMeterStart + Seconds(111)));
}

}  // namespace
}  // namespace sinks::hook
