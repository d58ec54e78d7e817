#include "schemas/date_time.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace schemas {
namespace {

/// Days since 1970, microseconds into the day, and the zone's seconds.
std::string read_date_time(std::string_view text) {
  const std::optional<DateTime> parsed = DateTime::parse(text);
  if (!parsed) return "refused";
  const std::optional<int64_t> offset = parsed->time.utc_offset;
  return fmt::format("{} {} {}", parsed->date.epoch_days(), parsed->time.micros,
                     offset ? std::to_string(*offset / kMicrosPerSecond) : "none");
}

std::string read_interval(std::string_view text) {
  const std::optional<Interval> read = Interval::parse(text);
  return read ? fmt::format("{} {} {} {}", read->years, read->months, read->days, read->micros) : "refused";
}

TEST(DateTimes, AreReadAsPostgresPrintsThemAndAsIso8601) {
  EXPECT_EQ(read_date_time("1970-01-02"), "1 0 none");
  EXPECT_EQ(read_date_time("2000-02-29 00:00:01.5+00"), "11016 1500000 0");
  EXPECT_EQ(read_date_time("1969-12-31T00:01-0330"), "-1 60000000 -12600");
  EXPECT_EQ(read_date_time("1970-1-1t24:00:00 utc"), "0 86400000000 0");
  EXPECT_EQ(read_date_time("1970-01-01 00:00:00.0000019Z"), "0 2 0");
  EXPECT_EQ(read_date_time("0001-12-31 00:00:00+00:53:28 BC"), "-719163 0 3208");
  EXPECT_EQ(read_date_time("5874897-12-31"), "2145042905 0 none");
}

TEST(DateTimes, AreRefusedIfNoSuchTimeExists) {
  for (const char* bad : {"", "infinity", "70-01-01", "0000-01-01", "1900-02-29", "2000-13-01", "2000-01-01 12",
                          "2000-01-01 24:00:01", "2000-01-01 00:60", "2000-01-01 00:00+16", "2000-01-01 00:00 CET"}) {
    EXPECT_EQ(read_date_time(bad), "refused") << bad;
  }
}

TEST(DateTimes, ComeBackFromTheirDays) {
  for (int64_t days = -2'440'588; days < 2'145'042'905; days += 999'983)
    ASSERT_EQ(Date::from_epoch_days(days).epoch_days(), days);
}

TEST(TimesOfDay, HaveAnOptionalZone) {
  EXPECT_EQ(TimeOfDay::parse("01:00:00.25").value().micros, kMicrosPerHour + 250'000);
  EXPECT_EQ(TimeOfDay::parse("01:00:00-15:00").value().utc_offset, -15 * kMicrosPerHour);
  EXPECT_FALSE(TimeOfDay::parse("25:00:00"));
}

TEST(Intervals, HaveASignForEachField) {
  EXPECT_EQ(read_interval("00:00:00"), "0 0 0 0");
  EXPECT_EQ(read_interval("1 year -2 mons +3 days -00:00:01.5"), "1 -2 3 -1500000");
  EXPECT_EQ(read_interval("-2147483648 days"), "0 0 -2147483648 0");
  EXPECT_EQ(read_interval("-2562047788:00:54.775808"), fmt::format("0 0 0 {}", INT64_MIN));
  for (const char* bad : {"", "infinity", "3 weeks", "9999999999:00:00"})
    EXPECT_EQ(read_interval(bad), "refused") << bad;
}

}  // namespace
}  // namespace schemas
