#include "app/pipeline/point_in_time.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "app/pipeline/given_offset.h"
#include "base/text/time_text.h"
#include "tests/support/expect.h"

namespace {

using testing::AllOf;
using testing::HasSubstr;

/// 2026-12-30T23:40:00Z, which is 18:40 in New York and 05:10 on the next day in Kolkata.
constexpr int64_t kLateDecember = 1'798'674'000'000;

/// The moment in UTC, or the error.
std::string time_in(std::string_view zone, std::string_view text, int64_t now_ms = kLateDecember) {
  const base::Result<int64_t> moment = app::parse_point_in_time(text, now_ms, zone);
  return moment ? base::time_text(*moment) : moment.error().text();
}

std::string in_new_york(std::string_view text) { return time_in("America/New_York", text); }

TEST(PointInTime, TakesWhatTheConsoleAndTheLogPrint) {
  EXPECT_EQ(in_new_york("2026-12-30 18:37:43"), "2026-12-30T23:37:43Z");
  EXPECT_EQ(in_new_york(" 18:37:43\n"), "2026-12-30T23:37:43Z");
  EXPECT_EQ(in_new_york("2026-12-30"), "2026-12-30T05:00:00Z");
  EXPECT_EQ(in_new_york("2026-12-30 9:00"), "2026-12-30T14:00:00Z");
  EXPECT_EQ(in_new_york("2026-12-30 18:37:43.840 UTC"), "2026-12-30T18:37:43Z");
  EXPECT_EQ(in_new_york("2026-12-30 18:37:43+05:30"), "2026-12-30T13:07:43Z");
  EXPECT_EQ(support::must(app::parse_point_in_time("2026-12-30T23:37:43.840Z", 0, "")), kLateDecember - 136'160);
}

TEST(PointInTime, CountsADurationBackFromNow) {
  EXPECT_EQ(time_in("", "now"), "2026-12-30T23:40:00Z");
  EXPECT_EQ(time_in("", "1h30m"), "2026-12-30T22:10:00Z");
  EXPECT_EQ(time_in("", "5 min ago"), "2026-12-30T23:35:00Z");
  EXPECT_EQ(time_in("", "3 days ago"), "2026-12-27T23:40:00Z");
}

TEST(PointInTime, NeverGoesBelowZero) {
  for (const char* text : {"5200w", "1969-12-31T23:59:59.999Z", "1900-01-01"}) {
    EXPECT_EQ(support::must(app::parse_point_in_time(text, kLateDecember, "Europe/Paris")), 0) << text;
  }
}

TEST(PointInTime, ATimeOfDayIsTheLastThatTheClockShowed) {
  EXPECT_EQ(time_in("Asia/Kolkata", "05:00"), "2026-12-30T23:30:00Z");
  EXPECT_EQ(time_in("Asia/Kolkata", "23:50"), "2026-12-30T18:20:00Z");
  EXPECT_EQ(in_new_york("19:00"), "2026-12-30T00:00:00Z");
  EXPECT_EQ(in_new_york("18:42"), "2026-12-30T23:42:00Z") << "a clock may be a little fast";
  EXPECT_EQ(time_in("", "18:00-05:00"), "2026-12-30T23:00:00Z");
}

TEST(PointInTime, UsesTheOffsetOfThatDayAndNotOfToday) {
  EXPECT_EQ(in_new_york("2026-07-01 12:00"), "2026-07-01T16:00:00Z");
  EXPECT_EQ(in_new_york("2026-03-08 01:59:59"), "2026-03-08T06:59:59Z");
  EXPECT_EQ(in_new_york("2026-03-08 03:00"), "2026-03-08T07:00:00Z");
  EXPECT_EQ(in_new_york("2026-11-01 02:00"), "2026-11-01T07:00:00Z");
  const int64_t after_the_change = support::must(app::parse_point_in_time("2026-11-01T12:00:00Z", 0, ""));
  EXPECT_EQ(time_in("America/New_York", "23:00", after_the_change), "2026-11-01T03:00:00Z");
}

TEST(PointInTime, RefusesATimeThatAZoneSkipsOrRepeats) {
  EXPECT_THAT(in_new_york("2026-03-08 02:30"), HasSubstr("does not exist in America/New_York"));
  EXPECT_THAT(in_new_york("2026-11-01 01:30"), AllOf(HasSubstr("came twice"), HasSubstr("2026-11-01T01:30:00-04:00"),
                                                     HasSubstr("2026-11-01T01:30:00-05:00")));
  const int64_t second_ten_past_one = support::must(app::parse_point_in_time("2026-11-01T01:10-05:00", 0, ""));
  EXPECT_THAT(time_in("America/New_York", "01:50", second_ten_past_one), HasSubstr("came twice"));
}

TEST(PointInTime, ADayStartsEvenIfItsMidnightIsSkippedOrRepeated) {
  EXPECT_EQ(time_in("America/Havana", "2024-03-10"), "2024-03-10T05:00:00Z");
  EXPECT_EQ(time_in("America/Havana", "2024-11-03"), "2024-11-03T04:00:00Z");
}

TEST(PointInTime, RefusesWhatIsNoDateOrNoTime) {
  for (const char* text : {"2026-02-31T00:00:00Z", "2026-02-29", "2026-13-01 10:00", "2026-04-00"}) {
    EXPECT_THAT(in_new_york(text), HasSubstr("there is no date")) << text;
  }
  EXPECT_EQ(in_new_york("2028-02-29"), "2028-02-29T05:00:00Z");
  for (const char* text : {"", "ago", "days", "1000", "-1h", "25:00", "18:60", "2026-12-30 24:30", "12/30/2026",
                           "2026-12-30 18:37 CET", "6:37 pm", "2026-12-30 BC", "20261-12-30"}) {
    EXPECT_THAT(in_new_york(text), HasSubstr("neither a duration nor a time")) << text;
  }
}

TEST(PointInTime, ARequestMustNameAZoneThatExists) {
  EXPECT_THAT(time_in("", "2026-12-30 18:37"), HasSubstr("names no time zone"));
  for (const char* zone : {"Mars/Olympus", "/usr/share/zoneinfo/UTC", "Europe/../UTC", "localtime", "Europe"}) {
    EXPECT_THAT(time_in(zone, "2026-12-30 18:37"), HasSubstr("knows no time zone")) << zone;
    EXPECT_EQ(time_in(zone, "1h"), "2026-12-30T22:40:00Z") << zone;
  }
}

class TerminalZone : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* zone = std::getenv("TZ")) before_ = zone;
  }
  void TearDown() override { before_ ? ::setenv("TZ", before_->c_str(), 1) : ::unsetenv("TZ"); }

 private:
  std::optional<std::string> before_;
};

