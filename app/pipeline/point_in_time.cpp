#include "app/pipeline/point_in_time.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/pipeline/time_zone.h"
#include "base/config/units.h"
#include "base/text/text.h"
#include "schemas/date_time.h"

namespace app {
namespace {

using base::Result;

constexpr int64_t kMsPerMinute = 60'000;
constexpr int64_t kMsPerDay = 1440 * kMsPerMinute;
/// A time of day this far ahead is still today's, since the clock that it was read from may be fast.
constexpr int64_t kClockSkewMs = 5 * kMsPerMinute;
constexpr size_t kLongestTimeShown = 60;

/// Asked only for a time that names no zone.
using FindZone = std::function<Result<TimeZone>()>;

std::optional<int64_t> ms_ago(std::string_view text) {
  std::string lower = base::to_lower(text);
  if (lower == "now" || lower == "just now") return 0;
  if (lower.ends_with(" ago")) lower.resize(lower.rfind(' '));
  if (lower.ends_with("day") || lower.ends_with("days")) lower.resize(lower.rfind('d') + 1);
  const Result<base::Millis> duration = base::parse_duration(lower);
  return duration ? std::optional(duration->count()) : std::nullopt;
}

/// `clock_ms` counts from 1970 on the zone's clocks, here and below.
std::string with_offset(int64_t clock_ms, int64_t offset_ms) {
  const schemas::Date date = schemas::Date::from_epoch_days(clock_ms / kMsPerDay);
  const int64_t seconds = clock_ms % kMsPerDay / 1000;
  const int64_t minutes = std::abs(offset_ms) / kMsPerMinute;
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}{}{:02}:{:02}", date.year, date.month, date.day, seconds / 3600,
                     seconds / 60 % 60, seconds % 60, offset_ms < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

Result<int64_t> only_moment(std::string_view text, int64_t clock_ms, const TimeZone& zone) {
  const std::vector<int64_t> moments = zone.moments_at(clock_ms);
  if (moments.size() == 1) return moments.front();
  if (moments.empty()) {
    return base::bad_usage("'{}' does not exist in {}, where the clocks were put forward past it", text, zone.name())
        .fix("write a time before or after the change");
  }
  return base::bad_usage("'{}' came twice in {}, where the clocks were put back", text, zone.name())
      .fix("write {} for the first time, or {} for the second", with_offset(clock_ms, clock_ms - moments.front()),
           with_offset(clock_ms, clock_ms - moments.back()));
}

/// Some zones change their clocks at midnight, and then a day has none or two.
int64_t start_of_day(int64_t midnight_ms, const TimeZone& zone) {
  const std::vector<int64_t> moments = zone.moments_at(midnight_ms);
  return moments.empty() ? midnight_ms - zone.offset_ms_at(midnight_ms - kMsPerDay) : moments.front();
}

Result<int64_t> moment_of_date(std::string_view text, const schemas::DateTime& parsed, const FindZone& find_zone) {
  const int64_t clock_ms = parsed.date.epoch_days() * kMsPerDay + parsed.time.micros / 1000;
  if (parsed.time.utc_offset) return clock_ms - *parsed.time.utc_offset / 1000;
  WT_ASSIGN(const TimeZone zone, find_zone());
  return text.contains(':') ? only_moment(text, clock_ms, zone) : start_of_day(clock_ms, zone);
}

Result<int64_t> moment_of_clock(std::string_view text, const schemas::TimeOfDay& time, int64_t now_ms,
                                const FindZone& find_zone) {
  const auto last_shown = [&](int64_t offset_ms) {
    const int64_t latest = now_ms + offset_ms + kClockSkewMs;
    const int64_t today = latest - latest % kMsPerDay + time.micros / 1000;
    return today <= latest ? today : today - kMsPerDay;
  };
  if (time.utc_offset) return last_shown(*time.utc_offset / 1000) - *time.utc_offset / 1000;
  WT_ASSIGN(const TimeZone zone, find_zone());
  // For a while after the clocks are put back, they have already shown times that are still to come.
  constexpr int64_t kLongestChangeMs = 60 * kMsPerMinute;
  const int64_t offset_ms = std::max(zone.offset_ms_at(now_ms), zone.offset_ms_at(now_ms - kLongestChangeMs));
  return only_moment(text, last_shown(offset_ms), zone);
}

base::Failure not_a_time(std::string_view text) {
  const std::string shown = base::abbreviate(text, kLongestTimeShown);
  const std::string_view date = text.substr(0, text.find_first_not_of("0123456789-"));
  const std::vector<std::string_view> parts = base::split(date, '-');
  const bool looks_like_date = parts.size() == 3 && parts.front().size() == 4 && !parts.back().empty();
  if (looks_like_date && !schemas::DateTime::parse(date)) {
    return base::bad_usage("there is no date {}", base::abbreviate(date, kLongestTimeShown))
        .fix("write the year, the month and a day of that month, as in 2025-03-01");
  }
  return base::bad_usage("'{}' is neither a duration nor a time", shown)
      .fix("write 90s, 1h, 18:30, 2025-03-01, 2025-03-01 18:30 or 2025-03-01T18:30:00Z");
}

Result<int64_t> read_moment(std::string_view text, int64_t now_ms, const FindZone& find_zone) {
  if (const std::optional<int64_t> ago = ms_ago(text)) return now_ms - *ago;
  if (const auto time = schemas::TimeOfDay::parse(text)) return moment_of_clock(text, *time, now_ms, find_zone);
  constexpr int64_t kLastYear = 9999;
  const std::optional<schemas::DateTime> parsed = schemas::DateTime::parse(text);
  if (!parsed || parsed->date.year < 1 || parsed->date.year > kLastYear) return not_a_time(text);
  return moment_of_date(text, *parsed, find_zone);
}

/// To a broker, a time below zero means the start or the end of a partition.
Result<int64_t> read_point(std::string_view text, int64_t now_ms, const FindZone& find_zone) {
  WT_ASSIGN(const int64_t moment, read_moment(base::trim(text), now_ms, find_zone));
  return std::max<int64_t>(moment, 0);
}

}  // namespace

Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms) {
  return read_point(text, now_ms, TimeZone::local);
}

Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms, std::string_view zone) {
  return read_point(text, now_ms, [&]() -> Result<TimeZone> {
    if (!zone.empty()) return TimeZone::named(zone);
    return base::bad_usage("'{}' names no time zone", base::abbreviate(text, kLongestTimeShown))
        .fix("write it as in 2025-03-01T18:30:00Z or 2025-03-01T18:30:00+01:00");
  });
}

}  // namespace app