TEST_F(TerminalZone, IsThatOfACommandsTime) {
  for (const char* zone : {"Europe/Paris", "CET-1CEST,M3.5.0,M10.5.0/3"}) {
    ::setenv("TZ", zone, 1);
    const auto read = [](const char* text) { return app::parse_point_in_time(text, kLateDecember); };
    EXPECT_EQ(base::time_text(support::must(read("2026-07-01 12:00"))), "2026-07-01T10:00:00Z") << zone;
    EXPECT_EQ(base::time_text(support::must(read("00:30"))), "2026-12-30T23:30:00Z") << zone;
    EXPECT_THAT(support::error_of(read("2026-10-25 02:30")), HasSubstr("came twice")) << zone;
  }
}

TEST(GivenOffset, IsReadAsItIsPrinted) {
  using app::GivenOffset;
  using support::must;
  EXPECT_EQ(must(app::parse_offset("0")), (GivenOffset{std::nullopt, 0}));
  EXPECT_EQ(must(app::parse_offset(" 1,000 ")), (GivenOffset{std::nullopt, 1000}));
  EXPECT_EQ(must(app::parse_offset("0:100")), (GivenOffset{0, 100}));
  EXPECT_EQ(must(app::parse_offset("12:1,234,567", 12)), (GivenOffset{12, 1'234'567}));
  EXPECT_EQ(must(app::parse_offset("7", 2)), (GivenOffset{2, 7}));
  EXPECT_THAT(support::error_of(app::parse_offset("0:100", 1)), HasSubstr("not in partition 1"));
  for (const char* text : {"", "x", "-1", "1,5", "1000,000", ",100", "1,000,", "1.000", "0:", ":1", "-1:1", "9:05",
                           "1:2:3", "99999999999999999999"}) {
    EXPECT_THAT(support::error_of(app::parse_offset(text)), HasSubstr("is not an offset")) << text;
  }
}

}  // namespace
